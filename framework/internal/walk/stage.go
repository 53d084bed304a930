package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// setUpFinishes is judge.StepFinishes for the baseline.
const setUpFinishes = "everything installs"

// stage is one stage while it is being walked.
type stage struct {
	*Walk
	Planned
	report  report.Stage
	running Running
	// view is nil until the checks have had it.
	view *observe.View
	// ending is the failure after which the walk cannot go on.
	ending *report.Result
}

// run takes the step, runs every check after it, and saves the report so far.
func (s *stage) run(ctx context.Context) error {
	s.Reporter.Enter(s.ID)
	s.report = report.Stage{ID: s.ID, Step: string(s.Step.Kind), Description: s.Step.String(), Start: s.Reporter.elapsed(time.Now())}
	defer s.Progress.Live("")
	var err error
	for _, part := range []func(context.Context) error{s.reach, s.dwell, s.check, s.Driver.Sync} {
		if err == nil && s.ending == nil {
			err = part(ctx)
		}
	}
	s.Progress.Live("judging")
	err = s.conclude(ctx, err)
	s.Driver.LearnSecrets(ctx)
	if s.ending != nil {
		s.report.Results = slices.Insert(s.report.Results, 0, *s.ending)
		s.Progress.Sayf("  FAILED: %s: %s", s.ending.Name, s.ending.Message)
	}
	s.Reporter.Report.AddSubjects(s.Driver.Subjects())
	s.Reporter.addStage(&s.report, s.ending != nil, cmp.Or(s.Step.Version, s.running.State.Of(skew.APIServer).Newest()))
	s.Baseline.EndStage(s.report)
	s.Progress.Say("  " + tally(s.report))
	return cmp.Or(s.Reporter.saveStage(), err)
}

func (s *stage) endWalk(name string, cause error) {
	s.ending = &report.Result{Suite: report.SuiteWalk, Name: name, Status: report.Failed, Message: cause.Error(), Seconds: s.report.StepSeconds}
	known, _ := errors.AsType[refusal.Error](cause)
	death, _ := errors.AsType[Death](cause)
	if c := cmp.Or(known.Cause, death.Cause); c.ID != "" {
		s.ending.Causes = []refusal.Cause{c}
	}
}

// dwell comes before the checks, so that they too see what takes time to go wrong.
func (s *stage) dwell(ctx context.Context) error {
	dwell := s.Reporter.Dwell
	if dwell == 0 {
		return nil
	}
	s.Progress.Live("dwelling for " + dwell.String())
	select {
	case <-time.After(dwell):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// check has every check observe, and compares what they saw with the baseline.
func (s *stage) check(ctx context.Context) (err error) {
	var observed []observe.Observation
	s.Progress.Live("waiting for your objects to come to rest")
	if s.view, err = s.Driver.View(ctx); err == nil {
		s.view.Baseline, s.view.Exhaustive = s.Baseline, s.Reporter.Exhaustive
	}
	for n := 0; n < len(s.Checks) && err == nil; n++ {
		s.Progress.Live(fmt.Sprintf("checking; %d answers so far", len(observed)))
		var more []observe.Observation
		more, err = s.Checks[n].Observe(ctx, s.view)
		observed, err = append(observed, more...), cmp.Or(err, context.Cause(ctx))
	}
	if errors.Is(err, observe.ErrControllerStuck) && ctx.Err() == nil {
		s.endWalk(judge.StepFinishes, err)
		err = nil
	}
	s.report.Results = s.compare(ctx, observed)
	return err
}

func (s *stage) compare(ctx context.Context, observed []observe.Observation) []report.Result {
	outcome := compare.Stage(s.Baseline, s.Stage, observed, s.Reporter.Strict)
	if ctx.Err() == nil {
		s.Baseline.Add(outcome)
		s.Reporter.Report.Changes = append(s.Reporter.Report.Changes, outcome.Changes...)
	}
	for _, warning := range outcome.Warnings {
		s.Reporter.Warn(warning)
	}
	return outcome.Results
}

// conclude adds the judge's results, and looks for a cause behind the failures:
// an interruption, a death, or this machine. It returns the error that stands.
func (s *stage) conclude(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if cause == nil {
		cause = s.Driver.Collect(ctx)
	}
	if cause == nil {
		s.judge(ctx, err == nil && s.ending == nil)
	}
	isFailure := func(r report.Result) bool { return r.Status == report.Failed || r.Unchecked }
	died := errors.As(cause, new(Death))
	if died || s.ending != nil || slices.ContainsFunc(s.report.Results, isFailure) {
		if trouble := s.Driver.CheckMachine(); trouble != nil {
			cause, died = trouble, false
		}
	}
	if cause == nil || died && s.ending != nil && ctx.Err() == nil { // A failed step says more than the death that it brought.
		return err
	}
	// What failed while the cluster or the run was going down says nothing about the upgrade.
	s.report.Results, s.ending = slices.DeleteFunc(s.report.Results, isFailure), nil
	if died && exit.Class(cause) == exit.Failed {
		s.endWalk(judge.ClusterKeepsRunning, cause)
		return nil
	}
	return cause
}

// judge says nothing of objects unless the history is complete.
func (s *stage) judge(ctx context.Context, complete bool) {
	verdict := judge.Stage(s.Reporter.Log.All(), s.ID)
	if s.Reporter.Strict {
		verdict.Results = append(verdict.Results, verdict.NothingDeprecated(s.running.DeprecationsUnseen))
	}
	if !complete {
		verdict.Results = slices.DeleteFunc(verdict.Results, func(r report.Result) bool { return r.Suite == report.SuiteWorkloads })
	} else {
		s.addEvents(ctx, verdict.Results)
	}
	for _, warning := range verdict.Warnings {
		s.Reporter.addWarning(warning)
	}
	s.report.Results = report.Combine(s.report.Results, append(verdict.Results, s.compare(ctx, verdict.Changes)...)...)
}

// addEvents gives each failure the events of its object.
func (s *stage) addEvents(ctx context.Context, results []report.Result) {
	byTitle := map[string]*observe.Reading{}
	for _, r := range s.view.Objects {
		byTitle[r.Title] = r
	}
	for n, result := range results {
		if r := byTitle[result.Subject]; r != nil && result.Status == report.Failed {
			results[n].Evidence = observe.Answer{Evidence: result.Evidence}.With("Events", s.view.API.Events(ctx, r.Namespace, r.Name)).Evidence
		}
	}
}

func tally(stage report.Stage) string {
	counts := map[report.Status]int{}
	for _, result := range stage.Results {
		counts[result.Status]++
	}
	carried := report.CountCarried(stage)
	parts := []string{fmt.Sprintf("%d passed", counts[report.Passed]-carried)}
	if carried > 0 {
		parts = append(parts, fmt.Sprintf("%d carried over", carried))
	}
	for _, status := range []report.Status{report.Failed, report.Skipped, report.Flaked, report.Waived} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return "results: " + strings.Join(parts, ", ")
}
