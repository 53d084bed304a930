package history

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/outage"
)

// EffectKind says what an effect covers.
type EffectKind string

// The kinds of effect.
const (
	// Stops covers what follows from a Program being away between From and To.
	Stops EffectKind = "stops"
	// Drains covers the removal of Pods, which were evicted from Node.
	Drains EffectKind = "drains"
	// AddsNode covers a daemon pod of the newest revision on Node.
	AddsNode EffectKind = "adds-node"
	// RemovesNode covers the removal of every pod on Node, and of a daemon pod that was meant for it.
	RemovesNode EffectKind = "removes-node"
	// RestartsContainers covers one restart of each container on Node in the stage.
	RestartsContainers EffectKind = "restarts-containers"
	// Upgrades covers what User writes, which is an entry's next release, and what follows from it.
	Upgrades EffectKind = "upgrades"
	// RunsCommand is Upgrades for one of the user's commands, and gives a warning.
	// Without a User it covers all that was seen between From and To.
	RunsCommand EffectKind = "runs-command"
	// ExitsCleanly covers every exit of a Program with status 0, by which it asks for a restart.
	ExitsCleanly EffectKind = "exits-cleanly"
	// ChangesNodes is someone else's upgrade. It covers what the stage's changes of nodes explain.
	ChangesNodes EffectKind = "changes-nodes"
)

// Effect is what a step or an action declares that it disturbs.
type Effect struct {
	Kind  EffectKind `json:"kind"`
	Stage string     `json:"stage"`
	// By names who acts, such as "the step" or "the command ./smoke.sh".
	By   string    `json:"by"`
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`

	Program string `json:"program,omitempty"`
	// Others says that further instances of Program went on working.
	Others bool        `json:"others,omitempty"`
	Node   string      `json:"node,omitempty"`
	Pods   []types.UID `json:"pods,omitempty"`
	User   string      `json:"user,omitempty"`
}

// The actors that are not the user's.
const (
	ByStep  = "the step"
	ByDrain = "a drain"
	// ByRequest is a spec, or the set-up, asking the supervisor for a restart or a drain.
	ByRequest = "a spec"
)

// APIServer is the Program that every client needs.
const APIServer = string(skew.APIServer)

// Overlaps reports whether the effect lasted at any time in an interval.
func (e Effect) Overlaps(from, to time.Time) bool { return !to.Before(e.From) && !from.After(e.To) }

// AllOutages adds to a probe's failures the time that it waited for a stopped program.
// A starting API server refuses nothing: it accepts connections, and holds them until it can answer.
func (s Samples) AllOutages(effects []Effect) []outage.Interval {
	if len(s.Waits) == 0 {
		return s.Outages
	}
	all := slices.Clone(s.Outages)
	for _, e := range effects {
		if e.Kind != Stops || e.Others || !slices.Contains(s.Needs, e.Program) {
			continue
		}
		for _, wait := range s.Waits {
			if e.Overlaps(wait.Start, wait.End) {
				wait.Cause = "no answer while " + e.Program + " was restarted"
				all = append(all, wait)
			}
		}
	}
	return outage.Union(all)
}
