package objects

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// readinessTrial is how long a copy gets, once started, to show that it can be
// ready. Without the original's labels and data, some never are.
const readinessTrial = 20 * time.Second

// onlyStarted is what is stored of a copy that started and did not become ready, or that uses the host's network.
var onlyStarted = &observe.Stored{Fields: fields.Fields{"ready": "false"}}

func newPodsQuestion(r *observe.Reading) observe.Question {
	q := r.Question(getsNewPods)
	q.Key = q.Name + " " + r.Revision
	return q
}

func (a *asking) newPods(r *observe.Reading, started map[*copies.Workload]observe.Observation) observe.Observation {
	switch {
	case !r.Installed():
		return observe.Observation{Question: newPodsQuestion(r), Answer: notInstalled(r)}
	case a.copies[r] == nil:
		return observe.Observation{Question: newPodsQuestion(r), Answer: observe.Exclude("it cannot be read")}
	}
	return started[a.copies[r]]
}

// startCopies gives a workload its own copy unless that of one with its shape has started.
func (a *asking) startCopies(ctx context.Context, workloads []*copies.Workload) map[*copies.Workload]observe.Observation {
	started := map[*copies.Workload]observe.Observation{}
	for _, shares := range []bool{false, true} {
		turn := slices.DeleteFunc(slices.Clone(workloads), func(c *copies.Workload) bool { return (c.SharesCopyOf != nil) != shares })
		observed := make([]observe.Observation, len(turn))
		await.Each(ctx, turn, func(n int, c *copies.Workload) {
			q, first := newPodsQuestion(c.Original), started[c.SharesCopyOf]
			carried, mayCarry := a.Carry(q)
			switch {
			case first.State == observe.Accepted && mayCarry:
				observed[n] = carried
			case first.State == observe.Accepted && a.Asks():
				a.Limit("Of workloads that differ only in what a kubelet reads, one got a real copy, and the others' pods were dry runs")
				observed[n] = observe.Observation{Question: q, Answer: first.Answer}
			default:
				observed[n] = observe.Ask(q, func() observe.Answer { return a.startCopy(ctx, c) })
			}
		})
		for n, c := range turn {
			started[c] = observed[n]
		}
	}
	return started
}

// isAtRest reports whether the user has scaled a workload to zero, paused it or gated its pods.
func isAtRest(r *observe.Reading) bool {
	u := cmp.Or(r.Live, r.Manifest)
	spec, _ := u.Object["spec"].(map[string]any)
	return spec["replicas"] == int64(0) || spec["paused"] == true || kube.Has(u.Object, append(r.TemplatePath(), "spec", "schedulingGates")...)
}

// whyNotToStart says why a second pod of a workload could do harm, or is "".
func (a *asking) whyNotToStart(c *copies.Workload) string {
	switch r := c.Original; {
	case r.Group == "batch":
		return "that would repeat the job's work"
	case !a.RealNodes:
		return ""
	case cmp.Or(kube.Text(c.Pod, "restartPolicy"), "Always") != "Always":
		return "that would repeat the pod's work"
	case isAtRest(r):
		return "you have scaled it to zero, paused it or gated it"
	case !a.Managed && !a.StartPods:
		return "that would run your containers a second time; --start-pods allows it"
	}
	return ""
}

func (a *asking) startCopy(ctx context.Context, c *copies.Workload) observe.Answer {
	admission := observe.Of(c.PodRefusal, c.Original.String()+" cannot get new pods")
	reason := a.whyNotToStart(c)
	switch {
	case reason != "" && c.PodRefusal == nil:
		return observe.Exclude("the API server admits its pod, which was not started, since " + reason)
	case reason != "", admission.Has(refusal.Quota):
		return admission
	}
	if answer := a.place(c); answer.State != observe.Accepted {
		return answer
	}
	created, err := a.API.Create(ctx, c.Unstructured, nil, observe.ForReal)
	if refusal.Is(err, refusal.Denied) && c.PodRefusal == nil {
		return onlyCopyRefused(err)
	} else if err != nil {
		return observe.Of(err, c.Original.String()+" cannot get new pods: a copy was refused")
	}
	answer := a.awaitCopy(ctx, c)
	if err := a.API.Remove(ctx, created); err != nil {
		a.Warn(err.Error())
	}
	return answer
}

// onlyCopyRefused is no failure, since the original's own pod is admitted.
func onlyCopyRefused(err error) observe.Answer {
	return observe.Because(observe.Skipped, refusal.Classify(err), "a rule refuses its copy, which has another name and labels: %v", err)
}

