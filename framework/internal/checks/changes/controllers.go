package changes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

const (
	notAtRest = "not at rest"
	// heldBackInterval paces the search for what keeps a copy's pods back. Most copies are at rest before the first.
	heldBackInterval = 500 * time.Millisecond
)

// askControllers creates a copy of each object, waits until it is at rest, and reads it and its children.
// Objects of one shape share a copy, unless that is refused or held back.
func askControllers(ctx context.Context, view *observe.View, questions []*question) {
	if len(questions) == 0 {
		return
	}
	workloads := make([]*copies.Workload, len(questions))
	for n, q := range questions {
		if workloads[n] = copies.Of(view, q.Reading, q.Manifest); view.RealNodes {
			workloads[n].RunNothing()
		}
	}
	copies.Admit(ctx, view, workloads, copies.Roughly)
	answers, created := make([]observe.Answer, len(questions)), make([]*unstructured.Unstructured, len(questions))
	handle := func(due func(*copies.Workload) bool) {
		await.Each(ctx, workloads, func(n int, c *copies.Workload) {
			if due(c) {
				c.SharesCopyOf = nil
				created[n], answers[n] = handleCopy(ctx, view, c, view.Baseline.Record(questions[n].Key))
			}
		})
	}
	handle(func(c *copies.Workload) bool { return c.SharesCopyOf == nil })
	isAccepted := map[*copies.Workload]bool{}
	for n, c := range workloads {
		isAccepted[c] = answers[n].State == observe.Accepted
	}
	handle(func(c *copies.Workload) bool { return c.SharesCopyOf != nil && !isAccepted[c.SharesCopyOf] })
	labelled, err := view.API.ListLabelled(ctx, copies.Label)
	children, answerOf := byOwner(labelled), map[*copies.Workload]observe.Answer{}
	await.Each(context.WithoutCancel(ctx), created, func(n int, made *unstructured.Unstructured) {
		if made == nil {
			return
		}
		if answers[n].Stored != nil {
			answers[n].Stored.Fields["children"] = strings.Join(kindsUnder(made.GetUID(), children), ", ")
		}
		if err := view.API.Remove(ctx, made); err != nil {
			view.Warn(err.Error())
		}
	})
	for n, c := range workloads {
		if answerOf[c] = answers[n]; err != nil {
			answerOf[c] = observe.Of(err, "What its controller creates cannot be listed")
		}
		questions[n].take(answerOf[cmp.Or(c.SharesCopyOf, c)])
	}
}

func handleCopy(ctx context.Context, view *observe.View, c *copies.Workload, before observe.Record) (*unstructured.Unstructured, observe.Answer) {
	switch manager := cmp.Or(kube.Text(c.Spec, "managedBy"), batchv1.JobControllerName); {
	case manager != batchv1.JobControllerName:
		return nil, observe.Exclude("it is managed by " + manager)
	case c.GetKind() == "DaemonSet" && c.Original.Live != nil && kube.Number(c.Original.Live.Object, "status", "desiredNumberScheduled") == 0:
		return nil, observe.Exclude(`it matches no node, as "can get new pods" reports`)
	case c.PodRefusal != nil:
		return nil, observe.Of(c.PodRefusal, "A pod from its template is refused")
	case c.Original.Unready != nil && !view.RealNodes && before.State != observe.Accepted:
		return nil, observe.Exclude("it is not ready, so no copy would be")
	}
	created, err := view.API.Create(ctx, c.Unstructured, nil, observe.ForReal)
	if err != nil {
		return nil, observe.Of(err, "A copy of it is refused")
	}
	limit := view.ReadyTimeout
	if before.State == observe.Skipped { // It would cost its whole time at every stage.
		limit /= 6
	}
	answer := observe.Because(observe.Unanswered, refusal.NewCause(refusal.Unanswered, "its copy is not seen"), "the server's watch does not show its copy")
	lastAsked := time.Now()
	_, err = view.API.Follow(ctx, c.Selection(created.GroupVersionKind()), limit, func(found []unstructured.Unstructured) error { // The last answer stands.
		if len(found) == 0 {
			return errors.New(notAtRest)
		}
		live := &found[0]
		answer = observe.Accept
		answer.Stored = &observe.Stored{Fields: fields.Fields{"conditions": conditionsOf(live), "state": stateOf(live, view.RealNodes)}}
		if answer.Stored.Fields["state"] != notAtRest {
			return nil
		}
		if time.Since(lastAsked) > heldBackInterval {
			lastAsked = time.Now()
			if held := whyHeldBack(ctx, view, c); held.State == observe.Skipped {
				answer = held
				return nil
			}
		}
		return errors.New(notAtRest)
	})
	if err != nil {
		return created, observe.Of(err, "A copy of it cannot be watched")
	}
	if answer.Stored != nil && answer.Stored.Fields["state"] == notAtRest && before.State != observe.Accepted {
		view.Limit("Where a workload's copy did not come to rest, how its controller handles it was not compared")
		answer = observe.Answer{State: observe.Skipped, Message: "its copy does not come to rest"}
	}
	return created, answer
}

