package recorder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// maxOwners bounds a chain of owners, which can form a loop.
const maxOwners = 8

// learnOwners reads, once each, the workloads that stand between pods and followed objects.
func (r *Recorder) learnOwners(ctx context.Context, pods []pod) error {
	for _, p := range pods {
		for owner, depth := p.owner, 0; owner != nil && depth < maxOwners; owner, depth = r.controllers[owner.UID], depth+1 {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
			if _, known := r.controllers[owner.UID]; known || kind.Group != appsv1.GroupName {
				continue
			}
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			live, err := r.metadata.Resource(resource).Namespace(p.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
			switch {
			case err == nil && live.UID == owner.UID:
				r.controllers[owner.UID] = metav1.GetControllerOf(live)
			case err == nil || apierrors.IsNotFound(err):
				r.controllers[owner.UID] = nil
			default:
				return err
			}
		}
	}
	return nil
}

// podEvents needs the recorder's lock.
func (r *Recorder) podEvents(pods []pod) []ordered {
	byUID := map[types.UID]*object{}
	for _, o := range r.order {
		if o.last != nil && o.hasPods() {
			byUID[o.last.uid] = o
		}
	}
	var events []ordered
	for _, p := range pods {
		owners, needs := r.ownersOf(p, byUID)
		var by history.Writer
		if p.end == history.PodRemoved {
			by = r.deleterOf(p)
		}
		for _, o := range r.holders[p.UID] {
			if !slices.Contains(owners, o) && r.objects[o.Object] == o {
				left := p
				left.end = cmp.Or(p.end, history.PodRemoved)
				events = append(events, o.follow(left, by, needs)...)
			}
		}
		for _, o := range owners {
			events = append(events, o.follow(p, by, needs)...)
		}
		r.holders[p.UID] = owners
		if p.end != "" || len(owners) == 0 {
			delete(r.holders, p.UID)
		}
	}
	for _, o := range r.order {
		o.podsKnown = true
	}
	return events
}

// ownersOf returns the followed objects that a pod belongs to, and all that it needs, itself first.
func (r *Recorder) ownersOf(p pod, byUID map[types.UID]*object) (owners []*object, needs []history.Target) {
	needs = []history.Target{
		history.TargetOf("pods", p.namespace, p.Name), history.TargetOf("nodes", "", p.Node), history.TargetOf("namespaces", "", p.namespace),
	}
	if o := byUID[p.UID]; o != nil {
		owners = append(owners, o)
	}
	for owner, depth := p.owner, 0; owner != nil && depth < maxOwners; owner, depth = r.controllers[owner.UID], depth+1 {
		needs = append(needs, targetOfOwner(*owner, p.namespace))
		if o := byUID[owner.UID]; o != nil && !slices.Contains(owners, o) {
			owners = append(owners, o)
		}
	}
	return owners, needs
}

// follow returns what a version of one of the object's pods adds to the history.
func (o *object) follow(p pod, by history.Writer, needs []history.Target) (events []ordered) {
	if o.last == nil || !o.last.rolls {
		p.Revision = ""
	}
	add := func(change history.PodChange) *history.Pod {
		event := &history.Pod{Object: o.Object, Change: change, Name: p.Name, UID: p.UID, Node: p.Node, Revision: p.Revision, Daemon: p.Daemon}
		events = append(events, ordered{p.revision, history.Event{Pod: event}})
		return event
	}
	before, known := o.pods[p.UID]
	switch {
	case !known && p.end != "": // It was never seen to run.
		return nil
	case !known && !o.podsKnown:
		add(history.PodPresent)
		before = p.PodSnapshot
	case !known:
		add(history.PodCreated)
	}
	for _, container := range slices.Sorted(maps.Keys(p.Restarts)) {
		if was, is := before.Restarts[container], p.Restarts[container]; is > was {
			restart := add(history.PodRestarted)
			restart.Container, restart.From, restart.To, restart.Needs = container, was, is, needs
			if exit, found := p.exits[container]; found {
				restart.Reason = fmt.Sprintf("%s, exit status %d", exit.Reason, exit.ExitCode)
			}
		}
	}
	o.pods[p.UID] = p.PodSnapshot
	if p.end != "" {
		end := add(p.end)
		end.By, end.Reason, end.Needs = by, p.reason, needs
		delete(o.pods, p.UID)
	}
	return events
}

// PodsOf returns the UIDs of an object's running pods, as of the last Sync.
func (r *Recorder) PodsOf(ref history.Ref) []types.UID {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.objects[ref]; o != nil {
		return slices.Collect(maps.Keys(o.pods))
	}
	return nil
}
