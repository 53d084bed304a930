// Package e2eprovider lets tests written with sigs.k8s.io/e2e-framework use
// skewwalk's clusters, and take them through an upgrade step by step.
package e2eprovider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/pkg/types"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/local"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/release"
)

// Provider is an e2e-framework cluster provider. Releases come from where
// SKEWWALK_BINARIES says.
type Provider struct {
	route   skew.Route
	kind    *kind.Options
	err     error
	dir     string
	cluster clusters.Cluster
	config  *rest.Config
	stages  []skew.Stage
}

var _ types.E2EClusterProvider = (*Provider)(nil)

// Local returns a provider of a control plane with two simulated nodes. Its
// versions are the starting one and then any targets, as for --from and --to.
func Local(from string, to ...string) *Provider {
	p := &Provider{route: skew.Route{Topology: skew.Topology{ControlPlanes: 1, Workers: 2, SimulatedNodes: true}, NoDrain: true}}
	p.WithVersion(from)
	for _, text := range to {
		target, err := skew.Parse(text)
		p.route.To, p.err = append(p.route.To, target), errors.Join(p.err, err)
	}
	return p
}

// Kind is Local with real nodes. Kubelets are swapped without a drain.
func Kind(from string, to ...string) *Provider {
	p := Local(from, to...)
	p.route.Topology.SimulatedNodes, p.kind = false, &kind.Options{NodeImage: os.Getenv("SKEWWALK_NODE_IMAGE")}
	return p
}

// Steps returns the steps to the last target, in order. Pass each to Cluster().Apply.
func (p *Provider) Steps() []skew.Step {
	var steps []skew.Step
	for _, stage := range p.stages[min(1, len(p.stages)):] {
		steps = append(steps, stage.Step)
	}
	return steps
}

// Cluster returns the running cluster, or nil before Create.
func (p *Provider) Cluster() clusters.Cluster { return p.cluster }

// Create starts the cluster and returns its kubeconfig's path. It takes no arguments.
func (p *Provider) Create(ctx context.Context, args ...string) (_ string, err error) {
	if p.err != nil || len(args) > 0 {
		return "", cmp.Or(p.err, errors.New("skewwalk's providers take no arguments"))
	}
	config, err := p.plan(ctx)
	if err != nil {
		return "", err
	}
	if p.dir, err = os.MkdirTemp("", config.Name); err != nil {
		return "", err
	}
	config.Dir, config.LogDir = p.dir, filepath.Join(p.dir, "logs")
	if err = os.Mkdir(config.LogDir, 0o755); err == nil && p.kind != nil {
		p.cluster, err = kind.Start(ctx, config, *p.kind)
	} else if err == nil {
		p.cluster, err = local.Start(ctx, config)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(p.dir))
	}
	clients, err := kube.Connect(p.cluster.Kubeconfig())
	if err != nil {
		return "", errors.Join(err, p.Destroy(ctx))
	}
	p.config = clients.Config
	return p.cluster.Kubeconfig(), nil
}

func (p *Provider) plan(ctx context.Context) (config clusters.Config, err error) {
	config = clusters.Config{Name: "skewwalk-" + rand.String(8), Topology: p.route.Topology, Releases: map[skew.Version]string{}}
	request := release.Request{Platform: release.Host(), Programs: release.ControlPlanePrograms()}
	if config.CacheDir, err = release.CacheDir(); err != nil {
		return config, err
	}
	if p.kind != nil {
		if p.kind.Engine, err = kind.TryEngine(ctx, config.CacheDir); err != nil {
			return config, err
		}
		request = release.Request{Platform: release.Platform{OS: "linux", Arch: p.kind.Engine.Arch}, Programs: release.NodePrograms()}
	}
	store, err := release.NewStore(config.CacheDir, os.Getenv("SKEWWALK_BINARIES"), nil)
	if err != nil {
		return config, err
	}
	hops, err := p.route.Hops()
	if err != nil {
		return config, err
	}
	versions := append([]skew.Version{p.route.From}, hops...)
	for n := range versions {
		if versions[n], err = store.Resolve(ctx, versions[n], request.Platform); err != nil {
			return config, err
		}
		request.Version = versions[n]
		if config.Releases[request.Version], err = store.Get(ctx, request); err != nil {
			return config, err
		}
	}
	p.route.From, p.route.To = versions[0], versions[1:]
	walk, err := skew.Plan(p.route)
	if err == nil {
		p.stages, config.Start = walk.Stages, walk.Stages[0].State
	}
	return config, err
}

// CreateWithConfig is Create, with a file that holds a patch of kind's configuration.
func (p *Provider) CreateWithConfig(ctx context.Context, configFile string) (string, error) {
	if configFile != "" && p.kind == nil {
		return "", errors.New("the local provider takes no configuration file")
	} else if configFile != "" {
		patch, err := os.ReadFile(configFile)
		if err != nil {
			return "", err
		}
		p.kind.Patches = []string{string(patch)}
	}
	return p.Create(ctx)
}

// WithVersion sets the starting version.
func (p *Provider) WithVersion(version string) types.E2EClusterProvider {
	var err error
	p.route.From, err = skew.Parse(version)
	p.err = errors.Join(p.err, err)
	return p
}

// WithName changes nothing: each cluster gets a unique name, so that an existing
// one is never taken over.
func (p *Provider) WithName(string) types.E2EClusterProvider { return p }

// WithPath changes nothing, since no external program is run.
func (p *Provider) WithPath(string) types.E2EClusterProvider { return p }

// SetDefaults changes nothing: Local and Kind set them.
func (p *Provider) SetDefaults() types.E2EClusterProvider { return p }

// WithOpts applies e2e-framework's options.
func (p *Provider) WithOpts(options ...types.ClusterOpts) types.E2EClusterProvider {
	for _, option := range options {
		option(p)
	}
	return p
}

// GetKubeconfig returns the path of an administrator's kubeconfig.
func (p *Provider) GetKubeconfig() string { return p.cluster.Kubeconfig() }

// GenerateKubeconfig returns the same path as GetKubeconfig.
func (p *Provider) GenerateKubeconfig(...string) (string, error) { return p.GetKubeconfig(), nil }

// GetKubectlContext returns the kubeconfig's only context, or "" if it cannot be read.
func (p *Provider) GetKubectlContext() string {
	config, err := clientcmd.LoadFromFile(p.GetKubeconfig())
	if err != nil {
		return ""
	}
	return config.CurrentContext
}

// KubernetesRestConfig returns a configuration whose requests wait while the API
// server restarts.
func (p *Provider) KubernetesRestConfig() *rest.Config { return p.config }

// WaitForControlPlane checks that every instance answers. Create has already waited.
func (p *Provider) WaitForControlPlane(ctx context.Context, _ klient.Client) error {
	_, err := p.cluster.Versions(ctx)
	return err
}

// ExportLogs copies the components' logs into a folder.
func (p *Provider) ExportLogs(ctx context.Context, destination string) error {
	if err := p.cluster.CollectLogs(ctx); err != nil {
		return fmt.Errorf("collecting logs: %w", err)
	}
	return os.CopyFS(destination, os.DirFS(filepath.Join(p.dir, "logs")))
}

// Destroy removes the cluster.
func (p *Provider) Destroy(ctx context.Context) error {
	if p.cluster == nil {
		return nil
	}
	return errors.Join(p.cluster.Destroy(ctx), os.RemoveAll(p.dir))
}