func stateOf(live *unstructured.Unstructured, realNodes bool) string {
	count := func(name string) int64 { return kube.Number(live.Object, "status", name) }
	spec, _ := live.Object["spec"].(map[string]any)
	switch conditions, isJob := conditionsOf(live), live.GetKind() == "Job"; {
	case isJob && strings.Contains(conditions, "Complete=True"):
		return "complete"
	case isJob && strings.Contains(conditions, "Failed=True"):
		return "failed"
	case strings.Contains(conditions, "Suspended=True"), spec["parallelism"] == int64(0) && kube.Has(live.Object, "status", "startTime"):
		return "suspended"
	case !isJob && count("observedGeneration") < live.GetGeneration():
	case spec["paused"] == true:
		return "paused"
	case realNodes && (count("replicas")+count("active") > 0 || live.GetKind() == "DaemonSet"):
		return "waiting for a node"
	case isJob, count("numberReady") < count("desiredNumberScheduled"), count("readyReplicas") < kube.Number(live.Object, "spec", "replicas"):
	default:
		verdict, err := status.Compute(live)
		if err == nil && verdict.Status != status.InProgressStatus {
			return strings.ToLower(verdict.Status.String())
		}
	}
	return notAtRest
}

func conditionsOf(live *unstructured.Unstructured) string {
	var conditions []string
	for _, condition := range kube.Items(live.Object, "status", "conditions") {
		conditions = append(conditions, kube.Text(condition, "type")+"="+kube.Text(condition, "status"))
	}
	return cmp.Or(strings.Join(conditions, ", "), "none")
}

// whyHeldBack is skipped if admission or the nodes' capacity holds a copy's pods back, which says nothing of its controller.
func whyHeldBack(ctx context.Context, view *observe.View, c *copies.Workload) observe.Answer {
	pods, err := observe.ListAs[corev1.Pod](ctx, view.API, "Pod", c.GetNamespace(), copies.Label+"="+c.GetName())
	if err == nil && len(pods) == 0 && strings.Contains(view.API.Events(ctx, c.GetNamespace(), c.GetName()), "FailedCreate") {
		if _, err := view.API.Create(ctx, copies.PodOf(c.Original.Object, c.Unstructured), nil, observe.DryRun); refusal.ByOwnRules(err) {
			return observe.Because(observe.Skipped, refusal.Classify(err), "its copy's pod is not admitted: %v", err)
		}
	}
	for _, pod := range pods {
		if why := kube.WhyUnscheduled(&pod); why != "" && !view.RealNodes {
			return observe.Because(observe.Skipped, copies.UnscheduledCause(why), "no node takes its copy's pod: %s", why)
		}
	}
	return observe.Accept
}

func byOwner(objects []metav1.PartialObjectMetadata) map[types.UID][]metav1.PartialObjectMetadata {
	children := map[types.UID][]metav1.PartialObjectMetadata{}
	for _, o := range objects {
		for _, owner := range o.OwnerReferences {
			children[owner.UID] = append(children[owner.UID], o)
		}
	}
	return children
}

func kindsUnder(owner types.UID, children map[types.UID][]metav1.PartialObjectMetadata) (kinds []string) {
	for _, c := range children[owner] {
		kinds = append(append(kinds, c.Kind), kindsUnder(c.UID, children)...)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
