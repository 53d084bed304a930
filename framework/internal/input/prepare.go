// Package input turns a request into a resolved plan. It starts no cluster.
package input

import (
	"context"
	"errors"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/nodes"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

// Request is a plan and how this one run of it is to go.
type Request struct {
	Plan plan.Plan
	// Catalog is every spec in the binary.
	Catalog  []catalog.Spec
	Fixtures Fixtures
	// Out is the run's folder; empty means a new one under _artifacts.
	Out      string
	Until    string
	Keep     bool
	Progress *progress.Printer
	// Secrets gets the credentials in all that is read.
	Secrets *secrets.Set
	// DryRun says that the stages are only to be printed, so no container may start and no image be fetched.
	DryRun bool
}

// Fixtures describes the programs that skewwalk brings along.
type Fixtures struct {
	// Addons lists each reference add-on after those that it requires.
	Addons []addon.Definition
	// AgentImage names the image of an agent release, and Images describes them all, given a Linux build.
	AgentImage func(release string) string
	Images     func(binary string) []clusters.Image
}

// Prepared is a request whose input has been checked and whose stages are known.
type Prepared struct {
	Request
	skew.Walk
	// Final says that the stages name releases, and are not to be planned again.
	Final bool
	// OneWalk says that no second walk is to find the step of a result that had been carried over.
	OneWalk bool

	Specs   []catalog.Spec
	Addons  []addon.Spec
	Entries []Entry
	// Refused holds the objects that the cluster must refuse.
	Refused   []manifest.Object
	Templates []addon.Template
	// Copy is nil without a snapshot.
	Copy *snapshot.Copy
	// Skipped is what the GitOps folders ask for, and could not be resolved.
	Skipped []gitops.Skipped
	// Nodes is those that get labels, taints or capacity.
	Nodes []nodes.Node
	// GuessedLabels are those that simulated workers have only because workloads select them.
	GuessedLabels []string
	CacheDir      string
	Sources       *download.Sources
	Store         *release.Store
	Kind          kind.Options

	// fromSource says that the starting version is the snapshot's.
	fromSource bool
}

// Prepare checks all input and plans the stages. It looks for an engine only if
// the provider is to be chosen.
func Prepare(ctx context.Context, request Request) (*Prepared, error) {
	provider := request.Plan.Capabilities()
	if provider.Name != "" && !provider.Managed || !reflect.ValueOf(request.Plan.Verify).IsZero() {
		return nil, exit.Usagef("this plan is for the command verify; the providers of run are auto, kind and local")
	}
	p, err := Read(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := p.chooseProvider(ctx); err != nil {
		return nil, err
	}
	if err := p.checkProvider(); err != nil {
		return nil, exit.Usage(err)
	}
	p.startNearSource(ctx)
	warning := VersionWarning(p.Plan.Versions()...)
	if warning != "" {
		p.Progress.Say("warning: " + warning)
	}
	if err := p.fitNodes(); err != nil {
		return nil, exit.Usage(err)
	}
	if err := p.planStages(); err != nil {
		return nil, err
	}
	if imitation := p.Plan.Imitation(); imitation != "" {
		p.Progress.Say(imitation)
	}
	p.noteOldKubelets()
	return p, nil
}

// Read checks all input, and plans no stage.
func Read(ctx context.Context, request Request) (*Prepared, error) {
	scratch, err := os.MkdirTemp("", "skewwalk-input")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	cacheDir, err := release.CacheDir()
	if err != nil {
		return nil, err
	}
	sources, err := request.Plan.Fetching(cacheDir)
	if err != nil {
		return nil, exit.Usage(err)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // Builds make much short-lived garbage on a small heap.
	// Kustomize, the parsers and a read of a pipe take no context.
	p, err := await.Interruptibly(ctx, func() (*Prepared, error) {
		p := &Prepared{Request: request, CacheDir: cacheDir, Sources: sources}
		return p, p.readInput(download.With(ctx, sources), scratch)
	})
	if errors.Is(err, download.ErrUnreachable) {
		return nil, exit.Infrastructure(err)
	}
	if err != nil {
		return nil, exit.Usage(err)
	}
	if p.Store, err = release.NewStore(p.CacheDir, p.Plan.Binaries, p.Progress.Say); err == nil && p.Plan.Offline {
		p.Store.GoOffline()
	}
	return p, exit.Usage(err)
}

func (p *Prepared) readInput(ctx context.Context, scratch string) error {
	source, err := p.readSnapshot()
	if err != nil {
		return err
	}
	if err := p.selectChecks(ctx); err != nil {
		return err
	}
	if err = p.readEntries(ctx, scratch); err == nil && source != nil {
		err = p.addCopy(source)
	}
	p.learnCredentials()
	return err
}

func (p *Prepared) learnCredentials() {
	objects := slices.Clone(p.Refused)
	for _, e := range p.Entries {
		if e.GitOps == "" { // Resolving has learnt the others.
			objects = append(objects, e.First.Objects...)
		}
		objects = append(objects, slices.Concat(e.First.Hooks, e.Second.Objects)...)
	}
	for _, object := range objects {
		p.Secrets.Learn(object.Unstructured)
	}
	for _, spec := range p.Addons {
		for _, object := range spec.Objects {
			p.Secrets.Learn(object)
		}
	}
}

func (p *Prepared) selectChecks(ctx context.Context) (err error) {
	if err := p.Plan.Complete(); err != nil {
		return err
	}
	if p.Plan.WantsSuites() {
		p.Specs, err = catalog.Select(p.Catalog, catalog.Filter{Labels: p.Plan.LabelFilter, Focus: p.Plan.Focus, Skip: p.Plan.Skip})
		if err != nil {
			return err
		}
	}
	isForTemplates := func(s catalog.Spec) bool { return slices.Contains(s.Labels, addon.LabelOwnTemplates) }
	wanted := len(p.Specs)
	p.Specs = slices.DeleteFunc(p.Specs, isForTemplates)
	for _, spec := range p.Catalog {
		if isForTemplates(spec) && len(p.Plan.Templates.Files) > 0 {
			p.Specs = append(p.Specs, spec)
		}
	}
	if wanted > 0 && len(p.Specs) == 0 {
		return errors.New("the selected specs need your Templates: give --template")
	}
	if err := p.Plan.Probes.CheckNames(p.Fixtures.probeNames()); err != nil {
		return err
	}
	p.Addons, err = addonSpecs(ctx, p.Plan, p.Fixtures.Addons, catalog.Addons(p.Specs))
	return err
}

func (p *Prepared) planStages() (err error) {
	builtin := slices.ContainsFunc(p.Addons, func(a addon.Spec) bool { return a.Source == addon.Builtin })
	p.Walk, err = skew.Plan(p.Plan.Route(builtin))
	return exit.Usage(err)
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
		if *v, err = p.Store.Resolve(ctx, minor, p.Platform()); err != nil {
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
