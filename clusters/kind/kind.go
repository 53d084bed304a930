// Package kind runs a cluster whose nodes are containers, with a real kubelet,
// containerd and kube-proxy, and switches its components in place.
package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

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

const engineTimeout = 20 * time.Second

// DetectEngine finds a container engine that answers: the one that
// KIND_EXPERIMENTAL_PROVIDER names, or else Docker, or else Podman.
func DetectEngine(ctx context.Context) (Engine, error) {
	candidates := []engine.CLI{engine.Docker, engine.Podman}
	switch chosen := engine.CLI(os.Getenv("KIND_EXPERIMENTAL_PROVIDER")); chosen {
	case "":
	case engine.Docker, engine.Podman:
		candidates = []engine.CLI{chosen}
	default:
		return Engine{}, fmt.Errorf("KIND_EXPERIMENTAL_PROVIDER is %q: use docker or podman", chosen)
	}
	var tried error
	for _, cli := range candidates {
		host, err := askEngine(ctx, cli)
		if err == nil {
			return Engine{string(cli), host.Arch, host.MemoryBytes}, nil
		}
		tried = errors.Join(tried, fmt.Errorf("  %s: %w", cli, err))
	}
	return Engine{}, fmt.Errorf("no container engine works:\n%w", tried)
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

// CheckNodeImage says why no node image can be had for a release. It may ask a
// registry, but it neither pulls nor builds.
func CheckNodeImage(ctx context.Context, options Options, v skew.Version) error {
	options, err := options.withEngine(ctx)
	if err != nil {
		return err
	}
	_, err = findNodeImage(ctx, options, v)
	return err
}

func (o Options) withEngine(ctx context.Context) (_ Options, err error) {
	if o.Engine.Name == "" {
		o.Engine, err = DetectEngine(ctx)
	}
	return o, err
}

func findNodeImage(ctx context.Context, options Options, v skew.Version) (nodeimage.Source, error) {
	if v.Minor < kubeadm.OldestMinor {
		return nodeimage.Source{}, fmt.Errorf("the kind provider runs Kubernetes 1.%d and later, not %s: use the local provider", kubeadm.OldestMinor, v)
	}
	return nodeimage.Find(ctx, nodeimage.Request{
		Choice: options.NodeImage, Version: v, Engine: engine.CLI(options.Engine.Name), Arch: options.Engine.Arch,
	})
}

func indented(text string) string { return textutil.Indent(textutil.LogEnd(text), "    ") }
