// Package walk takes a plan from its checks on input to its verdict.
package walk

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/probes"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/workloads"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

// Request is a plan and how this one run of it is to go.
type Request struct {
	Plan plan.Plan
	// Catalog is every spec in the binary.
	Catalog []specs.Spec
	// Out is the run's folder; empty means a new one under _artifacts.
	Out      string
	Until    string
	Keep     bool
	Progress *progress.Printer
}

// Prepared is a request whose input has been checked and whose stages are known.
type Prepared struct {
	Request
	skew.Walk

	specs    []specs.Spec
	addons   []control.AddonSpec
	inputs   *workloads.Inputs
	cacheDir string
	store    *release.Store
	kind     kind.Options
}

// Prepare checks all input and plans the stages. It starts nothing, and looks
// for an engine only if the provider is to be chosen.
func Prepare(ctx context.Context, request Request) (*Prepared, error) {
	p := &Prepared{Request: request}
	if p.Plan.Provider == plan.Existing || !reflect.ValueOf(p.Plan.Verify).IsZero() {
		return nil, exit.Usagef("this plan is for the command verify; the providers of run are auto, kind and local")
	}
	if err := exit.Usage(p.readInput(ctx)); err != nil {
		return nil, err
	}
	var err error
	if p.cacheDir, err = release.CacheDir(); err != nil {
		return nil, err
	}
	if p.store, err = release.NewStore(p.cacheDir, p.Plan.Binaries, p.Progress.Say); err != nil {
		return nil, exit.Usage(err)
	}
	p.kind = kind.Options{NodeImage: p.Plan.NodeImage, Patches: p.Plan.Kind.Patches, NoCNI: p.Plan.Kind.NoCNI, Strategy: p.Plan.Strategy}
	if err := kind.Validate(p.kind); err != nil {
		return nil, exit.Usage(err)
	}
	if p.Plan.Provider == plan.Auto && !p.Plan.From.IsZero() {
		p.chooseProvider(ctx)
	}
	if err := p.checkProvider(); err != nil {
		return nil, exit.Usage(err)
	}
	return p, p.planStages()
}

func (p *Prepared) readInput(ctx context.Context) (err error) {
	if err := p.Plan.Complete(); err != nil {
		return err
	}
	if p.Plan.WantsSuites() {
		if p.specs, err = specs.Select(p.Catalog, specs.Filter{Labels: p.Plan.LabelFilter, Focus: p.Plan.Focus, Skip: p.Plan.Skip}); err != nil {
			return err
		}
	}
	if err := probes.Validate(p.Plan); err != nil {
		return err
	}
	if p.addons, err = addonSpecs(ctx, p.Plan, specs.Addons(p.specs)); err != nil {
		return err
	}
	p.inputs, err = workloads.Load(ctx, p.Plan)
	return err
}

func (p *Prepared) chooseProvider(ctx context.Context) {
	var err error
	if p.kind.Engine, err = kind.DetectEngine(ctx); err == nil {
		err = kind.CheckNodeImage(ctx, p.kind, p.Plan.From)
	}
	if err == nil {
		p.Plan.Provider = plan.Kind
		p.Progress.Sayf("provider: kind, because %s works and a node image can be had", p.kind.Engine.Name)
		return
	}
	p.Plan.Provider = plan.Local
	p.Progress.Sayf("provider: local, which cannot check kubelets, kube-proxy, networking or any image.\nkind cannot run here: %v", err)
}

func (p *Prepared) checkProvider() error {
	for _, spec := range p.addons {
		if p.Plan.Provider == plan.Local && (spec.Source == addon.Manifest || spec.Source == addon.Existing) {
			return fmt.Errorf("--addon %s=%s needs real pods: use --provider kind, or exec:COMMAND", spec.Name, spec.Source)
		}
	}
	return p.Plan.CheckProvider()
}

func (p *Prepared) planStages() (err error) {
	builtin := slices.ContainsFunc(p.addons, func(a control.AddonSpec) bool { return a.Source == addon.Builtin })
	p.Walk, err = skew.Plan(p.Plan.Route(builtin))
	return exit.Usage(err)
}

// CheckRunnable says why the provider cannot run a walk that the policy allows.
func (p *Prepared) CheckRunnable() error {
	for _, stage := range p.Stages {
		if oldest := stage.State.Of(skew.APIServer).Oldest(); p.Plan.Provider == plan.Kind && oldest.Minor < plan.OldestOnKind {
			return exit.Usagef("the kind provider runs Kubernetes 1.%d and later, not %s: use --provider local", plan.OldestOnKind, oldest)
		}
	}
	return nil
}

// Platform is what the cluster's binaries must be built for.
func (p *Prepared) Platform() release.Platform {
	switch {
	case p.Plan.Provider == plan.Local:
		return release.Host()
	case p.kind.Engine.Arch != "":
		return release.Platform{OS: "linux", Arch: p.kind.Engine.Arch}
	}
	return release.Platform{OS: "linux", Arch: runtime.GOARCH}
}

// Resolve turns each whole minor, those filled in too, into a release. On an
// error the stages stay as they were.
func (p *Prepared) Resolve(ctx context.Context) error {
	hops, err := p.Plan.Route(false).Hops()
	if err != nil {
		return exit.Usage(err)
	}
	resolved := p.Plan
	resolved.To, resolved.Pin = hops, slices.Clone(p.Plan.Pin)
	versions := []*skew.Version{&resolved.From}
	for n := range resolved.To {
		versions = append(versions, &resolved.To[n])
	}
	for n := range resolved.Pin {
		versions = append(versions, &resolved.Pin[n].Version)
	}
	for _, v := range versions {
		if v.Exact() {
			continue
		}
		minor := *v
		if *v, err = p.store.Resolve(ctx, minor, p.Platform()); err != nil {
			return err
		}
		p.Progress.Sayf("%s is %s", minor, *v)
	}
	p.Plan = resolved
	return p.planStages()
}

// StageIDs lists the planned stages.
func (p *Prepared) StageIDs() []string {
	var ids []string
	for _, stage := range p.Stages {
		ids = append(ids, stage.Step.ID())
	}
	return ids
}

// Truncate drops the stages after Until.
func (p *Prepared) Truncate() error {
	if p.Until == "" {
		return nil
	}
	n := slices.Index(p.StageIDs(), strings.TrimPrefix(p.Until, "v"))
	if n < 0 {
		return exit.Usagef("--until: unknown stage %q; the stages are %s", p.Until, strings.Join(p.StageIDs(), ", "))
	}
	p.Stages = p.Stages[:n+1]
	return nil
}

// Store is where the plan's releases come from.
func (p *Prepared) Store() *release.Store { return p.store }

// For returns the same plan for another release: as its target if it has one,
// else as its only stage.
func (p *Prepared) For(version skew.Version, out string) (*Prepared, error) {
	other := *p
	if other.Out = out; len(p.Plan.To) == 0 {
		other.Plan.From = version
	} else {
		other.Plan.To = []skew.Version{version}
	}
	if err := other.Plan.Complete(); err != nil {
		return nil, exit.Usage(err)
	}
	return &other, other.planStages()
}
