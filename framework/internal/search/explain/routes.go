package explain

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// routes returns the shortest walk that may show the failure and, if that leaves
// anything out on which the failure could depend, the run's own.
func (w walker) routes(ctx context.Context) ([]route, error) {
	own := w.plan.Plan
	own.FailFast, own.FailOnSkip = false, false
	whole, err := w.plan.Variant(ctx, own, w.followed.Stage)
	if err != nil {
		return nil, fmt.Errorf("the saved plan does not lead to the failure: %w", err)
	}
	asPlanned := w.route("as planned, up to "+w.followed.Stage, whole)

	short, until := lastHop(whole)
	short = checkAlone(short, whole.Specs, w.followed)
	shortest, err := w.plan.Variant(ctx, short, until)
	if err != nil { // The failing step may belong to what was left out.
		return []route{asPlanned}, context.Cause(ctx)
	}
	routes := []route{w.route(fmt.Sprintf("that check alone, from %s up to %s", short.From, until), shortest)}
	fewerChecks := len(shortest.Specs) < len(whole.Specs) || len(short.Checks) < len(own.Checks)
	if fewerChecks || !slices.Equal(shortest.StageIDs(), whole.StageIDs()) {
		routes = append(routes, asPlanned)
	}
	return routes, nil
}

// lastHop starts the plan where the failing hop does, if the cluster has one
// version there. In place of kubeadm's steps it moves one component at a time.
func lastHop(whole *input.Prepared) (_ plan.Plan, until string) {
	p, last := whole.Plan, whole.Stages[len(whole.Stages)-1].Step
	if p.Strategy == skew.Kubeadm {
		p.Strategy = skew.InPlace
	}
	if last.Kind == skew.StepControlPlane {
		last = skew.Step{Kind: skew.StepScheduler, Version: last.Version}
	}
	first := slices.IndexFunc(whole.Stages[1:], func(stage skew.Stage) bool { return stage.Step.Version == last.Version })
	start := whole.Stages[first].State
	if first > 0 && !last.Rollback && start.Oldest() == start.Newest() {
		p.From, p.To, p.Pin = start.Oldest(), []skew.Version{last.Version}, nil
	}
	return p, last.ID()
}

// checkAlone leaves out the checks that do not give the followed result. All that
// is installed stays, since any check may rely on it.
func checkAlone(p plan.Plan, specs []catalog.Spec, followed report.Failure) plan.Plan {
	if followed.Suite == report.SuiteWalk || followed.Suite == report.SuiteProbes {
		return p // Any check may be what brings these about.
	}
	p.Probes.Off = true
	if slices.ContainsFunc(specs, isSpec(followed)) {
		p.Checks, p.Focus = nil, []string{"^" + regexp.QuoteMeta(followed.Suite+" "+followed.Name) + "$"}
		return p
	}
	alone := p
	alone.LabelFilter, alone.Focus, alone.Skip = "", nil, nil
	switch {
	case followed.Suite != report.SuiteChecks:
		alone.Checks = nil
	case slices.Contains(p.Checks, followed.Name): // A name from which a secret was removed matches none.
		alone.Checks = []string{followed.Name}
	}
	if alone.WantsSuites() { // With nothing else to check, a plan runs every suite.
		return p
	}
	return alone
}

func isSpec(followed report.Failure) func(catalog.Spec) bool {
	return func(spec catalog.Spec) bool { return spec.Suite == followed.Suite && spec.Name == followed.Name }
}
