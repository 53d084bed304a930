package local

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// kubeletClient deletes a pod as a kubelet does: only one that is terminating, and by
// its UID. kwok deletes by name, often twice, which can hit a StatefulSet's next pod.
type kubeletClient struct{ kubernetes.Interface }

type kubeletCore struct{ typedcorev1.CoreV1Interface }

type kubeletPods struct{ typedcorev1.PodInterface }

func (c kubeletClient) CoreV1() typedcorev1.CoreV1Interface { return kubeletCore{c.Interface.CoreV1()} }

func (c kubeletCore) Pods(namespace string) typedcorev1.PodInterface {
	return kubeletPods{c.CoreV1Interface.Pods(namespace)}
}

func (p kubeletPods) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	pod, err := p.Get(ctx, name, metav1.GetOptions{})
	if err != nil || pod.DeletionTimestamp == nil {
		return err
	}
	options.Preconditions = &metav1.Preconditions{UID: &pod.UID}
	return p.PodInterface.Delete(ctx, name, options)
}
