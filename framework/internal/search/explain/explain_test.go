package explain

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

func TestAnyOneGateIsFoundAndConfirmedInTenWalks(t *testing.T) {
	for n := range 32 {
		e := needing(32, gateNumber(n)).explain(t)
		mustSay(t, e, report.FoundFeatureGates, "--feature-gates="+gateNumber(n)+"=false on kube-apiserver 1.34", "is beta",
			"--plan walks/1/plan.yaml --until 1.34.0/kube-apiserver --component-flag kube-apiserver@1.34=--feature-gates=Gate")
		if named(e) != gateNumber(n) || e.Component != "kube-apiserver" || e.EmulatedVersion != "1.33" || e.Walks > 10 {
			t.Errorf("gate %d: %+v", n, e)
		}
		if !slices.Contains(e.Tried, "with --feature-gates="+gateNumber(n)+"=false on kube-apiserver: passes") {
			t.Errorf("gate %d had no walk of its own: %q", n, e.Tried)
		}
	}
}

func TestEveryPairOfGatesIsFound(t *testing.T) {
	for a := range 9 {
		for b := range a {
			e := needing(9, gateNumber(a), gateNumber(b)).explain(t)
			if named(e) != gateNumber(b)+" "+gateNumber(a) {
				t.Errorf("gates %d and %d: %+v", a, b, e)
			}
		}
	}
}

func TestOneOfTwoGatesThatEachHelpIsEnough(t *testing.T) {
	w := needing(9)
	w.fails = func(c cluster) bool { return c.isNew(skew.APIServer) && !c.setBack["Gate2"] && !c.setBack["Gate7"] }
	e := w.explain(t)
	mustSay(t, e, report.FoundFeatureGates, "Emulating 1.33 does not avoid it")
	if named(e) != "Gate2" || e.EmulatedVersion != "" {
		t.Errorf("%+v", e)
	}
}

func TestRefusedGates(t *testing.T) {
	locked := func(off map[string]bool) string {
		if off["Gate1"] {
			return "Error: cannot set feature gate Gate1 to false, feature is locked to true"
		}
		return ""
	}
	dependent := func(off map[string]bool) string {
		if off["Gate3"] && !off["Gate6"] {
			return "Error: [Gate6 is enabled, but depends on features that are disabled: [Gate3], something else about Gate5]"
		}
		return ""
	}
	silent := func(off map[string]bool) string {
		if off["Gate0"] && !off["Gate6"] {
			return "exit status 1"
		}
		return ""
	}
	for _, c := range []struct {
		refuses     func(map[string]bool) string
		needed      string
		finding     report.Conclusion
		want, words string
	}{
		{locked, "Gate4", report.FoundFeatureGates, "Gate4", ""},
		{locked, "Gate1", report.FoundComponent, "", "locked, and so were not tried: Gate1."},
		{dependent, "Gate3", report.FoundFeatureGates, "Gate3 Gate6", "does not start unless Gate6 is switched too"},
		{dependent, "Gate4", report.FoundFeatureGates, "Gate4", ""},
		{silent, "Gate4", report.FoundFeatureGates, "Gate4", ""},
	} {
		w := needing(8, c.needed)
		w.refuses = c.refuses
		e := w.explain(t)
		mustSay(t, e, c.finding, c.words)
		if named(e) != c.want {
			t.Errorf("needing %s gave %q, want %q: %q", c.needed, named(e), c.want, e.Tried)
		}
	}
}

func TestAFlakyCheckGetsNoCause(t *testing.T) {
	noCause := func(e *report.Explanation) bool {
		return e.Component+named(e)+e.EmulatedVersion+e.FirstGoodPatch == "" && e.Finding == report.FoundFlaky
	}
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), needing(30)
		w.fails = func(c cluster) bool { return c.isNew(skew.APIServer) && random.IntN(2) == 0 }
		if e := w.explain(t); !noCause(e) {
			t.Errorf("seed %d: %s\n%q", seed, e.Text(), e.Tried)
		}
	}
	// It fails for a time and then never again, so that whatever is tried next seems to help.
	for _, failures := range []int{0, 1, 1 + maxRepeats} {
		w, left := needing(30), failures
		w.fails = func(c cluster) bool {
			if c.isNew(skew.APIServer) {
				left--
			}
			return c.isNew(skew.APIServer) && left >= 0
		}
		if e := w.explain(t); !noCause(e) {
			t.Errorf("after %d failures: %s", failures, e.Text())
		}
	}
}

