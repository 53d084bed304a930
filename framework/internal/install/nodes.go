package install

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/framework/internal/input/nodes"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// SetUpNodes gives the nodes their labels, taints and capacity. They outlast every
// step, since no step replaces a Node.
func SetUpNodes(ctx context.Context, kubeconfig string, settings []nodes.Node) error {
	clients, err := kube.Connect(kubeconfig)
	if err != nil {
		return err
	}
	for _, wanted := range settings {
		// Taints are one list, so the write must be based on the node's latest.
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return setUpNode(ctx, clients, wanted) })
		if err != nil {
			return exit.Infrastructure(fmt.Errorf("setting up the node %s: %w", wanted.Name, err))
		}
	}
	return nil
}

func setUpNode(ctx context.Context, clients *kube.Clients, wanted nodes.Node) error {
	node := &corev1.Node{}
	if err := clients.Get(ctx, client.ObjectKey{Name: wanted.Name}, node); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	maps.Copy(node.Labels, wanted.Labels)
	for _, taint := range wanted.Taints {
		node.Spec.Taints = nodes.WithTaint(node.Spec.Taints, taint)
	}
	if err := clients.Patch(ctx, node, patch); err != nil || len(wanted.Capacity) == 0 {
		return err
	}
	patch = client.MergeFrom(node.DeepCopy())
	maps.Copy(node.Status.Capacity, wanted.Capacity)
	maps.Copy(node.Status.Allocatable, wanted.Capacity)
	return clients.Status().Patch(ctx, node, patch)
}
