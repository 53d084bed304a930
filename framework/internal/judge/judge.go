// Package judge turns a history into results: what no declared effect covers is
// a failure. It has no client and no clock.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// The names of its results. An object's begin with its title.
const (
	IsUndisturbed = "is undisturbed"
	TakesUpdate   = "takes a real update"
	// AddonsKeepRunning is about add-ons and exec entries; ClusterKeepsRunning, about Kubernetes' components.
	AddonsKeepRunning   = "add-ons do not crash"
	ClusterKeepsRunning = "the cluster keeps running"
)

// Verdict is what the history says of one stage.
type Verdict struct {
	Results []report.Result
	// Changes break nothing yet. They are for compare, which lists each once.
	Changes []observe.Observation
	// Warnings have no stage yet.
	Warnings []report.Warning
}

// Stage judges the stage with which a history ends, in the light of all that came before it.
func Stage(h history.History, stage string) Verdict {
	j := &judge{effects: indexEffects(h.Effects), objects: map[history.Ref]*object{}, programs: map[string][]string{}}
	j.calls, j.commandWrites = map[callSort]*callRecord{}, map[string]time.Time{}
	j.ownerOf = map[types.UID]*object{}
	j.loopState = newLoopState(h)
	for _, event := range h.Events {
		j.enter(event.Stage)
		j.see(event)
	}
	j.enter(stage)
	j.Results = slices.Concat(j.drainResults(), j.exitResults(), j.objectResults(), j.callResults(), j.probeResults())
	j.findLoops()
	j.Warnings = slices.Concat(j.Warnings, j.serversWarnings(), j.deprecatedCalls)
	return j.Verdict
}

// judge is the state of one pass through the history.
type judge struct {
	effects effects
	objects map[history.Ref]*object
	order   []*object
	// ownerOf also holds the pods that have gone.
	ownerOf map[types.UID]*object
	// programs holds, for each user, the programs that call as it.
	programs map[string][]string
	// clock counts events, to order requests against the objects' times of rest.
	clock           int
	requests        map[history.Target]request
	calls           map[callSort]*callRecord
	deprecatedCalls []report.Warning

	// commandWrites holds, for each namespace, the last write of a command to which an operator may react.
	commandWrites map[string]time.Time
	loopState

	stage string
	stageState
}

// stageState is forgotten when the next stage begins.
type stageState struct {
	Verdict
	nodes   map[string]history.Node
	exits   []history.Event
	blocked []history.Blocked
	updates map[updater]*history.Updates
	samples []history.Samples
	// warned holds the objects that got each of the server's warnings.
	warned map[string][]history.Ref
	// wrote holds the users that have changed something.
	wrote map[string]bool
	// commandWrote is the last of commandWrites in this stage.
	commandWrote time.Time
	// restarted holds the containers that have used the one restart that a new kubelet explains.
	restarted map[container]bool
}

func (j *judge) enter(stage string) {
	if stage == j.stage && j.nodes != nil {
		return
	}
	j.stage = stage
	j.stageState = stageState{nodes: map[string]history.Node{}, wrote: map[string]bool{}, restarted: map[container]bool{}}
	j.warned, j.updates = map[string][]history.Ref{}, map[updater]*history.Updates{}
	for _, o := range j.order {
		o.rolledBefore = !j.effects.declared[declaration{kind: history.Upgrades, stage: stage}] && (o.rolledBefore || len(o.edits) > 0)
		o.findings = findings{}
	}
}

func (j *judge) see(e history.Event) {
	j.clock++
	switch {
	case e.Followed != nil:
		j.follow(*e.Followed)
	case e.Titled != nil:
		j.with(e.Titled.Object, func(o *object) { o.title = e.Titled.Title })
	case e.Dropped != nil:
		delete(j.objects, *e.Dropped)
	case e.Write != nil:
		j.with(e.Write.Object, func(o *object) { j.seeWrite(o, *e.Write, e.At) })
	case e.Pod != nil:
		j.with(e.Pod.Object, func(o *object) { j.seePod(o, *e.Pod, e.At) })
	case e.Request != nil:
		j.seeRequest(*e.Request, e.At)
	case e.Autoscaler != nil:
		j.with(e.Autoscaler.Object, func(o *object) { o.autoscaler = *e.Autoscaler })
	case e.Gap != nil && e.Gap.Object != nil:
		j.with(*e.Gap.Object, func(o *object) { o.cannotTell(e.Gap.Reason) })
	case e.Node != nil:
		j.nodes[e.Node.Name] = *e.Node
	case e.Started != nil && !slices.Contains(j.programs[e.Started.User], e.Started.Program):
		j.programs[e.Started.User] = append(j.programs[e.Started.User], e.Started.Program)
		j.started[e.Started.User] = cmp.Or(j.started[e.Started.User], e.At)
	case e.Exit != nil:
		j.exits = append(j.exits, e)
	case e.Updates != nil:
		j.seeUpdates(*e.Updates)
	case e.Blocked != nil:
		j.blocked = append(j.blocked, *e.Blocked)
	case e.Calls != nil:
		j.seeCalls(*e.Calls)
	case e.Warning != nil:
		j.warned[e.Warning.Text] = append(j.warned[e.Warning.Text], e.Warning.Object)
	case e.Deprecated != nil:
		j.seeDeprecated(*e.Deprecated)
	case e.Samples != nil:
		j.samples = append(j.samples, *e.Samples)
	}
	for _, ref := range e.Updated {
		j.with(ref, func(o *object) { o.updated = true })
	}
	for _, ref := range e.Settled {
		j.with(ref, func(o *object) { o.settle(j.clock) })
	}
}

func (j *judge) with(ref history.Ref, action func(*object)) {
	if o := j.objects[ref]; o != nil {
		action(o)
	}
}

func (j *judge) warnf(format string, args ...any) {
	j.Warnings = append(j.Warnings, report.Warning{Message: fmt.Sprintf(format, args...)})
}
