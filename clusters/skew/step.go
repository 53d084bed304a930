package skew

import (
	"fmt"
	"slices"
	"strings"
)

// StepKind says what a step changes. It is the "step" field of a report.
type StepKind string

// The kinds of step.
const (
	StepBaseline          StepKind = "baseline"
	StepAPIServer                  = StepKind(APIServer)
	StepControllerManager          = StepKind(ControllerManager)
	StepScheduler                  = StepKind(Scheduler)
	StepKubelet                    = StepKind(Kubelet)
	StepProxy                      = StepKind(Proxy)
	// StepDrain is the node step where nodes are simulated.
	StepDrain StepKind = "drain"
	// StepReplaceNode adds workers, drains old ones and deletes them.
	StepReplaceNode StepKind = "replace-node"
	// StepControlPlane is kubeadm's upgrade of one whole control-plane node.
	StepControlPlane StepKind = "control-plane"
	StepAddons       StepKind = "addons"
	// StepEmulatedVersion restarts a component, whose binary stays, without emulating the old minor.
	StepEmulatedVersion StepKind = "emulated-version"
	// StepExternal is a change that something other than skewwalk made.
	StepExternal StepKind = "external"
)

// Change moves one instance to another version.
type Change struct {
	Component Component
	Node      string
	From, To  Version
}

// Step is one change to the cluster.
type Step struct {
	Kind StepKind
	// Version is the release that the step belongs to.
	Version Version
	// Node is set on a step that is taken node by node.
	Node string
	// Entry names the user's install entry that an addons step upgrades. It is
	// empty on the step that upgrades the built-in add-ons.
	Entry string
	// Drain says that Node is drained first.
	Drain    bool
	Rollback bool
	Changes  []Change
	// Emulates is the older minor that the changed instances emulate after the step, if any.
	Emulates Version
	// Replaces is set on a replace-node step, whose Node is the first that goes.
	Replaces []Replacement
	// Later names the old workers that later steps of the same hop replace.
	Later []string
}

// Replacement is an old worker and the one that takes its place.
type Replacement struct {
	Old, New string
	// Like is the worker of the baseline whose pool both belong to.
	Like string
}

// ID names the stage that follows the step, such as "1.34.3/kubelet/worker-1".
func (s Step) ID() string {
	if s.Kind == StepBaseline {
		return string(StepBaseline)
	}
	var parts []string
	if s.Rollback {
		parts = append(parts, "rollback")
	}
	parts = append(parts, s.Version.String(), string(s.Kind))
	if s.raises() {
		parts = append(parts, string(s.Changes[0].Component))
	}
	if detail := s.Node + s.Entry; detail != "" {
		parts = append(parts, detail)
	}
	return strings.Join(parts, "/")
}

// String describes the step: "kubelet on worker-1 1.33.4 -> 1.34.3".
func (s Step) String() string {
	text := string(s.Kind)
	switch {
	case s.raises():
		instance := Instance{Component: s.Changes[0].Component, Node: s.Node}
		return fmt.Sprintf("emulated version of %s 1.%d -> %s", instance.Name(), s.Version.Minor-1, s.Version.Series())
	case s.Kind == StepDrain:
		text = "drain of " + s.Node
	case s.Kind == StepReplaceNode && len(s.Replaces) > 1:
		text = fmt.Sprintf("replacement of %s and %d more", s.Node, len(s.Replaces)-1)
	case s.Kind == StepReplaceNode:
		text = "replacement of " + s.Node
	case s.Kind == StepAddons && s.Entry != "":
		text = "upgrade of " + s.Entry
	case s.Kind == StepAddons:
		text = "upgrade of the add-ons"
	case s.Node != "":
		text += " on " + s.Node
	}
	if len(s.Changes) > 0 {
		text += fmt.Sprintf(" %s -> %s", s.Changes[0].From, s.Changes[0].To)
	}
	if !s.Emulates.IsZero() {
		text += ", emulating " + s.Emulates.String()
	}
	if s.Rollback {
		text += " (rollback)"
	}
	return text
}

// Touches reports whether the step may change how one of the components acts. A drain touches the kubelets. An add-on
// can touch anything, through admission, and so can a step that someone else took.
func (s Step) Touches(components ...Component) bool {
	if s.Drain && slices.Contains(components, Kubelet) || !s.Drain && len(s.Changes) == 0 {
		return true
	}
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return slices.Contains(components, c.Component) })
}

func (s Step) raises() bool { return s.Kind == StepEmulatedVersion && len(s.Changes) > 0 }

// Stage is the cluster at rest after a step.
type Stage struct {
	Step  Step
	State State
}