func TestTheComponentNeedNotBeThatOfTheFailingStep(t *testing.T) {
	for _, component := range []skew.Component{skew.APIServer, skew.ControllerManager, skew.Scheduler} {
		w := &world{failsAt: "1.34.0/drain/worker-1", gates: 4, once: true}
		w.fails = func(c cluster) bool { return c.stage == w.failsAt && c.isNew(component) && !c.setBack["Gate2"] }
		e := w.explain(t)
		if e.Component != string(component) || named(e) != "Gate2" {
			t.Errorf("%s: %+v", component, e)
		}
	}
}

func TestAFailureThatAnyRestartBringsIsNotBlamedOnTheRelease(t *testing.T) {
	w := needing(4)
	w.fails = func(c cluster) bool { return c.stage == w.failsAt }
	e := w.explain(t)
	mustSay(t, e, report.FoundStep, "not the release 1.34.0")
	if e.Component != "" {
		t.Errorf("%+v", e)
	}
}

func TestTheFirstGoodPatch(t *testing.T) {
	for _, c := range []struct {
		patches     []int
		fixed       int
		want, words string
	}{
		{[]int{1, 2, 3, 4, 5}, 1, "1.34.1", "--until 1.34.1/kube-controller-manager"},
		{[]int{1, 2, 3, 4, 5}, 4, "1.34.4", "it fails with all that differ and can be set back (4)"},
		{[]int{3}, 2, "1.34.3", "with no version changed from 1.34.0/kube-controller-manager on: passes"},
		{[]int{1, -2, 3, -4}, 2, "1.34.3", "could not be judged: 1.34.2."},
		{[]int{1, 2, -3}, 9, "", "It still fails at 1.34.2.\nThese patches could not be judged: 1.34.3."},
		{nil, 9, "", "no patch after 1.34.0"},
	} {
		w := &world{failsAt: "1.34.0/kube-controller-manager", gates: 4, patches: c.patches, once: true, fails: func(k cluster) bool {
			return k.isNew(skew.ControllerManager) && k.state.Of(skew.ControllerManager).Oldest().Patch < c.fixed
		}}
		e := w.explain(t)
		mustSay(t, e, report.FoundComponent, c.words)
		if e.FirstGoodPatch != c.want || e.Component != "kube-controller-manager" || named(e) != "" {
			t.Errorf("%v: %+v", c.patches, e)
		}
	}
}

func TestTheWholePlanIsWalkedIfTheShortOnePasses(t *testing.T) {
	s, healthy := needing(4, "Gate3").search(t, 1), needing(4).search(t, 1)
	s.routes = append(healthy.routes, s.routes...)
	e, err := s.explain(t.Context())
	if err != nil || named(e) != "Gate3" || !strings.Contains(e.Command, "walks/2/") {
		t.Errorf("%+v, %v", e, err)
	}
}

func TestAWalkThatShowsNothingIsNoAnswer(t *testing.T) {
	breakAfter := func(walks int) *search {
		s := needing(4, "Gate3").search(t, 1)
		inner := s.routes[0].walk
		s.routes[0].walk = func(ctx context.Context, e experiment) (walked, error) {
			if e.number > walks {
				return walked{report: &report.Report{Verdict: report.Error, Error: "no room"}}, nil
			}
			return inner(ctx, e)
		}
		return s
	}
	if _, err := breakAfter(0).explain(t.Context()); exit.Code(err) != exit.Machine {
		t.Errorf("a broken machine gave %v", err)
	}
	e, err := breakAfter(1).explain(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	mustSay(t, e, report.FoundNothing, "No cause found", "are not ruled out", "Tried:", "shows nothing: the run ended in an error: no room")
}

func TestWalksRunSideBySideAndAllStopOnAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	w := needing(4, "Gate3")
	w.patches = []int{1}
	s := w.search(t, 2)
	inner := s.routes[0].walk
	var running atomic.Int32
	s.routes[0].walk = func(ctx context.Context, e experiment) (walked, error) {
		if e.number == 1 {
			return inner(ctx, e)
		}
		defer running.Add(-1)
		if running.Add(1) == 2 {
			interrupt()
		}
		<-ctx.Done()
		return walked{}, context.Cause(ctx)
	}
	if _, err := s.explain(ctx); !errors.Is(err, context.Canceled) || running.Load() != 0 || len(s.tried) != 3 {
		t.Errorf("error %v, with %d walks running after %q", err, running.Load(), s.tried)
	}
}

