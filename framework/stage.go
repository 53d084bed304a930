package framework

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// Stage is where the walk stands while a spec runs.
type Stage struct {
	// ID is "baseline" or such as "1.34.3/kube-apiserver".
	ID string
	// Step led to this stage.
	Step skew.Step
	// Next is the coming step, or nil at the last stage.
	Next *skew.Step
	// Versions were read from the running cluster.
	Versions skew.State
}

// IsBaseline reports whether no step has been taken yet.
func (s Stage) IsBaseline() bool { return s.Step.Kind == skew.StepBaseline }

// Changed reports whether any of the components is new at this stage. All are
// at the baseline, and any may be after a step that someone else took.
func (s Stage) Changed(components ...skew.Component) bool {
	return s.IsBaseline() || s.Step.Kind == skew.StepExternal ||
		slices.ContainsFunc(s.Step.Changes, func(c skew.Change) bool { return slices.Contains(components, c.Component) })
}

// String names the stage and what runs in it.
func (s Stage) String() string {
	var running []string
	for _, component := range skew.Components() {
		var versions []string
		for _, instance := range s.Versions.Of(component) {
			versions = append(versions, instance.Version.String())
		}
		if len(versions) > 0 {
			running = append(running, fmt.Sprintf("%s %s", component, strings.Join(slices.Compact(versions), "/")))
		}
	}
	return fmt.Sprintf("%s (%s)", s.ID, strings.Join(running, ", "))
}
