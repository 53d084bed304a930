package plan

import (
	"maps"
	"slices"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// AddFlag gives a component a flag at one release or minor or, if at is zero, at
// all. Copies of the plan stay as they are.
func (p *Plan) AddFlag(component skew.Component, at skew.Version, flag string) {
	own := p.Components[component]
	if at.IsZero() {
		own.Flags = append(slices.Clip(own.Flags), flag)
	} else {
		flagsAt := map[skew.Version][]string{}
		maps.Copy(flagsAt, own.FlagsAt)
		flagsAt[at] = append(slices.Clip(flagsAt[at]), flag)
		own.FlagsAt = flagsAt
	}
	components := map[skew.Component]clusters.ComponentTuning{}
	maps.Copy(components, p.Components)
	components[component] = own
	p.Components = components
}
