package skew

import (
	"errors"
	"fmt"
	"slices"
)

// FirstEmulatingMinor is the first whose control plane can emulate the minor before it (KEP-4330).
const FirstEmulatingMinor = 32

// checkEmulation says why a route cannot take the emulated strategy, if it asks for that.
func (r Route) checkEmulation(hops []Version) error {
	if r.Strategy != Emulated {
		return nil
	}
	if slices.ContainsFunc(r.Pins, func(p Pin) bool { return p.Component != Kubelet && p.Component != Proxy }) {
		return errors.New("the emulated strategy needs a control plane of one release: only kubelets and kube-proxy can be pinned under it")
	}
	from, emulates := r.From, false
	for _, target := range hops {
		switch {
		case target.Compare(from) < 0:
			return errors.New("the emulated strategy does not downgrade: use --rollback to take the binaries back, or --strategy in-place")
		case emulates && r.Rollback:
			return fmt.Errorf("a control plane cannot go back once its emulated version is raised, which going on to %s needs: "+
				"with --strategy emulated and --rollback, end the route at %s", target, from)
		case target.Minor > from.Minor && target.Minor < FirstEmulatingMinor:
			return fmt.Errorf("the release %s cannot emulate %s: --emulated-version takes an older minor only from 1.%d on. "+
				"Start at 1.%d or later, or use --strategy in-place", target, from.Series(), FirstEmulatingMinor, FirstEmulatingMinor-1)
		}
		from, emulates = target, emulates || target.Minor > from.Minor
	}
	switch {
	case !emulates:
		return errors.New("the emulated strategy needs a target in a later minor, since a patch has no older version to emulate")
	case r.Rollback && len(r.After) > 0:
		return fmt.Errorf("%s is to be upgraded after Kubernetes, which an emulated walk with --rollback never finishes", r.After[0])
	}
	return nil
}

// emulateFrom has the steps from a stage on emulate a minor and, unless the walk
// is to go back, repeats them in the same order to raise it. So no component
// runs or emulates a newer minor than an API server does.
func (p *planner) emulateFrom(first int, minor Version) {
	for n, end := first, len(p.stages); n < end; n++ {
		p.stages[n].Step.Emulates = minor
		if p.Rollback {
			continue
		}
		binary := p.stages[n].Step
		raise := Step{Kind: StepEmulatedVersion, Version: binary.Version, Node: binary.Node}
		for _, c := range binary.Changes {
			raise.Changes = append(raise.Changes, Change{c.Component, c.Node, c.To, c.To})
		}
		p.add(raise)
	}
}
