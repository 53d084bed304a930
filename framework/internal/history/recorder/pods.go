package recorder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// pod is what the history needs of one version of a pod.
type pod struct {
	PodSnapshot
	revision  uint64
	namespace string
	owner     *metav1.OwnerReference
	// end is empty while it runs.
	end    history.PodChange
	reason string
	// exits holds how each container last ended.
	exits map[string]corev1.ContainerStateTerminated
	// program is the add-on that it belongs to, if any.
	program string
}

type podState struct {
	// podNamespaces holds "" if a cluster-scoped custom resource is followed, which can own pods anywhere.
	podNamespaces map[string]bool
	// newest is each running pod's last version; ended, the pods whose late events mean nothing.
	newest      map[types.UID]pod
	ended       map[types.UID]bool
	pendingPods []pod
	// holders are the followed objects that a pod was last seen to belong to.
	holders map[types.UID][]*object
	// controllers holds each workload's own controller, or nil.
	controllers map[types.UID]*metav1.OwnerReference
	programs    map[string][]labels.Selector
	// programRestarts holds the counts of the add-ons' pods. It is nil until they have been listed.
	programRestarts map[types.UID]map[string]int32
}

func newPodState() podState {
	return podState{
		podNamespaces: map[string]bool{}, newest: map[types.UID]pod{}, ended: map[types.UID]bool{}, holders: map[types.UID][]*object{},
		controllers: map[types.UID]*metav1.OwnerReference{}, programs: map[string][]labels.Selector{},
	}
}

func (r *Recorder) podSource() source {
	return source{
		resource: corev1.SchemeGroupVersion.WithResource("pods"),
		list:     r.listPods,
		watch:    r.server.Typed.CoreV1().Pods(metav1.NamespaceAll).Watch,
		see: func(event watch.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if p, wanted := r.podOf(event.Object.(*corev1.Pod)); wanted {
				if event.Type == watch.Deleted && p.end == "" {
					p.end = history.PodRemoved
				}
				r.addPod(p)
			}
		},
	}
}

func (r *Recorder) listPods(ctx context.Context) (resourceVersion string, _ error) {
	r.mu.Lock()
	namespaces := slices.Collect(maps.Keys(r.podNamespaces))
	if r.Watch || r.podNamespaces[""] {
		namespaces = []string{metav1.NamespaceAll}
	}
	r.mu.Unlock()
	for _, namespace := range namespaces {
		list, err := r.server.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", fmt.Errorf("listing pods: %w", err)
		}
		resourceVersion = list.ResourceVersion
		r.addList(namespace, list)
	}
	return resourceVersion, nil
}

// addList cannot tell when pods came and went, so it puts both at the list's own
// time, the going first, as when a pod is replaced.
func (r *Recorder) addList(namespace string, list *corev1.PodList) {
	r.mu.Lock()
	defer r.mu.Unlock()
	revision := revisionOf(list.ResourceVersion)
	var ending, running []pod
	listed := map[types.UID]bool{}
	for n := range list.Items {
		p, wanted := r.podOf(&list.Items[n])
		p.revision, listed[p.UID] = revision, true
		if wanted && p.end != "" {
			ending = append(ending, p)
		} else if wanted {
			running = append(running, p)
		}
	}
	for _, p := range r.newest {
		if !listed[p.UID] && (namespace == metav1.NamespaceAll || namespace == p.namespace) && p.revision <= revision {
			p.revision, p.end = revision, history.PodRemoved
			ending = append(ending, p)
		}
	}
	slices.SortFunc(ending, func(a, b pod) int { return strings.Compare(a.Name, b.Name) })
	for _, p := range append(ending, running...) {
		r.addPod(p)
	}
}

// podOf needs the recorder's lock.
func (r *Recorder) podOf(live *corev1.Pod) (_ pod, wanted bool) {
	p := pod{
		PodSnapshot: PodSnapshot{
			Name: live.Name, UID: live.UID, Node: live.Spec.NodeName, Restarts: map[string]int32{},
			Revision: live.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + live.Labels[appsv1.ControllerRevisionHashLabelKey],
		},
		revision: revisionOf(live.ResourceVersion), namespace: live.Namespace, owner: metav1.GetControllerOf(live),
		exits: map[string]corev1.ContainerStateTerminated{}, program: r.programOf(live),
	}
	p.Daemon = p.owner != nil && p.owner.Kind == "DaemonSet"
	for _, container := range kube.ContainerStatuses(live) {
		p.Restarts[container.Name] = container.RestartCount
		if ended := container.LastTerminationState.Terminated; ended != nil {
			p.exits[container.Name] = *ended
		}
	}
	switch {
	case live.DeletionTimestamp != nil:
		p.end = history.PodRemoved
	case live.Status.Phase == corev1.PodSucceeded:
		p.end = history.PodFinished
	case live.Status.Phase == corev1.PodFailed:
		p.end, p.reason = history.PodRemoved, strings.TrimSpace("it failed "+live.Status.Reason+" "+live.Status.Message)
	}
	return p, r.podNamespaces[live.Namespace] || r.podNamespaces[""] || p.program != ""
}

// addPod needs the recorder's lock. A pod that nothing holds yet is offered again,
// since its owner may be followed by now.
func (r *Recorder) addPod(p pod) {
	before, known := r.newest[p.UID]
	if r.ended[p.UID] || known && p.revision < before.revision {
		return
	}
	r.newest[p.UID] = p
	if p.end != "" {
		delete(r.newest, p.UID)
		r.ended[p.UID] = true
	}
	same := known && p.end == "" && p.Node == before.Node && maps.Equal(p.Restarts, before.Restarts) && ownerUID(p.owner) == ownerUID(before.owner)
	if !same || len(r.holders[p.UID]) == 0 {
		r.pendingPods = append(r.pendingPods, p)
	}
}

func ownerUID(owner *metav1.OwnerReference) types.UID {
	if owner == nil {
		return ""
	}
	return owner.UID
}

func (r *Recorder) takePods() []pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.pendingPods
	r.pendingPods = nil
	return taken
}