// place puts the copy on the node whose kubelet has just changed, if it may run there, and a DaemonSet's on one node only.
func (a *asking) place(c *copies.Workload) observe.Answer {
	nodes, err := a.nodes()
	var eligible []string
	if err == nil {
		eligible, err = c.Eligible(nodes)
	}
	switch {
	case err != nil:
	case a.Step.Kind == skew.StepKubelet && slices.Contains(eligible, a.Step.Node):
		err = c.Pin(a.Step.Node)
	case len(a.Step.Replaces) > 0 && a.RealNodes && slices.Contains(eligible, a.Step.Replaces[0].New):
		err = c.Pin(a.Step.Replaces[0].New)
	case c.Original.Kind == "DaemonSet" && len(eligible) == 0:
		return observe.Because(observe.Skipped, refusal.OfFewerNodes(c.Original.Ref), "no node matches it")
	case c.Original.Kind == "DaemonSet":
		err = c.Pin(eligible[len(eligible)-1])
	}
	return observe.Of(err, c.Original.String())
}

// awaitCopy needs the pod to become ready unless, at the first stage of its release, it only started.
func (a *asking) awaitCopy(ctx context.Context, c *copies.Workload) observe.Answer {
	before, limit := a.Baseline.Record(newPodsQuestion(c.Original).Key), a.ReadyTimeout
	if before.Failing {
		limit /= 3
	}
	var pod *corev1.Pod
	var startedAt time.Time
	answer, began := observe.Accept, time.Now()
	err, failure := a.API.Follow(ctx, c.Selection(corev1.SchemeGroupVersion.WithKind("Pod")), limit, func(pods []unstructured.Unstructured) error {
		if len(pods) == 0 {
			return a.whyNoPod(ctx, c, time.Since(began), &answer)
		}
		pod = &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(pods[0].Object, pod); err != nil {
			return await.Final(err)
		}
		if startedAt.IsZero() && hasStarted(pod) {
			startedAt = time.Now()
		}
		isTrialOver := hasExited(pod) || time.Since(startedAt) > readinessTrial
		switch why := kube.WhyUnscheduled(pod); {
		case kube.PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded:
			if pod.Spec.HostNetwork { // It may meet the original's ports.
				answer.Stored = onlyStarted
			}
		case !startedAt.IsZero() && (before.Stored != nil || before.State != observe.Accepted && !c.Original.CopyGetsReady && isTrialOver):
			answer.Stored = onlyStarted
		case strings.Contains(why, "Insufficient ") || strings.Contains(why, "Too many pods"):
			answer = observe.Because(observe.Skipped, copies.UnscheduledCause(why), "there is no room for a copy: %s", why)
		case pod.Status.Phase == corev1.PodFailed:
			return await.Final(errors.New("a copy has " + kube.DescribePod(pod)))
		default:
			return errors.New("a copy has " + kube.DescribePod(pod))
		}
		return nil
	})
	if failure != nil {
		return observe.Of(failure, "Its copy's pods cannot be watched")
	} else if err == nil {
		return answer
	}
	events := a.API.Events(ctx, c.GetNamespace(), c.GetName())
	cause := causeOf(c, pod, "no pod"+strings.ReplaceAll(lastWarning(events), c.GetName(), ""))
	answer = observe.Because(observe.Refused, cause, "%s cannot get new pods: %v%s", c.Original.Ref, err, lastWarning(events))
	return a.withLog(ctx, answer.With("Events", events), pod)
}

// whyNoPod ends the wait once the controller is seen to get what a dry run gets. It returns nil if it has set the answer.
func (a *asking) whyNoPod(ctx context.Context, c *copies.Workload, waited time.Duration, answer *observe.Answer) error {
	none := errors.New("the controller has created no pod for a copy")
	if waited < time.Second || !strings.Contains(a.API.Events(ctx, c.GetNamespace(), c.GetName()), "FailedCreate") {
		return none
	}
	_, err := a.API.Create(ctx, copies.PodOf(c.Original.Object, c.Unstructured), nil, observe.DryRun)
	switch {
	case refusal.Is(err, refusal.Quota):
		*answer = observe.Of(err, "")
	case refusal.Is(err, refusal.Denied) && c.PodRefusal == nil:
		*answer = onlyCopyRefused(err)
	case err != nil && refusal.Classify(err).Reason.AboutContent():
		return await.Final(none)
	default:
		return none
	}
	return nil
}

// hasStarted reports whether the runtime has really run each container's program.
func hasStarted(pod *corev1.Pod) bool {
	ran := func(state corev1.ContainerState) bool {
		return state.Running != nil || (state.Terminated != nil && state.Terminated.Reason != "StartError" && state.Terminated.Reason != "ContainerCannotRun")
	}
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return !ran(c.State) && !ran(c.LastTerminationState)
	})
}

func hasExited(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 || c.State.Terminated != nil })
}
