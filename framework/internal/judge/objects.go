package judge

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// object is what the history has said of one of the user's objects so far.
type object struct {
	history.Followed
	findings

	title     string
	pods      map[types.UID]bool
	revisions map[string]bool
	// autoscaler has a Max of 0 if there is none.
	autoscaler history.Autoscaler
	replicas   int64
	// scaled is whoever last set replicas, and scaledFreely says that this was an autoscaler's business.
	scaled       *cause
	scaledFreely bool
	// edited is a change of the template, or the deletion, that the pods may still be following.
	edited *cause
	// revisionDue is a change of the template for which no pod has been made yet.
	revisionDue *cause
	// starting lasts from its install until it is first at rest; updated, from a harmless update until it is at rest again.
	starting, updated bool
	settledAt         int
	// rolledBefore says that an earlier stage has seen it changed since the last upgrade of an entry.
	rolledBefore bool
	// gone is set while it does not exist. Then goneBecause gives the reason, if that is no failure.
	gone        bool
	goneBecause string
	lastDeleter history.Writer
}

func (j *judge) follow(f history.Followed) {
	o := j.objects[f.Object]
	if o == nil {
		o = &object{pods: map[types.UID]bool{}, revisions: map[string]bool{}, starting: f.Installed}
		j.objects[f.Object], j.order = o, append(j.order, o)
	}
	o.Followed = f
}

func (o *object) settle(clock int) {
	o.starting, o.updated, o.edited, o.settledAt = false, false, nil, clock
}

const (
	replicasPath = "spec.replicas"
	drainedPod   = "a drain removed it, and nothing recreates a pod without a controller"
)

func (j *judge) seeWrite(o *object, w history.Write, at time.Time) {
	c := j.causeOf(w.By, at)
	j.wrote[w.By.User], o.firstDisturbed = true, cmp.Or(o.firstDisturbed, at)
	j.noteCommandsWrite(c, o.Object.Namespace, at)
	switch {
	case w.Deleted:
		j.seeDeletion(o, w, c, at)
		return
	case w.Created:
		j.seeCreation(o, c)
		return
	}
	changes := w.Changes
	if o.Object.Group == "operators.coreos.com" && slices.Contains([]string{"olm", "catalog", "skewwalk-olm"}, w.By.Manager) {
		return // OLM writes its own defaults into what it is given.
	}
	if o.Operand {
		changes = templateChanges(changes)
	}
	if w.Replicas != nil {
		o.replicas, o.scaled = *w.Replicas, &c
		o.scaledFreely = o.autoscaler.Max > 0 && o.autoscaler.Min <= o.replicas && o.replicas <= o.autoscaler.Max
		if o.scaledFreely = o.scaledFreely || o.Operand; o.scaledFreely {
			changes = slices.DeleteFunc(slices.Clone(changes), func(change history.Change) bool { return change.Path == replicasPath })
		}
	}
	if w.Template {
		o.edited, o.revisionDue = &c, &c
	}
	switch {
	case len(changes) == 0 && !w.Template:
	case o.ReadOnly && w.Edited && !o.Operand:
		o.editedByOwner = true
	case len(changes) == 0:
	case !j.covered(o, c, "changed "+paths(changes)+" of"):
		o.unprompted = o.unprompted || !j.mayFollowCommand(o, at)
		o.addChanges(c, changes)
	}
}

func (j *judge) seeDeletion(o *object, w history.Write, c cause, at time.Time) {
	if r, found := j.requestFor(o, w.Needs); found && r.deletes && c.by.IsKubernetes() {
		c = r.cause
	}
	o.gone, o.goneBecause, o.edited = true, "", &c
	switch {
	case j.effects.evicted[w.UID] || o.lostItsNode:
		o.goneBecause = drainedPod
	case o.Expires && c.effect == nil && c.by.IsKubernetes():
		o.goneBecause = "it was removed after its time to live"
	case j.covered(o, c, "deleted"):
		o.goneBecause = c.effect.By + " deleted it"
	default:
		o.deletedBy, o.lastDeleter, o.unprompted = &c, c.by, o.unprompted || !j.mayFollowCommand(o, at)
	}
}

func (j *judge) seeCreation(o *object, c cause) {
	if o.goneBecause == "" && !j.covered(o, c, "created again") {
		o.createdBy = &c
	}
	// Its pods start from nothing.
	o.gone, o.goneBecause, o.starting = false, "", true
}

func paths(changes []history.Change) string {
	var all []string
	for _, change := range changes {
		all = append(all, change.Path)
	}
	return textutil.Sentence(all, mostListed)
}

// mostListed is how many names a sentence holds.
const mostListed = 8
