package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/release"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// byProvider chooses a default: simulated pods come and go at once.
func (p *Prepared) byProvider(simulated, withKubelets time.Duration) time.Duration {
	if p.Plan.Provider == plan.Local {
		return simulated
	}
	return withKubelets
}

// clusterConfig fetches all that the walk will need, so that nothing is found
// missing half-way.
func (w *walker) clusterConfig(ctx context.Context) (supervisor.Config, error) {
	config := supervisor.Config{
		Run: w.run, Label: w.run.ID, StateDir: w.folder.state(), StepTimeout: w.Plan.StepTimeout,
		DrainTimeout: cmp.Or(w.Plan.DrainTimeout, w.byProvider(20*time.Second, 3*time.Minute)),
		AgentImages: map[string]string{
			addon.OldRelease: fixtures.AgentImage(addon.OldRelease), addon.NewRelease: fixtures.AgentImage(addon.NewRelease),
		},
		Cluster: clusters.Config{
			Name: w.run.ClusterName(), Dir: filepath.Join(w.run.Dir, "cluster"), LogDir: w.folder.logs(), CacheDir: w.cacheDir,
			Topology: w.Plan.Route(false).Topology, Start: w.Stages[0].State, Tuning: w.Plan.Tuning,
			Audit: w.Plan.RunsOwnPrograms(),
		},
	}
	programs := release.ControlPlanePrograms()
	if w.Plan.Provider == plan.Kind {
		programs = release.NodePrograms()
		agent, err := w.agentBinary(ctx)
		if err != nil {
			return config, err
		}
		config.Kind, config.Cluster.Images = &w.kind, fixtures.Images(agent)
	}
	var err error
	if config.Cluster.Releases, err = w.fetch(ctx, w.versions(skew.Components()...), w.Platform(), programs...); err != nil {
		return config, err
	}
	return config, errors.Join(w.fetchKubectl(ctx, w.versions(skew.APIServer)), os.Mkdir(config.Cluster.Dir, 0o700))
}

// versions returns each version that the components have at any stage.
func (p *Prepared) versions(components ...skew.Component) []skew.Version {
	var versions []skew.Version
	for _, stage := range p.Stages {
		for _, instance := range stage.State.Of(components...) {
			if !slices.Contains(versions, instance.Version) {
				versions = append(versions, instance.Version)
			}
		}
	}
	return versions
}

func (p *Prepared) fetch(ctx context.Context, versions []skew.Version, platform release.Platform, programs ...string) (map[skew.Version]string, error) {
	var mu sync.Mutex
	dirs := map[skew.Version]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, version := range versions {
		group.Go(func() error {
			dir, err := p.store.Get(ctx, release.Request{Version: version, Platform: platform, Programs: programs})
			mu.Lock()
			defer mu.Unlock()
			dirs[version] = dir
			return err
		})
	}
	return dirs, group.Wait()
}

// agentBinary returns a build of this program that the nodes can run: itself,
// the one that an archive ships beside it, or one compiled from a checkout.
func (w *walker) agentBinary(ctx context.Context) (string, error) {
	self, err := os.Executable()
	platform := w.Platform()
	if err != nil || platform == release.Host() {
		return self, err
	}
	beside := filepath.Join(filepath.Dir(self), "skewwalk-"+platform.String())
	if _, err := os.Stat(beside); err == nil {
		return beside, nil
	}
	info, known := debug.ReadBuildInfo()
	if !known {
		return "", fmt.Errorf("the nodes need a %s build of this program at %s", platform, beside)
	}
	w.Progress.Sayf("compiling the agent for %s", platform)
	built := filepath.Join(w.run.Dir, "agent")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", built, info.Path)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the nodes need a %s build of this program: put one at %s, or run from a checkout with Go installed (%w: %s)",
			platform, beside, err, textutil.LastLines(string(out), 3))
	}
	return built, nil
}
