package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
)

// gateAnswer is what setting a component's gates back has shown.
type gateAnswer struct {
	// causes are the gates that matter. values holds them and any that must be switched with them.
	causes []string
	values map[string]bool
	all    gates
	// ruledOut counts the gates with all of which set back it still fails. locked lists those that could not be.
	ruledOut int
	locked   []string
	// searched says that no other gate differs.
	searched bool
}

type gateSearch struct {
	*search
	move  move
	rules gateRules
	// known has the judgement of each flag that has been walked.
	known map[string]trial.Judgement
	// unsure says that some walk showed nothing, and so may have kept a gate in that does not matter.
	unsure bool
}

// findGates looks for the smallest set of a move's gates with which, set back, the walk passes.
func (s *search) findGates(ctx context.Context, m move) (gateAnswer, error) {
	before, after := s.reproduced.before[m.first.ID()], s.reproduced.after[m.last.ID()]
	if len(before) > 0 && len(after) == 0 { // Its step did not finish.
		s.say(fmt.Sprintf("reading the feature gates of %s %s on a plain cluster", m.Component, m.To))
		var err error
		if after, err = s.gatesOf(ctx, m.Component, m.To); err != nil {
			return gateAnswer{}, err
		}
	}
	if len(before) == 0 || len(after) == 0 {
		s.lacks("The feature gates of %s were not tried: it lists them only while it runs, and from 1.26 on.", m.Component)
		return gateAnswer{}, nil
	}
	g := &gateSearch{search: s, move: m, known: map[string]trial.Judgement{}}
	g.rules = gateRules{all: after, locked: map[string]bool{}, along: map[string][]string{}}
	names := differing(before, after)
	failing, judgement := 0, trial.Bad
	for _, count := range rank(names, after, s.failureText) {
		var err error
		if judgement, err = g.judge(ctx, names[:count]); err != nil {
			return gateAnswer{}, err
		}
		if judgement == trial.Good {
			causes, err := g.narrow(ctx, names[:count], failing)
			return gateAnswer{causes: causes, values: g.rules.values(causes), all: after}, err
		}
		failing = count
	}
	if judgement == trial.Skipped {
		s.lacks("The %d feature gates that differ on %s are not ruled out: their walk showed nothing.", len(names), m.Component)
		return gateAnswer{}, nil
	}
	locked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !g.rules.locked[name] })
	return gateAnswer{searched: true, ruledOut: len(names) - len(locked), locked: locked}, nil
}

// narrow takes gates that pass together, whose first few are known not to. The
// last gate of the shortest run that passes is needed. If the gates found so far
// do not pass in a walk of their own, another lies before it.
func (g *gateSearch) narrow(ctx context.Context, names []string, failing int) ([]string, error) {
	var needed []string
	for len(names) > 0 {
		lengths := trial.Range[int]{Good: len(names), Bad: failing}
		for length := len(names) - 1; length > failing; length-- {
			lengths.Open = append(lengths.Open, length)
		}
		err := lengths.Halve(func(length int) (trial.Judgement, error) {
			judgement, err := g.judge(ctx, slices.Concat(needed, names[:length]))
			if judgement == trial.Skipped {
				return trial.Bad, err
			}
			return judgement, err
		})
		if err != nil {
			return nil, err
		}
		needed, names, failing = append(needed, names[lengths.Good-1]), names[:lengths.Good-1], 0
		flag := gateFlag(g.rules.values(needed))
		passedBefore := g.known[flag] == trial.Good
		delete(g.known, flag)
		judgement, err := g.judge(ctx, needed)
		switch {
		case err != nil:
			return nil, err
		case judgement == trial.Good:
			return g.dropIdle(ctx, needed)
		case judgement == trial.Bad && passedBefore:
			return nil, errBothWays
		}
	}
	g.lacks("Some feature gates of %s made it pass, but the walk that was to confirm them showed nothing.", g.move.Component)
	return nil, nil
}

func (g *gateSearch) dropIdle(ctx context.Context, needed []string) ([]string, error) {
	for n := len(needed) - 1; g.unsure && n >= 0; n-- {
		fewer := slices.Concat(needed[:n], needed[n+1:])
		judgement, err := g.judge(ctx, fewer)
		if err != nil {
			return nil, err
		}
		if judgement == trial.Good {
			needed = fewer
		}
	}
	return slices.Sorted(slices.Values(needed)), nil
}

// judge walks with some gates set back, and again for as long as the component says why it refuses them.
func (g *gateSearch) judge(ctx context.Context, names []string) (trial.Judgement, error) {
	for {
		values := g.rules.values(names)
		if len(values) == 0 {
			return trial.Bad, nil
		}
		judgement, walkedBefore := g.known[gateFlag(values)]
		if walkedBefore {
			return judgement, nil
		}
		got, err := g.try(ctx, g.move.withGates(values))
		if err != nil {
			return "", err
		}
		if got.report != nil && g.rules.learn(values, refusalIn(got.report)) {
			continue
		}
		judgement = got.Judgement
		if ignored(values, got.after[g.move.last.ID()]) {
			judgement = trial.Skipped
		}
		g.known[gateFlag(values)], g.unsure = judgement, g.unsure || judgement == trial.Skipped
		return judgement, nil
	}
}

// ignored reports whether a component runs with other values than it was given,
// as kube-proxy does when it has a configuration file.
func ignored(values map[string]bool, running gates) bool {
	return len(running) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(name string) bool {
		return running[name].on != values[name]
	})
}
