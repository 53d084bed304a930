package runner

import (
	"context"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/sources"
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Inspector looks at each stage after its checks. It adds nothing to the report.
type Inspector func(context.Context, Inspection)

// Inspection is the cluster at a stage.
type Inspection struct {
	observe.Stage
	session *session
	view    *observe.View
}

// Metrics returns a running instance's metrics page.
func (i Inspection) Metrics(ctx context.Context, instance skew.Instance) (string, error) {
	return control.GetMetrics.Do(ctx, i.session.supervisor.Client, instance)
}

// TryChart renders a chart in an entry's place, and sends it as dry runs. It also returns one object of each kind that would stay.
func (i Inspection) TryChart(ctx context.Context, entry string, release chart.Release) (_ observe.Answer, kinds []*observe.Object) {
	rendering, err := i.session.installation.Preview(ctx, entry, release)
	if err != nil {
		return observe.Of(err, "it does not render with your values"), nil
	}
	for _, update := range rendering.Objects {
		if o := update.Rendered; !o.Custom() && !slices.ContainsFunc(kinds, func(other *observe.Object) bool { return other.GVK() == o.GVK() }) {
			kinds = append(kinds, o)
		}
	}
	return sources.Send(ctx, i.view.API, rendering), kinds
}

// Unserved returns the error for the first of some objects whose API is not served, or nil.
func (i Inspection) Unserved(ctx context.Context, objects []*observe.Object) error {
	for _, o := range objects {
		if err := i.view.API.GetAs(ctx, o, o.GVK().GroupVersion().String()); refusal.Is(err, refusal.NotServed) {
			return err
		}
	}
	return nil
}

// CheckAgain runs the user's commands once more or, for any other suite, the specs.
func (i Inspection) CheckAgain(ctx context.Context, suite string) ([]report.Result, error) {
	var check observe.Check = i.session.specs()
	if suite == report.SuiteChecks {
		check = i.session.commands()
	}
	observed, err := check.Observe(ctx, i.view)
	return compare.Stage(i.session.baseline, i.Stage, observed, i.session.Plan.Strict).Results, err
}

type inspecting struct{ session *session }

func (i inspecting) Observe(ctx context.Context, view *observe.View) ([]observe.Observation, error) {
	for _, inspect := range i.session.inspectors {
		inspect(ctx, Inspection{view.Stage, i.session, view})
	}
	return nil, nil
}
