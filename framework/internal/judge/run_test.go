package judge

import (
	"errors"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/report"
)

func TestOnlyAWholeWalkThatCheckedSomethingPasses(t *testing.T) {
	passed, skipped := report.Result{Status: report.Passed}, report.Result{Status: report.Skipped}
	for name, c := range map[string]struct {
		results                 []report.Result
		planned                 int
		interrupted, failOnSkip bool
		cause                   error
		verdict                 report.Verdict
		code                    int
	}{
		"a pass":          {results: []report.Result{passed, skipped}, verdict: report.Pass},
		"a waived result": {results: []report.Result{{Status: report.Waived}}, verdict: report.Pass},
		"a failure":       {results: []report.Result{passed, {Status: report.Failed}}, cause: errors.New("later"), verdict: report.Fail, code: 1},
		"a banned skip":   {results: []report.Result{passed, skipped}, failOnSkip: true, verdict: report.Fail, code: 1},
		"only probes ran": {results: []report.Result{skipped, {Suite: report.SuiteProbes, Status: report.Passed}}, verdict: report.Error, code: 2},
		"an error":        {results: []report.Result{passed}, cause: errors.New("no samples"), verdict: report.Error, code: 3},
		"a stage short":   {results: []report.Result{passed}, planned: 2, verdict: report.Error, code: 3},
		"an interruption": {results: []report.Result{passed}, interrupted: true, verdict: report.Interrupted, code: 130},
	} {
		r := &report.Report{Planned: make([]string, max(c.planned, 1)), Stages: []report.Stage{{Results: c.results}}}
		if code := Run(r, c.interrupted, c.cause, c.failOnSkip); code != c.code || r.Verdict != c.verdict {
			t.Errorf("%s: %s and %d, want %s and %d", name, r.Verdict, code, c.verdict, c.code)
		}
	}
}
