package local

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skewwalk/skewwalk/internal/await"
)

// kubeletClient deletes a pod as a kubelet does: only one that is terminating, and by
// its UID. kwok deletes by name, often twice, which can hit a StatefulSet's next pod.
type kubeletClient struct{ kubernetes.Interface }

type kubeletCore struct {
	typedcorev1.CoreV1Interface
	client kubernetes.Interface
}

type kubeletPods struct {
	typedcorev1.PodInterface
	client kubernetes.Interface
}

func (c kubeletClient) CoreV1() typedcorev1.CoreV1Interface {
	return kubeletCore{c.Interface.CoreV1(), c.Interface}
}

func (c kubeletCore) Pods(namespace string) typedcorev1.PodInterface {
	return kubeletPods{c.CoreV1Interface.Pods(namespace), c.client}
}

func (p kubeletPods) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	pod, err := p.Get(ctx, name, metav1.GetOptions{})
	if err != nil || pod.DeletionTimestamp == nil {
		return err
	}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "StatefulSet" {
		p.awaitBudgets(ctx, pod)
	}
	options.Preconditions = &metav1.Preconditions{UID: &pod.UID}
	return p.PodInterface.Delete(ctx, name, options)
}

// terminationLimit bounds awaitBudgets, for when no controller manager runs.
const terminationLimit = 5 * time.Second

// awaitBudgets keeps an evicted pod until the disruption controller has seen it terminate, as a real pod's shutdown does.
// The controller would otherwise count the next pod of that name as disrupted, for two minutes.
func (p kubeletPods) awaitBudgets(ctx context.Context, pod *corev1.Pod) {
	_ = await.Within(ctx, terminationLimit, func(ctx context.Context) error { // The pod goes in any case.
		var budgets policyv1.PodDisruptionBudgetList
		for _, version := range []string{"v1", "v1beta1"} {
			request := p.client.PolicyV1().RESTClient().Get().AbsPath("/apis/policy", version, "namespaces", pod.Namespace, "poddisruptionbudgets")
			if data, err := request.SetHeader("Accept", "application/json").DoRaw(ctx); err == nil && json.Unmarshal(data, &budgets) == nil {
				break
			}
		}
		for _, budget := range budgets.Items {
			if _, listed := budget.Status.DisruptedPods[pod.Name]; listed {
				return errors.New("a budget still lists it")
			}
		}
		return nil
	})
}
