package judge

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// container is one container of one object's pod.
type container struct {
	object history.Ref
	pod    types.UID
	name   string
}

func (j *judge) seePod(o *object, pod history.Pod, at time.Time) {
	if j.ownerOf[pod.UID] == nil || !o.Custom {
		j.ownerOf[pod.UID] = o
	}
	switch pod.Change {
	case history.PodPresent:
		o.pods[pod.UID], o.revisions[pod.Revision] = true, true
	case history.PodCreated:
		j.seePodCreated(o, pod, at)
	case history.PodRestarted:
		j.seeRestart(o, pod, at)
	case history.PodRemoved:
		j.seePodRemoved(o, pod, at)
		delete(o.pods, pod.UID)
	case history.PodFinished:
		delete(o.pods, pod.UID)
	}
}

// seePodCreated looks for a rollout that nobody asked for. A drain moves pods,
// but it gives them no new revision.
func (j *judge) seePodCreated(o *object, pod history.Pod, at time.Time) {
	isNew := pod.Revision != "" && len(o.revisions) > 0 && !o.revisions[pod.Revision]
	o.pods[pod.UID], o.revisions[pod.Revision] = true, true
	o.podLines, o.gotPod = append(o.podLines, "+ "+describe(pod)), true
	// A new node's daemon pod has the newest revision, which the others need not have.
	if !isNew || o.starting || pod.Daemon && j.effects.declared[declaration{kind: history.AddsNode, stage: j.stage}] {
		return
	}
	c := *cmp.Or(o.edited, o.revisionDue, new(j.causeOf(history.Writer{}, at)))
	o.revisionDue = nil
	if !j.covered(o, c, "started a rollout of") {
		o.rolledOut = true
		o.blame(c, "changed its pod template")
	}
}

func (j *judge) seePodRemoved(o *object, pod history.Pod, at time.Time) {
	o.podLines, o.firstDisturbed = append(o.podLines, "- "+describe(pod)), cmp.Or(o.firstDisturbed, at)
	node := j.nodeChange(pod.Node)
	if pod.Node != "" && j.effects.declared[declaration{kind: history.RemovesNode, of: pod.Node}] || pod.Node == "" && pod.Daemon && j.replacesNodes() {
		node.Replaced = true
	}
	c, did := j.causeOf(pod.By, at), "deleted them"
	// A controller, or a custom resource's operator, only acts on what somebody else did.
	if c.effect == nil && (pod.By.IsKubernetes() || o.Custom) {
		r, requested := j.requestFor(o, pod.Needs)
		switch surplus := o.scaled != nil && int64(len(o.pods)) > o.replicas; {
		case j.effects.evicted[pod.UID]:
		case o.starting, surplus && o.scaledFreely:
			return
		case surplus && o.edited == nil:
			c, did = *o.scaled, fmt.Sprintf("scaled it to %d", o.replicas)
		case o.edited != nil:
			c, did = *o.edited, "changed it"
		case requested:
			c = r.cause
		}
	}
	mayBeDrained := !pod.Daemon && (node.Cordoned || node.Rebooted || node.NewKubelet)
	if o.Object.Is("", "Pod") && (node.Replaced || mayBeDrained) {
		o.lostItsNode, o.deletedBy, o.goneBecause = true, nil, drainedPod
	}
	switch {
	case j.effects.evicted[pod.UID] || node.Replaced:
		o.moved = append(o.moved, pod.Name)
	case j.covered(o, c, "removed pods of"):
	case mayBeDrained:
		o.moved = append(o.moved, pod.Name)
		o.cannotTell(fmt.Sprintf("its pod %s is gone from %s, which someone else may have drained; what two phases show cannot tell", pod.Name, pod.Node))
	case o.autoscaler.Max > 0 && j.followsOthersUpgrade():
		o.moved = append(o.moved, pod.Name)
		o.cannotTell(fmt.Sprintf("its pod %s is gone, which its autoscaler may have done; what two phases show cannot tell", pod.Name))
	case o.Object.Is("", "Pod") && pod.Reason == "": // The object's own deletion says it.
	default:
		o.lost, o.lastLost = append(o.lost, pod.Name), pod.UID
		o.blame(c, did)
	}
}

func (j *judge) seeRestart(o *object, pod history.Pod, at time.Time) {
	node := j.nodeChange(pod.Node)
	c := j.causeOf(history.Writer{}, at)
	if r, requested := j.requestFor(o, pod.Needs[:min(len(pod.Needs), 1)]); requested {
		c = r.cause
	}
	key := container{o.Object, pod.UID, pod.Container}
	switch {
	case o.starting || node.Rebooted:
	case pod.To == pod.From+1 && !j.restarted[key] && j.restartsContainers(pod.Node):
		j.restarted[key] = true
	case j.covered(o, c, "restarted a container of"):
	case node.NewKubelet:
		o.cannotTell(fmt.Sprintf("a container of its pod %s restarted while someone else upgraded %s; what two phases show cannot tell why", pod.Name, pod.Node))
	default:
		detail := strings.TrimSuffix(fmt.Sprintf("its count went from %d to %d; %s", pod.From, pod.To, pod.Reason), "; ")
		o.restarts = append(o.restarts, fmt.Sprintf("the container %s of its pod %s restarted (%s)", pod.Container, pod.Name, detail))
	}
}

func (j *judge) restartsContainers(node string) bool {
	return j.effects.declared[declaration{history.RestartsContainers, j.stage, node}]
}

func (j *judge) replacesNodes() bool {
	return j.effects.declared[declaration{kind: history.RemovesNode, stage: j.stage}]
}

func (j *judge) followsOthersUpgrade() bool {
	return j.effects.declared[declaration{kind: history.ChangesNodes, stage: j.stage}]
}

// nodeChange returns what someone else's upgrade did to a node in this stage.
func (j *judge) nodeChange(name string) history.Node {
	if !j.followsOthersUpgrade() {
		return history.Node{}
	}
	return j.nodes[name]
}

func describe(pod history.Pod) string {
	text := fmt.Sprintf("pod %s on %s, UID %s", pod.Name, cmp.Or(pod.Node, "no node"), pod.UID)
	if pod.Revision != "" {
		text += ", revision " + pod.Revision
	}
	return strings.TrimSuffix(text+": "+pod.Reason, ": ")
}
