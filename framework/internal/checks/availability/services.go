package availability

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// services goes by what the budgets let a drain do, and not by the gaps that this walk happened to have. Those
// depend on where the scheduler put the pods and on the pause for the checks, and a real upgrade has neither.
func (c Check) services(ctx context.Context, view *observe.View) (observed []observe.Observation) {
	var single, unprotected []string
	read, workloads := map[string]*namespace{}, indexWorkloads(view.Objects)
	for _, r := range view.Objects {
		if !r.Is("", "Service") || r.Live == nil {
			continue
		}
		selector, _, _ := unstructured.NestedStringMap(r.Live.Object, "spec", "selector")
		if always, _, _ := unstructured.NestedBool(r.Live.Object, "spec", "publishNotReadyAddresses"); always || len(selector) == 0 {
			continue
		}
		if read[r.Namespace] == nil {
			read[r.Namespace] = readNamespace(ctx, view.API, r.Namespace)
		}
		o, in := observe.Observation{Question: r.Question("keeps a ready endpoint"), Answer: observe.Accept}, read[r.Namespace]
		pods, behind := in.pods.Matching(selector), workloads.matching(r.Namespace, selector)
		ready, wanted := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.PodReady(pod) }), max(len(pods), replicas(behind))
		switch {
		case in.err != nil:
			o.Answer = observe.Of(in.err, "Its pods and budgets cannot be listed")
		case wanted == 0:
			continue
		case len(ready) == 0:
			o.Answer = noneReady(ctx, view, o.Question, pods, behind)
		case wanted > 1 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !slices.Contains(view.ForcedDown, controllerOf(pod).UID) }):
			o.Answer = forcedDown(r)
		case in.keepsOneOf(ready), slices.ContainsFunc(ready, staysPut) && (wanted > 1 || c.Platform.Replace == nil):
		case wanted == 1:
			single = append(single, r.Title)
			continue
		case c.Platform.Replace == nil:
			unprotected = append(unprotected, r.Title)
			continue
		case len(view.Step.Replaces) == 0: // A control-plane node is drained in place. The outage belongs to the workers' steps.
			continue
		default:
			o = c.outage(r, o.Question, pods, wanted, in)
		}
		observed = append(observed, o)
	}
	if len(single) > 0 {
		view.Warn("these have one pod, and so no ready endpoint while its node is drained: " + textutil.Sentence(single, 10))
	}
	if len(unprotected) > 0 {
		view.Warn("no PodDisruptionBudget keeps drains in a row from evicting all pods of " + textutil.Sentence(unprotected, 10))
	}
	return observed
}

func controllerOf(pod *corev1.Pod) metav1.OwnerReference {
	return ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{})
}

// staysPut reports whether no drain evicts a pod.
func staysPut(pod *corev1.Pod) bool { return controllerOf(pod).Kind == "DaemonSet" }

func forcedDown(service *observe.Reading) observe.Answer {
	const why = "its last pod was forced out while no other node had room for a new one"
	cause := refusal.Named(refusal.Unprotected, why).Saying("It is left without a ready endpoint: " + why + ".")
	cause.Remedy = "Let a new node come first, with a surge of 1 or more, or add a node to the pool."
	return observe.Because(observe.Refused, cause, "%s is left without a ready endpoint: %s.", service.Ref, why)
}

// noneReady has the cause that the pods' workload has, so that both are one finding.
func noneReady(ctx context.Context, view *observe.View, q observe.Question, pods []*corev1.Pod, behind []*observe.Reading) observe.Answer {
	wasAccepted := func(q observe.Question) bool { return view.Baseline.Record(q.BaselineKey()).State == observe.Accepted }
	switch {
	case !wasAccepted(q) && !slices.ContainsFunc(behind, func(r *observe.Reading) bool { return wasAccepted(r.Question("is ready")) }):
	case len(pods) == 0 && replicas(behind) == 1: // The workload's results say it all.
	case len(pods) == 0:
		if _, err := view.API.Create(ctx, copies.PodOf(behind[0].Object, behind[0].Live), nil, observe.DryRun); refusal.Is(err, refusal.Denied, refusal.WebhookDown) {
			return observe.Of(err, "It has no ready endpoint, and a new pod is refused")
		}
	case kube.WhyUnscheduled(pods[0]) != "":
		return observe.Because(observe.Refused, copies.UnscheduledCause(kube.WhyUnscheduled(pods[0])), "It has no ready endpoint: %s", kube.DescribePod(pods[0]))
	}
	return observe.Exclude("none of its pods is ready, which is for their workload's results to report")
}

// outage is certain unless the platform's pause between nodes may be enough for a new pod.
func (c Check) outage(r *observe.Reading, q observe.Question, pods []*corev1.Pod, wanted int, in *namespace) observe.Observation {
	why, remedy := "no PodDisruptionBudget", "Add a PodDisruptionBudget with maxUnavailable: 1 that selects them."
	switch b := in.budgets[pods[0]]; {
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return in.budgets[pod] != b && kube.PodReady(pod) }):
		why, remedy = "no PodDisruptionBudget in common", "Select them all by one PodDisruptionBudget with maxUnavailable: 1, and by no other."
	case b != nil:
		why, remedy = "the PodDisruptionBudget "+b.name+", which lets them all go", "Give that budget maxUnavailable: 1."
	}
	startsIn, nodes := startDelay(pods[0]), wanted
	if r.Origin != nil { // The copy may have fewer pods and nodes.
		startsIn, nodes = max(startsIn, r.Origin.PodsStartIn), cmp.Or(r.Origin.PodNodes, wanted)
	}
	pauses := c.Platform.Pause * time.Duration((nodes-1)/c.Platform.Replace.AtOnce())
	how := "so the last is evicted before the first is back"
	switch {
	case c.Platform.Pause == 0:
	case nodes == 1:
		how = "and share a node in the source, so one drain evicts them all"
	case startsIn > pauses && startsIn > 0:
		how = fmt.Sprintf("and take %s to start, so the last is evicted before the first is back", startsIn)
	default:
		cause := refusal.Named(refusal.Unprotected, "possible").Saying(fmt.Sprintf(
			"Its pods have no budget that keeps one, so it has no ready endpoint if they share a node or outlast the platform's pause of %s.", c.Platform.Pause))
		cause.Remedy = remedy
		return observe.ChangeOf(observe.Outage, q, cause)
	}
	cause := refusal.Named(refusal.Unprotected, why+how)
	cause.Message, cause.Remedy = fmt.Sprintf("It is left without a ready endpoint: its pods have %s, %s.", why, how), remedy
	return observe.Observation{Question: q, Answer: observe.Because(observe.Refused, cause,
		"%s is left without a ready endpoint: its %d pods have %s, %s. %s", r.Ref, wanted, why, how, remedy)}
}

// startDelay is the least time that a pod's probes keep it from being ready.
func startDelay(pod *corev1.Pod) time.Duration {
	var seconds int32
	for _, container := range pod.Spec.Containers {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe} {
			seconds = max(seconds, cmp.Or(probe, &corev1.Probe{}).InitialDelaySeconds)
		}
	}
	return time.Duration(seconds) * time.Second
}
