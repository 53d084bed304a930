// Package trial is what the searches share: one walk, what it says of the result
// that is followed, and halving a range by such walks.
package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/internal/release"
)

// ErrUnavailable is wrapped for a release that is not available.
var ErrUnavailable = errors.New("the release is not available")

// Run walks a plan. Any error but ErrUnavailable should end the search.
func Run(ctx context.Context, p *input.Prepared, inspectors ...runner.Inspector) (*report.Report, error) {
	p.Plan.AllowUnchecked, p.OneWalk = true, true // A trial follows one result.
	outcome, err := runner.Run(ctx, p, inspectors...)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.As(outcome.Cause, new(*release.UnavailableError)):
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, outcome.Cause)
	}
	return outcome.Report, err
}

// Range holds the candidates between a good end and a bad one, in that order.
type Range[T any] struct {
	Good, Bad T
	Open      []T
}

// Halve moves the ends together until no candidate is open. One that try skips is dropped.
func (r *Range[T]) Halve(try func(T) (Judgement, error)) error {
	for len(r.Open) > 0 {
		middle := len(r.Open) / 2
		judgement, err := try(r.Open[middle])
		switch {
		case err != nil:
			return err
		case judgement == Good:
			r.Good, r.Open = r.Open[middle], r.Open[middle+1:]
		case judgement == Bad:
			r.Bad, r.Open = r.Open[middle], r.Open[:middle]
		default:
			r.Open = slices.Concat(r.Open[:middle], r.Open[middle+1:])
		}
	}
	return nil
}
