package daemonset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skewwalk/skewwalk/framework"
)

// atOnce is far above a healthy controller's reaction, and far below the five
// minutes for which the bug stalls it.
const atOnce = 15 * time.Second

// recreationSpec guards against kubernetes#91915 (Red Hat bug 1851407). The
// controller kept its count of expected pods by name, so a new DaemonSet
// inherited a debt that only the old one's pod could have paid.
func recreationSpec(f *framework.Framework) {
	It("that is recreated while a pod create is in flight rolls out at once", framework.Regression, func(ctx SpecContext) {
		d := daemon{f, "agent"}
		node := eligibleNodes(ctx, f)[0]

		By("holding the first pod create in a webhook")
		hold := holdFirstPodCreate(ctx, f)
		first := d.create(ctx, onlyOn(node))
		f.Await(ctx, "the controller to create a pod", func(context.Context) error {
			if hold.request.Load() == nil {
				return errors.New("the webhook has not been called")
			}
			return nil
		})

		By("deleting the DaemonSet and creating it again")
		Expect(f.Client.Delete(ctx, first)).To(Succeed())
		second := d.create(ctx, onlyOn(node))

		By("waiting until the controller has seen both, by way of a later DaemonSet")
		barrier := daemon{f, "barrier"}
		barrier.create(ctx, onlyOn("no-such-node"))
		barrier.awaitObserved(ctx)

		By("allowing the held create; a denial or a timeout would hide the bug")
		Expect((*hold.request.Load()).Err()).NotTo(HaveOccurred(), "the API server gave up on the held create, so this run proves nothing")
		close(hold.release)

		f.AwaitWithin(ctx, atOnce, "a pod of the new DaemonSet", func(ctx context.Context) error {
			pods, err := d.pods(ctx)
			if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, second) }) {
				return err
			}
			if err := f.Client.Get(ctx, d.key(), second); err != nil {
				return err
			}
			return fmt.Errorf("it has none and its observedGeneration is %d: the controller still waits for the deleted DaemonSet's pod (kubernetes#91915)",
				second.Status.ObservedGeneration)
		})
		d.awaitPods(ctx, "v1", []string{node})
	})
}

// onlyOn selects a node by name, which needs no label on it.
func onlyOn(node string) func(*appsv1.DaemonSetSpec) {
	return func(spec *appsv1.DaemonSetSpec) {
		term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}
		spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
}

type heldCreate struct {
	// request is the held request's context, once there is one.
	request atomic.Pointer[context.Context]
	release chan struct{}
}

func holdFirstPodCreate(ctx context.Context, f *framework.Framework) *heldCreate {
	GinkgoHelper()
	hold := &heldCreate{release: make(chan struct{})}
	f.ServeWebhook(ctx, registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}, func(ctx context.Context, _ *admissionv1.AdmissionRequest) error {
		if hold.request.CompareAndSwap(nil, &ctx) {
			select {
			case <-hold.release:
			case <-ctx.Done():
			}
		}
		return nil
	})
	return hold
}
