package observe_test

import (
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/observe/observetest"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

func TestOnlyAPassIsCarriedAndOnlyOverAStepThatCannotChangeIt(t *testing.T) {
	of := func(c skew.Component) skew.Step { return skew.Step{Changes: []skew.Change{{Component: c}}} }
	scheduler, drain, entry := of(skew.Scheduler), observetest.Drain, skew.Step{Kind: skew.StepAddons, Entry: "operator"}
	for name, c := range map[string]struct {
		view      observe.View
		dependsOn skew.Component
		before    report.Result
		want      string
	}{
		"another component":   {stageOf(scheduler, &drain), skew.ControllerManager, report.Result{Status: report.Passed}, "last"},
		"carried once before": {stageOf(drain, &drain), skew.Scheduler, report.Result{Status: report.Passed, CarriedFrom: "first"}, "first"},
		"before the add-ons":  {stageOf(drain, &skew.Step{Kind: skew.StepAddons}), "", report.Result{Status: report.Passed}, "last"},
		"its own component":   {stageOf(scheduler, &drain), skew.Scheduler, report.Result{Status: report.Passed}, ""},
		"a drain":             {stageOf(drain, &drain), skew.Kubelet, report.Result{Status: report.Passed}, ""},
		"the API server":      {stageOf(observetest.APIServer, &drain), "", report.Result{Status: report.Passed}, ""},
		"an entry's upgrade":  {stageOf(entry, &drain), "", report.Result{Status: report.Passed}, ""},
		"before that upgrade": {stageOf(scheduler, &entry), "", report.Result{Status: report.Passed}, ""},
		"the end of a hop":    {stageOf(drain, &observetest.APIServer), "", report.Result{Status: report.Passed}, ""},
		"the last stage":      {stageOf(scheduler, nil), "", report.Result{Status: report.Passed}, ""},
		"a failure":           {stageOf(scheduler, &drain), "", report.Result{Status: report.Failed}, ""},
		"a flake":             {stageOf(scheduler, &drain), "", report.Result{Status: report.Flaked}, ""},
		"a skip":              {stageOf(scheduler, &drain), "", report.Result{Status: report.Skipped}, ""},
		"with --exhaustive":   {observe.View{Stage: observe.Stage{Step: scheduler, Next: &drain}, Exhaustive: true}, "", report.Result{Status: report.Passed}, ""},
	} {
		baseline := compare.NewBaseline(nil)
		baseline.EndStage(report.Stage{ID: "last", Results: []report.Result{c.before}})
		c.view.Baseline = baseline
		if o, carried := c.view.Carry(observe.Question{}, c.dependsOn); o.CarriedFrom != c.want || carried != (c.want != "") {
			t.Errorf("%s: carried from %q, want %q", name, o.CarriedFrom, c.want)
		}
	}
}

func stageOf(step skew.Step, next *skew.Step) observe.View {
	return observe.View{Stage: observe.Stage{Step: step, Next: next}}
}

func TestARequestDependsOnTheNodesWhereAWebhookMayRunOnThem(t *testing.T) {
	for manifest, want := range map[string]bool{
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}":                                                 false,
		"{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}}": true,
	} {
		w := observetest.NewWalk(t, manifest)
		w.View.Step, w.View.Next = observetest.Drain, &observetest.Drain
		if got := w.View.Asks(w.View.RequestsDependOn(t.Context())...); got != want {
			t.Errorf("with %s, a drain's stage asks: %v", manifest, got)
		}
	}
}