func TestGatesAreReadComparedAndRanked(t *testing.T) {
	page := func(lines ...string) gates {
		const metric = "\nkubernetes_feature_enabled"
		return gatesIn("# TYPE kubernetes_feature_enabled gauge" + metric + strings.Join(lines, metric))
	}
	before := page(`{name="Same",stage="BETA"} 1`, `{name="Promoted",stage="BETA"} 0`, `{name="Gone",stage=""} 1`,
		`{name="Up",stage="ALPHA"} 0`)
	after := page(`{name="Same",stage=""} 1`, `{name="Promoted",stage=""} 1`, `{name="Up",stage="BETA"} 1`,
		`{name="NewAndOff",stage="ALPHA"} 0`, `{name="AllowOldWay",stage="DEPRECATED"} 0`, `{name="MergeLabelKeys",stage="BETA"} 1`)
	names := differing(before, after)
	tries := rank(names, after, "exists in both matchLabelKeys and the selector")
	if strings.Join(names, " ") != "MergeLabelKeys AllowOldWay Up Promoted" || !slices.Equal(tries, []int{1, 3, 4}) {
		t.Errorf("%q, tried as %v", names, tries)
	}
	if !ignored(map[string]bool{"Up": false}, after) || ignored(map[string]bool{"Up": true}, after) {
		t.Error("a flag without effect is not told from one with")
	}
}

func TestEvidentCauses(t *testing.T) {
	const server, drain = "1.32.3/kube-apiserver", "1.32.3/drain/worker-1"
	for _, c := range []struct {
		stage   string
		cause   refusal.Cause
		finding report.Conclusion
		words   string
	}{
		{"baseline", refusal.Named(refusal.Other, "a"), report.FoundBaseline, "No upgrade is involved"},
		{drain, refusal.About(refusal.Budget, "a/c"), report.FoundBudget, "a/c blocks"},
		{server, refusal.About(refusal.NotServed, "batch/v1beta1 CronJob"), report.FoundRemovedAPI, "batch/v1beta1"},
		{server, refusal.About(refusal.NotServed, "coordination.k8s.io/v1beta1 Lease"), report.FoundRemovedAPI, "v1beta1 Lease"},
		{server, refusal.About(refusal.NotServed, "example.com/v1beta1 Widget"), "", ""},
		{drain, refusal.About(refusal.NotServed, "policy/v1beta1 PodDisruptionBudget"), "", ""},
		{server, refusal.Named(refusal.Other, "a"), "", ""},
	} {
		const quoting = "a log says: batch/v1beta1 CronJob is not served by kube-apiserver 1.25.3"
		result := report.Result{Name: "a", Status: report.Failed, Message: quoting, Causes: []refusal.Cause{c.cause}}
		r := &report.Report{Stages: []report.Stage{{ID: c.stage, Results: []report.Result{result}}}}
		e := fromReport(r, report.Failure{Stage: c.stage, Step: c.stage, Name: "a", Message: quoting})
		if (e == nil) != (c.finding == "") {
			t.Errorf("%+v gave %+v", c.cause, e)
		} else if e != nil {
			mustSay(t, e, c.finding, c.words)
		}
	}
}

func TestAHeldStepKeepsTheBinaryAndTheEmulatedVersion(t *testing.T) {
	walk, err := skew.Plan(skew.Route{
		Topology: skew.Topology{ControlPlanes: 1, Workers: 1, SimulatedNodes: true},
		From:     oldRelease, To: []skew.Version{newRelease}, Strategy: skew.Emulated,
	})
	if err != nil {
		t.Fatal(err)
	}
	// The API server has its new binary, and all else is held.
	held := hold(walk.Stages, 2)
	controllers, raiseServer, raiseControllers := held[2].Step, held[4].Step, held[5].Step
	if controllers.Changes[0].To != oldRelease || raiseServer.Changes[0].To != newRelease || raiseControllers.Changes[0].To != oldRelease ||
		!controllers.Emulates.IsZero() || raiseServer.Emulates != oldRelease.Series() || !raiseControllers.Emulates.IsZero() {
		t.Errorf("%+v", held)
	}
	if walk.Stages[2].Step.Changes[0].To != newRelease {
		t.Error("the route itself was changed")
	}
}
