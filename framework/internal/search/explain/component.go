package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

// move is the steps in a row that take one component from one release to another.
type move struct {
	skew.Change
	// first and last are the steps, and stage is the first's place in the route.
	first, last skew.Step
	stage       int
}

// moves lists the moves of the hop in which the route ends.
func (r route) moves() []move {
	var moves []move
	for n, stage := range r.stages {
		step := stage.Step
		switch {
		case step.Version != r.last().Version || step.Rollback != r.last().Rollback:
			moves = nil
		case len(step.Changes) == 0:
		case len(moves) > 0 && moves[len(moves)-1].last.Kind == step.Kind && moves[len(moves)-1].Component == step.Changes[0].Component:
			moves[len(moves)-1].last = step
		default:
			moves = append(moves, move{step.Changes[0], step, step, n})
		}
	}
	return moves
}

// at selects the instances that have made the move, and no others.
func (m move) at() skew.Version {
	switch {
	case !m.last.Emulates.IsZero():
		return m.last.Emulates
	case m.From.Minor != m.To.Minor || m.last.Kind == skew.StepEmulatedVersion:
		return m.To.Series()
	}
	return m.To
}

// findCause holds back more and more of the hop, from its end, until the walk
// passes. Each state on the way is one that the route has already been in.
func (s *search) findCause(ctx context.Context, found *answer) (err error) {
	moves := s.route.moves()
	if slices.ContainsFunc(moves, func(m move) bool { return m.last.Kind == skew.StepControlPlane }) {
		s.lacks("kubeadm moves a whole control plane, and the failure does not show without it, so no one component could be tried.")
		return nil
	}
	for _, m := range slices.Backward(moves) {
		// The gates of the failing step's own component come first, since they would prove it the cause too.
		own := m.last.ID() == s.route.last().ID()
		if own {
			found.gates, err = s.findGates(ctx, m)
			if err != nil || len(found.gates.values) > 0 {
				found.failingMove = &m
				return err
			}
		}
		held, err := s.try(ctx, experiment{title: fmt.Sprintf("with no version changed from %s on", m.first.ID()), holdFrom: m.stage})
		if err != nil || held.Judgement == trial.Skipped {
			return err
		}
		if held.Judgement == trial.Bad {
			continue
		}
		if found.failingMove = &m; !own {
			found.gates, err = s.findGates(ctx, m)
		}
		return err
	}
	found.notTheRelease = true
	return nil
}

// hold makes the steps from a stage on restart their components as they are.
func hold(stages []skew.Stage, from int) []skew.Stage {
	held := slices.Clone(stages)
	state := stages[from-1].State
	emulates := map[skew.Component]skew.Version{}
	for n, stage := range stages {
		for _, change := range stage.Step.Changes {
			if n < from {
				emulates[change.Component] = stage.Step.Emulates
			}
			held[n].Step.Emulates = emulates[change.Component]
		}
	}
	for n := from; n < len(held); n++ {
		held[n].State = state
		held[n].Step.Changes = slices.Clone(held[n].Step.Changes)
		for k, change := range held[n].Step.Changes {
			running := state.Of(change.Component).On(change.Node).Oldest()
			held[n].Step.Changes[k].From, held[n].Step.Changes[k].To = running, running
		}
	}
	return held
}
