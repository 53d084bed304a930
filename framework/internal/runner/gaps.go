package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
)

// fillGaps finds the step of whatever failed or changed after a stage that had not asked for it. It walks those
// stages again and asks everything. Whatever becomes of that walk, the failure stands.
func (s *session) fillGaps(ctx context.Context) {
	r := s.reporter.Report
	until := r.LastGap()
	if until == "" || s.OneWalk {
		return
	}
	doubt := func(why string) {
		s.reporter.Warn(fmt.Sprintf("what failed or changed after %s was not asked there, so it may have begun earlier: %s", until, why))
	}
	if s.Keep {
		doubt("--exhaustive finds the step")
		return
	}
	s.Progress.Sayf("an answer differs from the one that was carried over: walking again up to %s, with --exhaustive", until)
	exhaustive := s.Plan
	exhaustive.Exhaustive, exhaustive.FailFast = true, false
	p, err := s.Variant(ctx, exhaustive, until)
	var again Outcome
	if err == nil {
		p.Out, p.Progress, p.Final = filepath.Join(s.reporter.Dir, exhaustiveDir), progress.Discard(), true
		again, err = Run(ctx, p)
	}
	switch {
	case err != nil:
		doubt("a second walk did not start: " + err.Error())
		return
	case again.Cause != nil || len(again.Report.Stages) < len(again.Report.Planned):
		doubt("a second walk, in " + exhaustiveDir + ", ended early")
	}
	r.FillGaps(again.Report)
	for n, stage := range r.Stages {
		if slices.ContainsFunc(stage.Results, func(result report.Result) bool { return result.Status == report.Failed }) {
			r.Stages[n].Reproduce = s.reproduce(stage.ID)
		}
	}
}
