package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// emulationAnswer is empty unless the new control plane was made to emulate the old minor.
type emulationAnswer struct {
	trial.Judgement
	minor skew.Version
	flags []flag
}

func (e emulationAnswer) components() string {
	var names []string
	for _, f := range e.flags {
		names = append(names, string(f.component))
	}
	return textutil.Sentence(names, len(names))
}

// tryEmulation has all that the hop has moved emulate, since none may be newer than its API server.
func (s *search) tryEmulation(ctx context.Context, found *answer) error {
	moves := s.route.moves()
	if len(moves) == 0 || moves[0].To.Minor != moves[0].From.Minor+1 {
		return nil
	}
	e := emulationAnswer{minor: moves[0].From.Series()}
	if moves[0].To.Minor < skew.FirstEmulatingMinor {
		return nil
	}
	if !moves[len(moves)-1].last.Emulates.IsZero() { // The route itself emulates, and fails.
		e.Judgement = trial.Bad
		found.emulation = e
		return nil
	}
	for _, m := range moves {
		if m.Component == skew.Kubelet || m.Component == skew.Proxy || m.last.Kind == skew.StepControlPlane {
			return nil // Nodes emulate nothing, and may not be newer than what is emulated.
		}
		emulate := flag{m.Component, m.To.Series(), "--emulated-version=" + e.minor.String()}
		if !slices.Contains(e.flags, emulate) {
			e.flags = append(e.flags, emulate)
		}
	}
	got, err := s.try(ctx, experiment{title: fmt.Sprintf("with %s emulating %s", e.components(), e.minor), flags: e.flags})
	e.Judgement = got.Judgement
	found.emulation = e
	return err
}

// patchAnswer is empty unless later patches were looked for.
type patchAnswer struct {
	// lastBad is the newest release that was seen to fail before firstGood, which may be zero.
	lastBad, firstGood skew.Version
	// untested lists the releases between the two, or after lastBad, that showed nothing.
	untested []string
	// dir holds the walk to firstGood.
	dir string
}

// findPatch tries the newest patch first, since most failures are in all of them.
func (s *search) findPatch(ctx context.Context, found *answer) error {
	target, moves := s.route.last().Version, s.route.moves()
	if len(moves) == 0 || s.route.last().Rollback || moves[0].From.Compare(moves[0].To) > 0 {
		return nil
	}
	offered, err := s.patches(ctx, target.Series())
	if err != nil {
		s.lacks("Later patches were not tried: no source lists the releases of %s.", target.Series())
		return context.Cause(ctx)
	}
	later := slices.DeleteFunc(slices.Clone(offered), func(v skew.Version) bool { return v.Compare(target) <= 0 })
	try := func(v skew.Version) (trial.Judgement, error) {
		got, err := s.try(ctx, experiment{title: fmt.Sprintf("to %s in place of %s", v, target), patch: v})
		if got.Judgement == trial.Good { // Each good one is older than the last.
			found.patch.dir = got.dir
		}
		return got.Judgement, err
	}
	left := trial.Range[skew.Version]{Bad: target, Open: slices.Clone(later)}
	slices.Reverse(left.Open)
	for left.Good.IsZero() && len(left.Open) > 0 {
		newest := left.Open[0]
		left.Open = left.Open[1:]
		judgement, err := try(newest)
		switch {
		case err != nil:
			return err
		case judgement == trial.Good:
			left.Good = newest
		case judgement == trial.Bad:
			left.Bad, left.Open = newest, nil
		}
	}
	if err := left.Halve(try); err != nil {
		return err
	}
	found.patch.lastBad, found.patch.firstGood = left.Bad, left.Good
	for _, v := range later {
		if v.Compare(left.Bad) > 0 && (left.Good.IsZero() || v.Compare(left.Good) < 0) {
			found.patch.untested = append(found.patch.untested, v.String())
		}
	}
	return nil
}
