package input

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

// chooseProvider replaces auto, and refuses what the provider would have to ignore.
func (p *Prepared) chooseProvider(ctx context.Context) error {
	p.Kind = kind.Options{NodeImage: p.Plan.NodeImage, Patches: p.Plan.Kind.Patches, NoCNI: p.Plan.Kind.NoCNI, Strategy: p.Plan.Strategy}
	if err := kind.Validate(p.Kind); err != nil {
		return err
	}
	if p.Plan.Provider == plan.Auto && p.Plan.From.IsZero() {
		return nil // The planner asks for the version.
	}
	if p.Plan.Provider == plan.Auto {
		p.Plan.Provider = p.bestProvider(ctx).Name
	}
	for _, spec := range p.Addons {
		if !p.Plan.Capabilities().RealNodes && (spec.Source == addon.Manifest || spec.Source == addon.Existing) {
			return fmt.Errorf("--addon %s=%s needs real pods: use --provider kind, or exec:COMMAND", spec.Name, spec.Source)
		}
	}
	return p.Plan.CheckProvider()
}

func (p *Prepared) bestProvider(ctx context.Context) clusters.Provider {
	var err error
	if p.Kind.Engine, err = kind.DetectEngine(ctx); err == nil {
		err = kind.CheckNodeImage(ctx, p.Kind, p.Plan.From)
	}
	if err == nil {
		p.Progress.Sayf("provider: kind, because %s works and a node image can be had", p.Kind.Engine.Name)
		return clusters.Kind()
	}
	p.Progress.Sayf("provider: local, which cannot check kubelets, kube-proxy, networking or any image.\nkind cannot run here: %v", err)
	return clusters.Local()
}

// FindEngine finds the container engine, if the provider needs one and has none yet.
func (p *Prepared) FindEngine(ctx context.Context) (err error) {
	if p.Plan.Capabilities().NeedsEngine && p.Kind.Engine.Name == "" {
		p.Kind.Engine, err = kind.DetectEngine(ctx)
	}
	return err
}

// CheckRunnable says why the provider cannot run a walk that the policy allows.
func (p *Prepared) CheckRunnable() error {
	provider := p.Plan.Capabilities()
	for _, stage := range p.Stages {
		oldest := stage.State.Of(skew.APIServer).Oldest()
		if oldest.Minor < provider.OldestMinor {
			return exit.Usagef("the %s provider runs Kubernetes 1.%d and later, not %s: use --provider local", provider.Name, provider.OldestMinor, oldest)
		}
	}
	return nil
}

// Platform is what the cluster's binaries must be built for.
func (p *Prepared) Platform() release.Platform {
	if !p.Plan.Capabilities().NeedsEngine {
		return release.Host()
	}
	return release.Platform{OS: "linux", Arch: cmp.Or(p.Kind.Engine.Arch, runtime.GOARCH)}
}
