package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

var oldRelease, newRelease = skew.MustParse("1.33.4"), skew.MustParse("1.34.0")

// cluster is what a simulated check sees.
type cluster struct {
	stage     string
	state     skew.State
	setBack   map[string]bool
	emulating bool
}

func (c cluster) isNew(component skew.Component) bool {
	return c.state.Of(component).Oldest().Minor == 34
}

// world stands in for real walks. Its gates Gate0, Gate1 and so on are off in the old release and on in the new.
type world struct {
	failsAt string
	message string
	gates   int
	fails   func(cluster) bool
	// refuses returns what a component prints if it does not start with some gates set back.
	refuses func(setBack map[string]bool) string
	// patches lists the later ones; a negative number is not available.
	patches []int
	// once says that the check cannot be repeated within a stage.
	once bool

	mu sync.Mutex
}

func (w *world) search(t *testing.T, parallel int) *search {
	t.Helper()
	s := &search{
		followed: report.Failure{Suite: report.SuiteChecks, Name: "check", Stage: w.failsAt}, failureText: w.message,
		say: func(string) {}, slots: make(chan struct{}, parallel),
		routes: []route{{"short", stagesTo(t, newRelease, w.failsAt), func(_ context.Context, e experiment) (walked, error) {
			return w.walk(t, e)
		}}},
	}
	s.patches = func(context.Context, skew.Version) ([]skew.Version, error) {
		offered := []skew.Version{newRelease}
		for _, patch := range w.patches {
			offered = append(offered, skew.Version{Minor: 34, Patch: max(patch, -patch)})
		}
		return offered, nil
	}
	return s
}

func (w *world) explain(t *testing.T) *report.Explanation {
	t.Helper()
	e, err := w.search(t, 1).explain(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func stagesTo(t *testing.T, target skew.Version, until string) []skew.Stage {
	t.Helper()
	walk, err := skew.Plan(skew.Route{
		Topology: skew.Topology{ControlPlanes: 1, Workers: 1, SimulatedNodes: true}, From: oldRelease, To: []skew.Version{target},
	})
	if err != nil {
		t.Fatal(err)
	}
	return walk.Stages[:1+slices.IndexFunc(walk.Stages, func(s skew.Stage) bool { return s.Step.ID() == until })]
}

func (w *world) walk(t *testing.T, e experiment) (walked, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !e.patch.IsZero() {
		e.until.Version = e.patch
	}
	if !e.patch.IsZero() && slices.Contains(w.patches, -e.patch.Patch) {
		return walked{}, trial.ErrUnavailable
	}
	stages := stagesTo(t, e.until.Version, e.until.ID())
	if e.holdFrom > 0 {
		stages = hold(stages, e.holdFrom)
	}
	r := &report.Report{Verdict: report.Pass, Finished: true, Planned: make([]string, len(stages))}
	got := walked{report: r, dir: fmt.Sprint("walks/", e.number), before: map[string]gates{}, after: map[string]gates{}}
	c := cluster{setBack: map[string]bool{}}
	check := func() report.Status {
		if w.fails(c) {
			return report.Failed
		}
		return report.Passed
	}
	for _, stage := range stages {
		c.stage, c.state = stage.Step.ID(), stage.State
		c.take(e.flags, stage.Step)
		result := report.Result{Suite: report.SuiteChecks, Name: "check", Status: check()}
		if w.refuses != nil && w.refuses(c.setBack) != "" {
			result = report.Result{Suite: report.SuiteWalk, Name: "the step finishes", Status: report.Failed, Message: w.refuses(c.setBack)}
		}
		r.Stages = append(r.Stages, report.Stage{ID: c.stage, Step: string(stage.Step.Kind), Results: []report.Result{result}})
		if result.Suite == report.SuiteWalk {
			return got, nil
		}
		got.before[c.stage], got.after[c.stage] = gates{"Same": {true, "beta"}}, gates{"Same": {true, "beta"}}
		for n := range w.gates {
			got.after[c.stage][gateNumber(n)] = gate{!c.setBack[gateNumber(n)], "beta"}
		}
	}
	for !w.once && len(got.repeats) < maxRepeats {
		got.repeats = append(got.repeats, check())
	}
	return got, nil
}

func (c *cluster) take(flags []flag, step skew.Step) {
	for _, f := range flags {
		if string(f.component) != string(step.Kind) {
			continue
		}
		c.emulating = c.emulating || f.text == "--emulated-version=1.33"
		for pair := range strings.SplitSeq(strings.TrimPrefix(f.text, "--feature-gates="), ",") {
			name, off := strings.CutSuffix(pair, "=false")
			c.setBack[name] = off
		}
	}
}

func gateNumber(n int) string { return fmt.Sprint("Gate", n) }

// needing is a world whose new API server fails unless all the gates are set back.
func needing(total int, needed ...string) *world {
	return &world{failsAt: "1.34.0/kube-apiserver", gates: total, fails: func(c cluster) bool {
		return c.isNew(skew.APIServer) && !c.emulating && slices.ContainsFunc(needed, func(name string) bool { return !c.setBack[name] })
	}}
}

func named(e *report.Explanation) string {
	return strings.Join(slices.Sorted(maps.Keys(e.FeatureGates)), " ")
}

func mustSay(t *testing.T, e *report.Explanation, finding report.Conclusion, phrases ...string) {
	t.Helper()
	if e.Finding != finding {
		t.Errorf("the finding is %s, want %s:\n%s\n%q", e.Finding, finding, e.Text(), e.Tried)
	}
	for _, phrase := range phrases {
		if !strings.Contains(e.Text(), phrase) {
			t.Errorf("no %q in:\n%s", phrase, e.Text())
		}
	}
}
