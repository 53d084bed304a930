package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// leastForceTime is for a node with many pods, however little time a budget was given.
const leastForceTime = 2 * time.Minute

// force ends a drain whose time is up as an administrator would, and records what has blocked it.
// Any other reason for a pod to stay is an error.
func (s *supervisor) force(ctx context.Context, node string, pods []corev1.Pod, evict eviction) error {
	ctx, cancel := await.Limit(ctx, max(2*s.config.DrainTimeout, leastForceTime))
	defer cancel()
	stranded, err := s.withNowhereToGo(ctx, node)
	if err != nil {
		return err
	}
	err = forEach(ctx, pods, func(pod corev1.Pod) error {
		err := evict(ctx, pod)
		if refusal.Is(err, refusal.Budget) {
			if owner := metav1.GetControllerOf(&pod); owner != nil && stranded[owner.UID] {
				s.update(func(status *control.Status) { status.ForcedDown = append(status.ForcedDown, owner.UID) })
			}
			return s.deleteBlocked(ctx, node, pod, refusal.Classify(err), err.Error())
		}
		return err
	})
	if err != nil {
		return err
	}
	return forEach(ctx, pods, func(pod corev1.Pod) error {
		live := &corev1.Pod{}
		err := await.Within(ctx, s.config.DrainTimeout/10, func(ctx context.Context) error {
			if err := s.client.Get(ctx, client.ObjectKeyFromObject(&pod), live); err != nil || live.UID != pod.UID {
				return client.IgnoreNotFound(err)
			}
			return errors.New("it is still there")
		})
		if err == nil {
			return nil
		}
		if len(live.Finalizers) > 0 {
			cause := finalizerCause(*live)
			if err := s.deleteBlocked(ctx, node, pod, cause, cause.Message); err != nil {
				return err
			}
		}
		return s.awaitGone(ctx, node, []corev1.Pod{pod})
	})
}

// withNowhereToGo returns the controllers that have a pod which fits no node, and no ready pod but on this one.
func (s *supervisor) withNowhereToGo(ctx context.Context, node string) (map[types.UID]bool, error) {
	var pods corev1.PodList
	err := s.client.List(ctx, &pods)
	stranded, elsewhere := map[types.UID]bool{}, map[types.UID]bool{}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			elsewhere[owner.UID] = elsewhere[owner.UID] || pod.Spec.NodeName != node && kube.PodReady(&pod)
			stranded[owner.UID] = (stranded[owner.UID] || kube.WhyUnscheduled(&pod) != "") && !elsewhere[owner.UID]
		}
	}
	return stranded, err
}

// forcingKnown does not wait again for a budget that has blocked a drain for its whole time.
func (s *supervisor) forcingKnown(node string, evict eviction) eviction {
	return func(ctx context.Context, pod corev1.Pod) error {
		err := evict(ctx, pod)
		if refusal.Is(err, refusal.Budget) && s.isKnownBlocker(refusal.Classify(err)) {
			return s.deleteBlocked(ctx, node, pod, refusal.Classify(err), err.Error())
		}
		return err
	}
}

func (s *supervisor) isKnownBlocker(cause refusal.Cause) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.blockers[cause.ID]
}

func (s *supervisor) deleteBlocked(ctx context.Context, node string, pod corev1.Pod, cause refusal.Cause, message string) error {
	s.update(func(*control.Status) { s.blockers[cause.ID] = true })
	blocked := &history.Blocked{Node: node, Pod: pod.UID, Cause: cause, Message: message, PlatformForces: s.config.Platform.Forces}
	if cause.Reason == refusal.Budget && cause.Name != "" {
		blocked.Budget = history.Ref{Group: "policy", Kind: "PodDisruptionBudget", Namespace: pod.Namespace, Name: path.Base(cause.Name)}
	}
	s.log.Record(history.Event{Blocked: blocked})
	if cause.Reason == refusal.Budget {
		s.noteEvicted(pod)
		return client.IgnoreNotFound(s.client.Delete(ctx, &pod))
	}
	return s.deleteAtOnce(ctx, pod)
}

func (s *supervisor) deleteAtOnce(ctx context.Context, pod corev1.Pod) error {
	s.noteEvicted(pod)
	err := s.client.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	if err == nil && len(pod.Finalizers) > 0 {
		err = s.client.Patch(ctx, &pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
	}
	if kube.IsGone(err) {
		return nil
	}
	return err
}

func (s *supervisor) noteEvicted(pod corev1.Pod) {
	s.update(func(status *control.Status) { status.Evicted = append(status.Evicted, pod.UID) })
}

// noteBarePods records the pods that are meant to keep running, and that nothing will create again.
func (s *supervisor) noteBarePods(node string, pods []corev1.Pod) {
	for _, pod := range pods {
		if metav1.GetControllerOf(&pod) != nil || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			continue
		}
		message := fmt.Sprintf("The pod %s/%s has no controller: kubectl drain refuses it, and once it is forced out nothing creates it again.", pod.Namespace, pod.Name)
		cause := refusal.About(refusal.BlocksDrain, pod.Namespace+"/"+pod.Name).Saying(message)
		cause.Remedy = "Run it from a Deployment or a StatefulSet."
		s.log.Record(history.Event{Blocked: &history.Blocked{
			Node: node, Pod: pod.UID, Cause: cause, Message: message, BarePod: &history.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
		}})
	}
}

func finalizerCause(pod corev1.Pod) refusal.Cause {
	finalizers := strings.Join(pod.Finalizers, ", ")
	cause := refusal.About(refusal.BlocksDrain, finalizers)
	cause.Message = fmt.Sprintf("The pod %s/%s does not go, since nothing clears its finalizer %s.", pod.Namespace, pod.Name, finalizers)
	cause.Remedy = "Remove the finalizer, or run its controller."
	return cause
}

// nameBudget brings the budget's name out of the refusal's details.
func nameBudget(err error, pod corev1.Pod) error {
	cause := refusal.Classify(err)
	if cause.Reason != refusal.Budget {
		return err
	}
	named, blocker := refusal.About(refusal.Budget, pod.Namespace+"/"+cause.Name), "PodDisruptionBudget "+pod.Namespace+"/"+cause.Message
	named.Message, named.Remedy = "The "+blocker+", and so blocks the drain.", cause.Remedy
	if cause.Name == "" { // The server does not say which overlap.
		named = refusal.Named(refusal.Budget, pod.Namespace+"/"+cmp.Or(pod.GenerateName, pod.Name))
		blocker = "more than one PodDisruptionBudget selects it"
		named.Message, named.Remedy = fmt.Sprintf("The pod %s/%s cannot be evicted: %s.", pod.Namespace, pod.Name, blocker), cause.Remedy
	}
	return refusal.Error{Cause: named, Err: errors.New(blocker)}
}
