package daemonset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skewwalk/skewwalk/framework"
)

// history is every state that a DaemonSet's pods go through. Polling would miss
// a breach that lasts a few milliseconds.
type history struct {
	daemon daemon
	start  corev1.PodList
	states []string
}

// peak is the worst that any one state showed.
type peak struct{ uncovered, surging int }

// record marks the point from which worst replays.
func (d daemon) record(ctx context.Context) *history {
	GinkgoHelper()
	h := &history{daemon: d}
	Expect(d.f.Client.List(ctx, &h.start, d.selector()...)).To(Succeed())
	return h
}

// worst replays the pods' events up to the end of the rollout of v2.
func (h *history) worst(ctx context.Context, nodes []string) peak {
	GinkgoHelper()
	f := h.daemon.f
	ctx, cancel := context.WithTimeout(ctx, f.Timeout())
	defer cancel()
	events, err := f.Typed.CoreV1().Pods(f.Namespace).Watch(ctx, metav1.ListOptions{
		LabelSelector: nameLabel + "=" + h.daemon.name, ResourceVersion: h.start.ResourceVersion,
	})
	Expect(err).NotTo(HaveOccurred())
	defer events.Stop()

	pods := map[types.UID]corev1.Pod{}
	for _, pod := range h.start.Items {
		pods[pod.UID] = pod
	}
	var worst peak
	for event := range events.ResultChan() {
		pod, isPod := event.Object.(*corev1.Pod)
		Expect(isPod).To(BeTrue(), "the watch of the rollout failed: %v", event.Object)
		if pods[pod.UID] = *pod; event.Type == watch.Deleted {
			delete(pods, pod.UID)
		}
		state := slices.SortedFunc(maps.Values(pods), func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
		h.states = append(h.states, describe(state))
		now, finished := measure(state, nodes)
		worst = peak{max(worst.uncovered, now.uncovered), max(worst.surging, now.surging)}
		if finished {
			return worst
		}
	}
	Fail(fmt.Sprintf("The watch of the rollout ended before the rollout did; the pods went through:\n%s", h))
	return worst
}

func measure(pods []corev1.Pod, nodes []string) (now peak, finished bool) {
	updated := 0
	for _, pod := range pods {
		switch isNew := pod.Labels[releaseLabel] == "v2"; {
		case isNew && framework.PodReady(&pod):
			updated++
		case isNew && pod.DeletionTimestamp == nil:
			now.surging++
		}
	}
	for _, node := range nodes {
		if !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node && framework.PodReady(&p) }) {
			now.uncovered++
		}
	}
	return now, updated == len(nodes) && len(pods) == len(nodes)
}

func (h *history) String() string { return strings.Join(slices.Compact(slices.Clone(h.states)), "\n") }
