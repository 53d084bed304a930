package skew

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// remedy describes the nearest route that the planner has found legal, or is
// empty if it finds none.
func (r Route) remedy(v *Violation) string {
	var changes []string
	mended := r
	if mended.Pins = r.nearestLegalPins(); !slices.Equal(mended.Pins, r.Pins) {
		changes = append(changes, describePins(mended))
	}
	if !mended.legal() {
		mended.Nodes = NodesLast
		changes = append(changes, "--nodes last, which moves nodes only when the policy demands it and at the end")
	}
	if !mended.legal() {
		return ""
	}
	text := strings.Join(changes, ", and ")

	// Whoever pins something too old probably runs it, and wants to know the way up.
	lower := r
	lower.From, lower.To, lower.Pins, lower.Nodes = v.Instance.Version, []Version{v.Against.Version}, nil, NodesLast
	if v.Stage == string(StepBaseline) && lower.From.Minor >= OldestMinor && lower.From.Minor < v.Against.Version.Minor && lower.legal() {
		text += fmt.Sprintf("; or start lower, with --from %s --to %s --nodes last and no --pin", lower.From, lower.To[0])
	}
	return text
}

func (r Route) legal() bool {
	walk, err := r.plan()
	return err == nil && walk.Unsupported == nil
}

// nearestLegalPins moves the pins that break a rule toward From, a minor at a
// time. That ends, since a cluster all at one minor is legal.
func (r Route) nearestLegalPins() []Pin {
	r.Pins = slices.Clone(r.Pins)
	for {
		start, err := r.Start()
		v := check(start, r.Strategy)
		if err != nil || v == nil {
			return r.Pins
		}
		farther := v.Instance
		if distance(v.Against.Version, r.From) > distance(farther.Version, r.From) {
			farther = v.Against
		}
		for n, pin := range r.Pins {
			if pin.Component == farther.Component && pin.Version == farther.Version && (pin.Node == "" || pin.Node == farther.Node) {
				r.Pins[n].Version = Version{Minor: pin.Version.Minor + cmp.Compare(r.From.Minor, pin.Version.Minor), Patch: AnyPatch}
				if r.Pins[n].Version.Minor == r.From.Minor {
					r.Pins[n].Version = r.From
				}
			}
		}
	}
}

func distance(a, b Version) int { return max(a.Minor-b.Minor, b.Minor-a.Minor) }

func describePins(r Route) string {
	if !slices.ContainsFunc(r.Pins, func(p Pin) bool { return p.Version != r.From }) {
		return "the same with no --pin"
	}
	text := ""
	for _, pin := range r.Pins {
		text += fmt.Sprintf("--pin %s ", pin)
	}
	return text + "in place of the pins given"
}
