package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

// route is one way to the failure. Its last stage is the one that fails.
type route struct {
	title  string
	stages []skew.Stage
	// walk takes the route, changed as the experiment asks. It leaves the finding to its caller.
	walk func(context.Context, experiment) (walked, error)
}

func (r route) last() skew.Step { return r.stages[len(r.stages)-1].Step }

// experiment is how one walk differs from the route.
type experiment struct {
	title string
	flags []flag
	// holdFrom, unless 0, is the first stage whose step restarts its components and changes no version.
	holdFrom int
	// patch, if set, is the target in place of the last step's release.
	patch skew.Version

	// number counts the walks from 1, and until is the last step to take.
	number int
	until  skew.Step
}

// flag is for one component while it runs one release or minor.
type flag struct {
	component skew.Component
	at        skew.Version
	text      string
}

// walked is what one walk showed.
type walked struct {
	trial.Finding
	report *report.Report
	dir    string
	// repeats has the result's status each time that it was checked again at the last stage.
	repeats []report.Status
	// before and after have, for a step's ID, the gates of the instance that it changes.
	before, after map[string]gates
}

// try walks the route that has shown the failure, whose baseline therefore passes.
func (s *search) try(ctx context.Context, e experiment) (walked, error) {
	got, err := s.walk(ctx, e)
	switch {
	case err != nil:
		return got, err
	case got.Judgement == trial.Bad && got.Failure.Step == string(skew.StepBaseline):
		return got, errAtBaseline
	case !s.agrees(got):
		return got, errInconsistent
	}
	return got, nil
}

var errInconsistent = flaky("it both passed and failed on one cluster, with nothing changed in between")

// agrees reports whether checking again ended as it did in the other walks with that judgement.
func (s *search) agrees(w walked) bool {
	if len(w.repeats) == 0 || w.Judgement == trial.Skipped {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := w.repeats[len(w.repeats)-1]
	s.lastRepeats[w.Judgement] = cmp.Or(s.lastRepeats[w.Judgement], last)
	return s.lastRepeats[w.Judgement] == last
}

func (s *search) walk(ctx context.Context, e experiment) (walked, error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return walked{}, context.Cause(ctx)
	}
	s.mu.Lock()
	s.tried = append(s.tried, e.title+": not finished")
	e.number, e.until = len(s.tried), s.route.last()
	afterPass := s.passed
	s.mu.Unlock()

	s.say(fmt.Sprintf("walk %d: %s", e.number, e.title))
	got, err := s.route.walk(ctx, e)
	switch {
	case errors.Is(err, trial.ErrUnavailable):
		got.Finding = trial.Skip(trial.ErrUnavailable.Error())
	case err != nil:
		return got, err
	default:
		followed := s.followed
		followed.Step = string(e.until.Kind)
		got.Finding = trial.Judge(got.report, followed)
	}
	s.say(fmt.Sprintf("walk %d %s", e.number, got.outcome()))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.tried[e.number-1] = e.title + ": " + got.outcome()
	s.passed = s.passed || got.Judgement == trial.Good
	s.failedAgain = s.failedAgain || afterPass && got.Judgement == trial.Bad
	if got.alternates(s.followed) {
		return got, errInconsistent
	}
	return got, nil
}

func (w walked) outcome() string {
	switch {
	case w.Judgement == trial.Good:
		return "passes"
	case w.Judgement == trial.Bad:
		return "fails at " + w.Failure.Stage
	case w.report != nil && refusalIn(w.report) != "":
		return "shows nothing: a step did not finish"
	}
	return "shows nothing: " + w.Reason
}

// alternates reports whether the result went back and forth. One turn proves nothing:
// a check may compare with its own last run, or fail on what that left behind.
func (w walked) alternates(followed report.Failure) bool {
	if len(w.repeats) == 0 {
		return false
	}
	first := resultAmong(w.report.Stages[len(w.report.Stages)-1].Results, followed)
	statuses := append([]report.Status{first.Status}, w.repeats...)
	return slices.Contains(statuses, report.Flaked) || len(slices.Compact(statuses)) > 2
}

func resultAmong(results []report.Result, followed report.Failure) report.Result {
	for _, result := range results {
		if result.Suite == followed.Suite && result.Name == followed.Name {
			return result
		}
	}
	return report.Result{}
}

// refusalIn returns the message of the failure that ended a walk, if one did.
func refusalIn(r *report.Report) string {
	for _, failure := range trial.FirstFailures(r) {
		if failure.Suite == report.SuiteWalk {
			return failure.Message
		}
	}
	return ""
}
