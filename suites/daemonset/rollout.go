package daemonset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework"
)

func rolloutSpecs(f *framework.Framework) {
	d := daemon{f, "agent"}

	It("keeps within maxUnavailable during a rolling update", func(ctx SpecContext) {
		nodes := severalNodes(ctx, f)
		d.create(ctx, rolling(1, 0))
		d.awaitPods(ctx, "v1", nodes)

		history := d.record(ctx)
		d.rollOutHeld(ctx, nodes)
		worst := history.worst(ctx, nodes)
		Expect(worst.uncovered).To(Equal(1), "the most nodes without a ready pod at one time; the pods went through:\n%s", history)
	})

	It("keeps within maxSurge and covers every node during a rolling update", framework.Since("1.22"), func(ctx SpecContext) {
		nodes := severalNodes(ctx, f)
		d.create(ctx, rolling(0, 1))
		d.awaitPods(ctx, "v1", nodes)

		history := d.record(ctx)
		d.rollOutHeld(ctx, nodes)
		worst := history.worst(ctx, nodes)
		Expect(worst.uncovered).To(BeZero(), "the most nodes without a ready pod at one time; the pods went through:\n%s", history)
		Expect(worst.surging).To(Equal(1), "the most nodes with an unready new pod at one time; the pods went through:\n%s", history)
	})

	It("waits for its pods to be deleted under OnDelete", func(ctx SpecContext) {
		nodes := eligibleNodes(ctx, f)
		d.create(ctx, func(spec *appsv1.DaemonSetSpec) { spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType })
		before := d.awaitPods(ctx, "v1", nodes)

		By("changing the template, and letting the controller see it")
		d.change(ctx, d.toRelease("v2"))
		d.awaitObserved(ctx)
		updated := d.awaitTurn(ctx).Status.UpdatedNumberScheduled
		Expect(d.pods(ctx)).To(WithTransform(identities, Equal(identities(before))), "the controller replaced pods that nobody had deleted")
		Expect(updated).To(BeZero(), "the number of pods that its status counts as updated")

		By("deleting the pods")
		for _, pod := range before {
			Expect(f.Client.Delete(ctx, &pod)).To(Succeed())
		}
		d.awaitPods(ctx, "v2", nodes)
	})

	It("restores the earlier template on a rollback", func(ctx SpecContext) {
		nodes := eligibleNodes(ctx, f)
		original := d.create(ctx).Spec.Template
		hash := d.awaitPods(ctx, "v1", nodes)[0].Labels[appsv1.DefaultDaemonSetUniqueLabelKey]

		By("starting a rollout that gets stuck")
		d.change(ctx, d.toHeldRelease("v2"))
		d.awaitHeld(ctx, "v2")

		By("applying the stored revision, as kubectl rollout undo does")
		var revision appsv1.ControllerRevision
		Expect(f.Client.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: d.name + "-" + hash}, &revision)).To(Succeed())
		Expect(f.Client.Patch(ctx, d.get(ctx), client.RawPatch(types.StrategicMergePatchType, revision.Data.Raw))).To(Succeed())

		Expect(d.get(ctx).Spec.Template).To(BeComparableTo(original), "the template after the rollback")
		Expect(d.awaitPods(ctx, "v1", nodes)).To(HaveEach(HaveField("Labels", HaveKeyWithValue(appsv1.DefaultDaemonSetUniqueLabelKey, hash))))
	})
}

// severalNodes skips the spec where a limit of one node could not be exceeded.
func severalNodes(ctx context.Context, f *framework.Framework) []string {
	GinkgoHelper()
	nodes := eligibleNodes(ctx, f)
	if len(nodes) < 2 {
		Skip("needs two nodes that take pods")
	}
	return nodes
}

func rolling(maxUnavailable, maxSurge int32) func(*appsv1.DaemonSetSpec) {
	return func(spec *appsv1.DaemonSetSpec) {
		spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(maxUnavailable))}
		if maxSurge > 0 {
			spec.UpdateStrategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(maxSurge))
		}
	}
}

// rollOutHeld rolls v2 out, and holds its first pod long enough for the
// controller to overstep its limit if it is going to.
func (d daemon) rollOutHeld(ctx context.Context, nodes []string) {
	GinkgoHelper()
	By("rolling out pods that stay unready")
	d.change(ctx, d.toHeldRelease("v2"))
	d.awaitHeld(ctx, "v2")
	d.awaitTurn(ctx)

	By("letting each new pod become ready")
	d.finishRollout(ctx, "v2", nodes)
}

// awaitHeld waits until a pod of the release is on a node.
func (d daemon) awaitHeld(ctx context.Context, release string) {
	GinkgoHelper()
	d.f.Await(ctx, "the rollout to reach its first node", func(ctx context.Context) error {
		pods, err := d.recentPods(ctx)
		if err != nil || slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Labels[releaseLabel] == release && p.Spec.NodeName != "" }) {
			return err
		}
		return fmt.Errorf("it has %s", describe(pods))
	})
}

func (d daemon) finishRollout(ctx context.Context, release string, nodes []string) {
	GinkgoHelper()
	released := map[types.UID]bool{}
	d.f.Await(ctx, fmt.Sprintf("the rollout of %s to finish on %s", release, strings.Join(nodes, ", ")), func(ctx context.Context) error {
		pods, unsettled := d.settled(ctx, release, nodes)
		for _, pod := range pods {
			if pod.Labels[releaseLabel] == release && pod.Spec.NodeName != "" && !released[pod.UID] {
				if err := d.f.ReleaseReadiness(ctx, &pod); err != nil {
					return err
				}
				released[pod.UID] = true
			}
		}
		return unsettled
	})
}
