// Package explain finds by experiment why a run's first failure happens.
package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// search is one failure being explained.
type search struct {
	followed report.Failure
	// failureText decides only what is tried first.
	failureText string
	// routes are the walks that may show the failure, shortest first.
	routes []route
	// patches lists the releases of a minor that the source has.
	patches func(context.Context, skew.Version) ([]skew.Version, error)
	// gatesOf reads a component's gates on a plain cluster of a release, where it does start.
	gatesOf func(context.Context, skew.Component, skew.Version) (gates, error)
	say     func(string)
	// slots has room for as many walks as may run side by side.
	slots chan struct{}

	// These are set once the failure has been reproduced.
	route      route
	reproduced walked

	mu sync.Mutex
	// tried has a line for each walk, in the order in which they began.
	tried []string
	// passed and failedAgain show that a pass was not just the end of the failure.
	passed, failedAgain bool
	// lastRepeats has, for the walks that pass and for those that fail, how checking again ended.
	lastRepeats map[trial.Judgement]report.Status
	// gaps says what could not be tried.
	gaps []string
}

// answer is what the walks have shown.
type answer struct {
	// failingMove is the move without which the walk passes.
	failingMove *move
	// notTheRelease says that it fails even if no version changes.
	notTheRelease bool
	gates         gateAnswer
	emulation     emulationAnswer
	patch         patchAnswer
}

// flaky ends a search: the same walk has given both outcomes.
type flaky string

func (f flaky) Error() string { return string(f) }

func (s *search) explain(ctx context.Context) (*report.Explanation, error) {
	e := newExplanation(s.followed, report.FoundFlaky)
	found, err := s.find(ctx)
	var unsteady flaky
	switch {
	case errors.As(err, &unsteady):
		e.Lines = []string{fmt.Sprintf("Flaky: %s. No cause is named for a failure that does not repeat.", unsteady)}
	case err != nil:
		return nil, err
	default:
		s.describe(e, found)
	}
	e.Walks = len(s.tried)
	e.Tried = append(e.Tried, s.tried...)
	return e, nil
}

func newExplanation(f report.Failure, finding report.Conclusion) *report.Explanation {
	return &report.Explanation{
		Result: f.Name, Suite: f.Suite, Stage: f.Stage, Finding: finding, FeatureGates: map[string]bool{}, Tried: []string{},
	}
}

func (s *search) find(ctx context.Context) (answer, error) {
	var found answer
	if err := s.reproduce(ctx); err != nil {
		return found, err
	}
	questions, asking := errgroup.WithContext(ctx)
	for _, question := range []func(context.Context, *answer) error{s.findCause, s.tryEmulation, s.findPatch} {
		questions.Go(func() error { return question(asking, &found) }) // Each fills in fields of its own.
	}
	if err := questions.Wait(); err != nil {
		return found, err
	}
	return found, s.confirm(ctx, found)
}

// reproduce settles on the shortest route that shows the failure.
func (s *search) reproduce(ctx context.Context) error {
	var last walked
	for _, s.route = range s.routes {
		var err error
		if last, err = s.walk(ctx, experiment{title: s.route.title}); err != nil {
			return err
		}
		at := slices.IndexFunc(s.route.stages, func(stage skew.Stage) bool { return stage.Step.ID() == last.Failure.Stage })
		if last.Judgement == trial.Bad && at > 0 {
			s.route.stages, s.reproduced = s.route.stages[:at+1], last
			s.passed, s.failedAgain, s.lastRepeats = false, false, map[trial.Judgement]report.Status{}
			s.agrees(last)
			return nil
		}
	}
	switch last.Judgement {
	case trial.Good:
		return flaky("it passed when the walk was repeated")
	case trial.Bad:
		return errAtBaseline
	}
	return exit.Infrastructure(fmt.Errorf("the walk could not be repeated: %s. See %s", last.Reason, last.dir))
}

var errAtBaseline = flaky("it failed at the baseline of one walk, and passed at that of another")

// confirm guards the answer against chance. A failure that is seen only once in
// a walk has had fewer chances to show itself flaky, and gets more walks.
func (s *search) confirm(ctx context.Context, found answer) error {
	seenOnce := len(s.reproduced.repeats) == 0 || slices.Contains(s.reproduced.repeats, report.Passed)
	if s.passed && (!s.failedAgain || seenOnce) {
		if err := s.expect(ctx, experiment{title: "unchanged, once more"}, trial.Bad); err != nil {
			return err
		}
	}
	if len(found.gates.values) == 0 || !seenOnce {
		return nil
	}
	return s.expect(ctx, found.failingMove.withGates(found.gates.values), trial.Good)
}

// expect repeats a walk, which must end as it did before.
func (s *search) expect(ctx context.Context, e experiment, want trial.Judgement) error {
	got, err := s.try(ctx, e)
	switch {
	case err != nil || got.Judgement == want:
		return err
	case got.Judgement == trial.Skipped:
		return exit.Infrastructure(fmt.Errorf("the answer could not be confirmed: %s. See %s", got.Reason, got.dir))
	}
	return errBothWays
}

var errBothWays = flaky("the same walk failed once and passed once")

// lacks notes something that could not be tried.
func (s *search) lacks(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaps = append(s.gaps, fmt.Sprintf(format, args...))
}
