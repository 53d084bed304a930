package local

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

type onePod struct {
	typedcorev1.PodInterface
	pod     corev1.Pod
	deleted []types.UID
}

func (p *onePod) Get(context.Context, string, metav1.GetOptions) (*corev1.Pod, error) {
	return &p.pod, nil
}

func (p *onePod) Delete(_ context.Context, _ string, options metav1.DeleteOptions) error {
	p.deleted = append(p.deleted, *options.Preconditions.UID)
	return nil
}

func TestASecondDeleteSparesTheNextPodOfThatName(t *testing.T) {
	server := &onePod{}
	for _, meta := range []metav1.ObjectMeta{{UID: "evicted", DeletionTimestamp: new(metav1.Now())}, {UID: "next"}} {
		server.pod.ObjectMeta = meta
		if err := (kubeletPods{PodInterface: server}).Delete(t.Context(), "quorum-1", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	if len(server.deleted) != 1 || server.deleted[0] != "evicted" {
		t.Errorf("deleted %q", server.deleted)
	}
}
