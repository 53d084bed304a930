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

// chooseProvider replaces auto, and fills in the versions, which depend on the provider's platform.
func (p *Prepared) chooseProvider(ctx context.Context) error {
	p.Kind = kind.Options{NodeImage: p.Plan.NodeImage, Patches: p.Plan.Kind.Patches, NoCNI: p.Plan.Kind.NoCNI, Strategy: p.Plan.Strategy}
	if err := kind.Validate(p.Kind); err != nil {
		return exit.Usage(err)
	}
	if p.Plan.Provider == plan.Auto && p.Plan.ServesWebhooks() {
		p.Plan.Provider = clusters.Local().Name
		p.Progress.Say("provider: local, because an exec entry serves webhooks")
	}
	if p.Plan.Provider != plan.Auto || p.Plan.From.IsZero() && !p.Plan.Newest { // The planner asks for a missing version.
		return p.fillVersions(ctx)
	}
	asked := p.Plan
	p.Plan.Provider = clusters.Kind().Name
	problem := p.tryEngine(ctx)
	if problem == nil {
		if err := p.fillVersions(ctx); err != nil {
			return err
		}
		problem = p.findNodeImage(ctx)
	}
	if problem == nil {
		p.Progress.Sayf("provider: kind, because %s works and a node image is available", p.Kind.Engine.Name)
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.Progress.Sayf("provider: local, which cannot check kubelets, kube-proxy, networking or any image.\nkind cannot run here: %v", problem)
	if p.Platform() != release.Host() {
		p.Plan = asked // The releases that were chosen may not exist for this machine.
	}
	p.Plan.Provider = clusters.Local().Name
	return p.fillVersions(ctx)
}

// checkProvider refuses what the provider would have to ignore.
func (p *Prepared) checkProvider() error {
	if p.Plan.Provider == plan.Auto {
		return nil
	}
	for _, spec := range p.Addons {
		if !p.Plan.Capabilities().RealNodes && (spec.Source == addon.Manifest || spec.Source == addon.Existing) {
			return fmt.Errorf("--addon %s=%s needs real pods: use --provider kind, or exec:COMMAND", spec.Name, spec.Source)
		}
	}
	return p.Plan.CheckProvider()
}

// FindEngine says why the nodes could not start, if the provider needs an engine and
// has none yet. It comes before the releases, which take far longer to fetch.
func (p *Prepared) FindEngine(ctx context.Context) error {
	if !p.Plan.Capabilities().NeedsEngine || p.Kind.Engine.Name != "" {
		return nil
	}
	if err := p.tryEngine(ctx); err != nil {
		return fmt.Errorf("%w; --provider local needs no engine", err)
	}
	return p.findNodeImage(ctx)
}

func (p *Prepared) tryEngine(ctx context.Context) (err error) {
	if p.DryRun {
		p.Kind.Engine, err = kind.DetectEngine(ctx)
	} else {
		p.Kind.Engine, err = kind.TryEngine(ctx, p.CacheDir)
	}
	return err
}

// findNodeImage pulls only an image that it cannot see: the engine may have a
// proxy or a login that this process lacks.
func (p *Prepared) findNodeImage(ctx context.Context) error {
	err := kind.CheckNodeImage(ctx, p.Kind, p.Plan.From)
	if err != nil && !p.DryRun {
		_, err = kind.GetNodeImage(ctx, p.Kind, p.Plan.From, p.CacheDir, p.Progress.Say)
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
