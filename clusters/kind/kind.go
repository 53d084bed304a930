// Package kind runs a cluster whose nodes are containers, with a real kubelet,
// containerd and kube-proxy, and switches its components in place.
package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/internal/nodeimage"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Options are the settings that only this provider has.
type Options struct {
	// NodeImage is "auto" (the default), "official", "build" or an image's name.
	NodeImage string
	// Patches are YAML merge patches to kind's Cluster configuration.
	Patches []string
	// NoCNI leaves the network plugin out, so nodes stay not ready.
	NoCNI    bool
	Strategy skew.Strategy
	// Engine is detected if it is not set.
	Engine Engine
}

// Engine is a container engine that works.
type Engine struct {
	// Name is "docker" or "podman".
	Name string
	// Arch is the architecture of its containers, in Go's name.
	Arch        string
	MemoryBytes int64
}

const (
	engineTimeout = 20 * time.Second
	// trialTimeout is long for an engine's virtual machine that has to wake first.
	trialTimeout = time.Minute
)

// DetectEngine finds a container engine that answers: the one that
// KIND_EXPERIMENTAL_PROVIDER names, or else Docker, or else Podman.
func DetectEngine(ctx context.Context) (Engine, error) {
	return firstEngine(ctx, func(engine.CLI, engine.Host) error { return nil })
}

// TryEngine is DetectEngine, but passes over an engine that cannot start a
// privileged container with a file of cacheDir mounted. It takes about a second,
// and its error is one line with the remedy.
func TryEngine(ctx context.Context, cacheDir string) (Engine, error) {
	return firstEngine(ctx, func(cli engine.CLI, host engine.Host) error {
		ctx, cancel := await.Limit(ctx, trialTimeout)
		defer cancel()
		return cli.Try(ctx, host, cacheDir)
	})
}

func firstEngine(ctx context.Context, check func(engine.CLI, engine.Host) error) (Engine, error) {
	candidates := []engine.CLI{engine.Docker, engine.Podman}
	switch chosen := engine.CLI(os.Getenv("KIND_EXPERIMENTAL_PROVIDER")); chosen {
	case "":
	case engine.Docker, engine.Podman:
		candidates = []engine.CLI{chosen}
	default:
		return Engine{}, fmt.Errorf("KIND_EXPERIMENTAL_PROVIDER is %q: use docker or podman", chosen)
	}
	var tried []string
	for _, cli := range candidates {
		host, err := askEngine(ctx, cli)
		if err == nil {
			err = check(cli, host)
		}
		if err == nil {
			return Engine{string(cli), host.Arch, host.MemoryBytes}, nil
		}
		if ctx.Err() != nil {
			return Engine{}, context.Cause(ctx)
		}
		tried = append(tried, fmt.Sprintf("%s: %s", cli, engine.Reason(err)))
	}
	return Engine{}, fmt.Errorf("no container engine works: %s", strings.Join(tried, "; "))
}

func askEngine(ctx context.Context, cli engine.CLI) (engine.Host, error) {
	if _, err := exec.LookPath(string(cli)); err != nil {
		return engine.Host{}, errors.New("not on PATH")
	}
	ctx, cancel := await.Limit(ctx, engineTimeout)
	defer cancel()
	return cli.Host(ctx)
}

// Validate finds mistakes in the options before anything starts.
func Validate(options Options) error {
	if err := nodeimage.Validate(options.NodeImage); err != nil {
		return err
	}
	_, err := patchedConfig(skew.Topology{ControlPlanes: 1}, options.Patches)
	return err
}

// CheckNodeImage says why no node image is available for a release. It may ask a
// registry, but it neither pulls nor builds.
func CheckNodeImage(ctx context.Context, options Options, v skew.Version) error {
	request, err := options.imageRequest(ctx, v)
	if err != nil {
		return err
	}
	return nodeimage.Check(ctx, request)
}

// GetNodeImage pulls or builds the node image for a release, unless the engine
// has it, and returns its name. Start does the same.
func GetNodeImage(ctx context.Context, options Options, v skew.Version, cacheDir string, progress func(string)) (string, error) {
	request, err := options.imageRequest(ctx, v)
	if err != nil {
		return "", err
	}
	return nodeimage.Get(ctx, request, cacheDir, clusters.Config{Progress: progress}.Say)
}

func (o Options) withEngine(ctx context.Context) (_ Options, err error) {
	if o.Engine.Name == "" {
		o.Engine, err = DetectEngine(ctx)
	}
	return o, err
}

func (o Options) imageRequest(ctx context.Context, v skew.Version) (nodeimage.Request, error) {
	if v.Minor < kubeadm.OldestMinor {
		return nodeimage.Request{},
			fmt.Errorf("the kind provider runs Kubernetes 1.%d and later, not %s: use the local provider", kubeadm.OldestMinor, v)
	}
	o, err := o.withEngine(ctx)
	return nodeimage.Request{Choice: o.NodeImage, Version: v, Engine: engine.CLI(o.Engine.Name), Arch: o.Engine.Arch}, err
}

func indented(text string) string { return textutil.Indent(textutil.LogEnd(text), "    ") }
