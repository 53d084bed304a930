package bisect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

func patch(n int) skew.Version { return skew.Version{Minor: 30, Patch: n} }

// runOf makes the run that a letter stands for. In each, an unrelated check
// fails first, and the followed one passes at the baseline.
func runOf(letter byte) (*report.Report, error) {
	result := func(name string, status report.Status) report.Result {
		return report.Result{Suite: "gc", Name: name, Status: status, Message: "::error::why"}
	}
	r := &report.Report{Verdict: report.Fail, Finished: true, Planned: []string{"baseline", "x/kube-scheduler"}, Stages: []report.Stage{
		{ID: "baseline", Step: "baseline", Results: []report.Result{result("unrelated", report.Failed), result("followed", report.Passed)}},
		{ID: "x/kube-scheduler", Step: "kube-scheduler", Results: []report.Result{result("followed", report.Passed)}},
	}}
	last := &r.Stages[1]
	switch letter {
	case 'b':
		last.Results[0].Status = report.Failed
	case 's':
		last.Results[0].Status = report.Skipped
	case 'w':
		last.Results[0].Status = report.Waived
	case 'k':
		last.Results[0].Status = report.Flaked
	case 'a': // absent
		last.Results = nil
	case 'c': // cut short
		r.Stages = r.Stages[:1]
	case 'e':
		r.Verdict = report.Error
	case 'i':
		r.Verdict = report.Interrupted
	case 'P': // Everything passes.
		r.Verdict, r.Stages[0].Results = report.Pass, nil
	case 'W': // The step does not finish.
		last.Results = []report.Result{{Suite: report.SuiteWalk, Name: "finishes", Status: report.Failed}}
		r.Stages[0].Results = nil
	case 'u':
		return nil, fmt.Errorf("no binaries: %w", trial.ErrUnavailable)
	case '!':
		return nil, errors.New("the disk is full")
	}
	return r, nil
}

// searchIn has one letter for each patch release; g is good.
func searchIn(t *testing.T, releases string, good, bad int) (Outcome, error) {
	t.Helper()
	request := Request{Good: patch(good), Bad: patch(bad), Run: func(_ context.Context, v skew.Version) (*report.Report, error) {
		return runOf(releases[v.Patch])
	}}
	for n := range releases {
		request.Candidates = append(request.Candidates, patch(len(releases)-1-n), patch(n))
	}
	return Search(t.Context(), request)
}

func TestEveryBoundaryIsFoundInFewRuns(t *testing.T) {
	for n := 1; n < 33; n++ {
		broken, err := searchIn(t, strings.Repeat("g", n)+strings.Repeat("b", 33-n), 0, 32)
		if err != nil || broken.Good != patch(n-1) || broken.Bad != patch(n) || len(broken.Trials) > 7 || broken.Name != "followed" {
			t.Errorf("broken at %d: %+v, %v", n, broken, err)
		}
		fixed, err := searchIn(t, strings.Repeat("b", n)+strings.Repeat("g", 33-n), 32, 0)
		if err != nil || fixed.Bad != patch(n-1) || fixed.Good != patch(n) || len(fixed.Trials) > 7 {
			t.Errorf("fixed at %d: %+v, %v", n, fixed, err)
		}
	}
}

func TestARunThatShowsNothingIsNeverGood(t *testing.T) {
	for _, letter := range "swkaceu" {
		got, err := searchIn(t, strings.ReplaceAll("g?g??b?b", "?", string(letter)), 0, 7)
		if err != nil || got.Good != patch(2) || got.Bad != patch(5) || fmt.Sprint(got.Untested) != "[1.30.3 1.30.4]" {
			t.Errorf("%c: %+v, %v", letter, got, err)
		}
	}
}

func TestAStepThatCannotFinishCanBeFollowed(t *testing.T) {
	got, err := searchIn(t, "PPcWW", 0, 4)
	if err != nil || got.Good != patch(1) || got.Bad != patch(3) || got.Step != "kube-scheduler" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	for releases, want := range map[string]error{
		"ggP": ErrEnds, "ggg": ErrEnds, "bbb": ErrEnds, "sgb": ErrEnds, "egb": ErrEnds, "gge": ErrEnds,
		"ugb": trial.ErrUnavailable, "gib": context.Canceled,
	} {
		if _, err := searchIn(t, releases, 0, 2); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", releases, err, want)
		}
	}
	if _, err := searchIn(t, "g!b", 0, 2); err == nil || !strings.Contains(err.Error(), "1.30.1: the disk is full") {
		t.Errorf("a broken machine gave %v", err)
	}
	if _, err := searchIn(t, "b", 0, 0); !errors.Is(err, ErrEnds) {
		t.Errorf("equal ends gave %v", err)
	}
}

func TestOutput(t *testing.T) {
	for _, c := range []struct {
		releases  string
		good, bad int
		want      string
	}{
		{"ggb", 0, 2, "The first bad release is 1.30.2. The last good one is 1.30.1."},
		{"bgg", 2, 0, "The first fixed release is 1.30.1. The last bad one is 1.30.0."},
		{"gub", 0, 2, "after 1.30.0 and no later than 1.30.2. These could not be judged: 1.30.1."},
		{"ggb", 0, 2, "after the kube-scheduler step"},
		{"ggb", 0, 2, "  : :error::why"},
		{"ggb", 0, 2, `{"good":"1.30.1","bad":"1.30.2",`},
	} {
		outcome, err := searchIn(t, c.releases, c.good, c.bad)
		var out strings.Builder
		outcome.Print(&out)
		if err := errors.Join(err, json.NewEncoder(&out).Encode(outcome)); err != nil || !strings.Contains(out.String(), c.want) {
			t.Errorf("error %v; no %q in:\n%s", err, c.want, out.String())
		}
	}
}
