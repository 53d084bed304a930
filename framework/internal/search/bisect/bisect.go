// Package bisect finds the two neighbouring releases between which one result changes.
package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

// ErrEnds is wrapped when no result both fails at the bad end and passes at the good one.
var ErrEnds = errors.New("the ends are not as given")

// Request describes a search. Good may be newer than Bad, to find a fix.
type Request struct {
	Good, Bad skew.Version
	// Candidates may be in any order. Those not between the ends are ignored.
	Candidates []skew.Version
	// Run tries one release. An error other than trial.ErrUnavailable ends the search.
	Run func(context.Context, skew.Version) (*report.Report, error)
	// Say, if set, is told of progress.
	Say func(string)
}

type search struct {
	Request
	Outcome Outcome
	left    trial.Range[skew.Version]
	// followed is the result, as it failed at the bad end.
	followed report.Failure
}

// Search confirms both ends and then halves the range between them.
func Search(ctx context.Context, request Request) (Outcome, error) {
	if request.Good.Compare(request.Bad) == 0 {
		return Outcome{}, fmt.Errorf("%w: good (%s) and bad (%s) must be different releases", ErrEnds, request.Good, request.Bad)
	}
	s := &search{Request: request, Outcome: Outcome{Good: request.Good, Bad: request.Bad, Untested: []skew.Version{}}}
	if s.Say == nil {
		s.Say = func(string) {}
	}
	if err := s.confirmEnds(ctx); err != nil {
		return Outcome{}, err
	}
	s.left = trial.Range[skew.Version]{Good: s.Good, Bad: s.Bad, Open: s.between(s.Candidates)}
	if err := s.left.Halve(func(v skew.Version) (trial.Judgement, error) { return s.try(ctx, v) }); err != nil {
		return Outcome{}, err
	}
	s.Outcome.Good, s.Outcome.Bad = s.left.Good, s.left.Bad
	s.Outcome.Untested = append(s.Outcome.Untested, s.between(s.Candidates)...)
	slices.SortFunc(s.Outcome.Untested, skew.Version.Compare)
	return s.Outcome, nil
}

// between returns the versions inside the present range, from good to bad.
func (s *search) between(versions []skew.Version) []skew.Version {
	good, bad := s.Outcome.Good, s.Outcome.Bad
	inside := slices.DeleteFunc(slices.Clone(versions), func(v skew.Version) bool { return good.Compare(v)*v.Compare(bad) <= 0 })
	slices.SortFunc(inside, func(a, b skew.Version) int { return a.Compare(b) * bad.Compare(good) })
	return slices.Compact(inside)
}

func (s *search) run(ctx context.Context, v skew.Version) (*report.Report, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r, err := s.Run(ctx, v)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("trying %s: %w", v, err)
	case r.Outcome() == report.Interrupted:
		return nil, fmt.Errorf("trying %s: %w", v, context.Canceled)
	}
	return r, nil
}

// confirmEnds chooses what to follow: the first failure at the bad end that
// passes at the good one.
func (s *search) confirmEnds(ctx context.Context) error {
	s.Say(fmt.Sprintf("confirming that %s is bad", s.Bad))
	bad, err := s.run(ctx, s.Bad)
	if err != nil {
		return err
	}
	failures := trial.FirstFailures(bad)
	switch {
	case bad.Outcome() == report.Error:
		return fmt.Errorf("%w: at %s, given as bad, %s", ErrEnds, s.Bad, trial.EndedInError(bad))
	case len(failures) == 0:
		return fmt.Errorf("%w: nothing fails at %s, given as bad (%d passed, %d skipped)", ErrEnds, s.Bad, bad.Count(report.Passed), bad.Count(report.Skipped))
	}
	s.Say(fmt.Sprintf("confirming that %s is good", s.Good))
	good, err := s.run(ctx, s.Good)
	if err != nil {
		return err
	}
	for _, failure := range failures {
		if trial.Judge(good, failure).Judgement == trial.Good {
			s.followed, s.Outcome.Failure = failure, failure
			s.Outcome.Trials = []Trial{{Version: s.Bad, Judgement: trial.Bad}, {Version: s.Good, Judgement: trial.Good}}
			s.Say(fmt.Sprintf("following %q", failure.Name))
			return nil
		}
	}
	return fmt.Errorf("%w: %q fails at %s, but at %s, given as good, %s", ErrEnds, failures[0].Name, s.Bad, s.Good, trial.Judge(good, failures[0]).Reason)
}

func (s *search) try(ctx context.Context, v skew.Version) (trial.Judgement, error) {
	s.Say(fmt.Sprintf("trying %s (%d left between %s and %s)", v, len(s.left.Open), s.left.Good, s.left.Bad))
	var found trial.Finding
	switch r, err := s.run(ctx, v); {
	case errors.Is(err, trial.ErrUnavailable):
		found = trial.Skip(trial.ErrUnavailable.Error())
	case err != nil:
		return "", err
	default:
		found = trial.Judge(r, s.followed)
	}
	tried := Trial{Version: v, Judgement: found.Judgement}
	switch found.Judgement {
	case trial.Bad:
		s.Outcome.Failure = found.Failure
	case trial.Skipped:
		tried.Reason = found.Reason
	}
	s.Outcome.Trials = append(s.Outcome.Trials, tried)
	s.Say(tried.String())
	return found.Judgement, nil
}
