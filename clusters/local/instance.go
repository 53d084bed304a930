package local

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/outage"
	"github.com/skewwalk/skewwalk/internal/ports"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/release"
)

// maxExits is how often a component is started again before it counts as dead.
const maxExits = 5

// instance is one control-plane program and the process that now runs it.
type instance struct {
	skew.Instance
	cluster *cluster
	port    int

	// mu is held while the process changes, and guards Version too.
	mu      sync.Mutex
	process *process.Process
	// emulates is the older minor that it is to emulate, if any.
	emulates skew.Version
	// reported is what the process answered when it was asked its version.
	reported string
	// exits counts from the last time that it was started on purpose.
	exits int
}

func (i *instance) address() string { return ports.Address(i.port) }

func (i *instance) kubeconfig() string {
	return i.cluster.kubeconfigOf(string(i.Component) + "-" + i.Node)
}

func (i *instance) auditLog() string { return i.cluster.path("audit-" + i.Node + ".log") }

func (i *instance) retarget(version, emulates skew.Version) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.Version, i.emulates = version, emulates
}

func (i *instance) stop() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.process != nil {
		i.process.Kill()
		i.process = nil
	}
}

func (i *instance) start(ctx context.Context) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.exits = 0
	return i.startLocked(ctx)
}

func (i *instance) startLocked(ctx context.Context) error {
	config := i.cluster.config
	name := fmt.Sprintf("%s %s", i.Name(), i.Version)
	started, err := process.Start(process.Spec{
		Path: i.binary(),
		Args: append(i.flags(), config.Tuning.At(cmp.Or(i.emulates, i.Version)).Flags(i.Component)...),
		Env:  i.cluster.environment(), Dir: config.Dir,
		Log: filepath.Join(config.LogDir, fmt.Sprintf("%s-%s.log", i.Component, i.Node)),
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	i.process = started
	err = await.Within(ctx, startLimit, func(ctx context.Context) error {
		if started.Exited() {
			return await.Final(started.Err())
		}
		return i.checkHealth(ctx)
	})
	switch {
	case started.Exited():
		return started.ExitError(name)
	case err != nil:
		return fmt.Errorf("%s did not become ready: %w\n%s", name, err, started.LogEnd())
	}
	go i.watch(started)
	return nil
}

var (
	versionPage   = regexp.MustCompile(`"gitVersion":\s*"([^"]+)"`)
	versionMetric = regexp.MustCompile(`kubernetes_build_info\{.*?git_?[vV]ersion="([^"]+)"`)
)

func (i *instance) checkHealth(ctx context.Context) error {
	health, page, pattern := "/healthz", "/metrics", versionMetric
	if i.Component == skew.APIServer {
		health, page, pattern = "/readyz", "/version", versionPage
	}
	if _, err := kube.GetHealthy(ctx, i.cluster.keys.client, "https://"+i.address()+health); err != nil {
		return err
	}
	text, err := kube.GetHealthy(ctx, i.cluster.keys.client, "https://"+i.address()+page)
	if err != nil {
		return err
	}
	if found := pattern.FindStringSubmatch(text); found != nil {
		i.reported = found[1]
	} else { // Old schedulers publish none, which leaves the file that the process runs.
		version, err := release.AskVersion(ctx, i.binary())
		if err != nil {
			return err
		}
		i.reported = version.Tag()
	}
	if got, err := skew.ParseReported(i.reported); err != nil || got != i.Version {
		return await.Final(fmt.Errorf("it reports the version %s", i.reported))
	}
	return nil
}

func (i *instance) binary() string {
	return filepath.Join(i.cluster.config.Releases[i.Version], string(i.Component))
}

// watch starts a controller manager or scheduler again that has chosen to exit,
// as a kubelet would, and lists the exit. Any other end is a death.
func (i *instance) watch(watched *process.Process) {
	<-watched.Done()
	i.mu.Lock()
	defer i.mu.Unlock()
	c := i.cluster
	if i.process != watched || c.life.Err() != nil {
		return
	}
	i.exits++
	lastLines := watched.LogEnd()
	if i.Component == skew.APIServer || watched.Signalled() || outage.Panicked(lastLines) || i.exits > maxExits {
		c.report(watched.ExitError(fmt.Sprintf("%s %s", i.Name(), i.Version)))
		return
	}
	c.exitsMu.Lock()
	c.exits = append(c.exits, clusters.Exit{Component: i.Component, Node: i.Node, At: time.Now(), Status: watched.Status(), LastLines: lastLines})
	c.exitsMu.Unlock()
	if err := i.startLocked(c.life); err != nil {
		c.report(err)
	}
}

// observe returns the version that the running process reported.
func (i *instance) observe(context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case i.process == nil:
		return "", fmt.Errorf("%s is not running", i.Name())
	case i.process.Exited():
		return "", i.process.ExitError(i.Name())
	}
	return i.reported, nil
}
