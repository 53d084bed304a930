package recorder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// NodeSnapshot is what shows that someone has worked on a node.
type NodeSnapshot struct {
	UID      types.UID `json:"uid"`
	Kubelet  string    `json:"kubelet"`
	Boot     string    `json:"boot,omitempty"`
	Cordoned bool      `json:"cordoned,omitempty"`
}

// ReadNodes returns each node by its name.
func ReadNodes(ctx context.Context, clients *kube.Clients) (map[string]NodeSnapshot, error) {
	var list corev1.NodeList
	if err := clients.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	nodes := map[string]NodeSnapshot{}
	for _, node := range list.Items {
		nodes[node.Name] = NodeSnapshot{node.UID, node.Status.NodeInfo.KubeletVersion, node.Status.NodeInfo.BootID, node.Spec.Unschedulable}
	}
	return nodes, nil
}

// ChangeTo says how a node differs now. The zero snapshot is a node that is gone.
func (before NodeSnapshot) ChangeTo(now NodeSnapshot) history.Node {
	if now.UID != before.UID {
		return history.Node{Replaced: true}
	}
	return history.Node{Rebooted: now.Boot != before.Boot, NewKubelet: now.Kubelet != before.Kubelet, Cordoned: now.Cordoned || before.Cordoned}
}

func (r *Recorder) recordNodes(ctx context.Context) error {
	nodes, err := ReadNodes(ctx, r.server.Clients)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		if change := r.nodes[name].ChangeTo(nodes[name]); change != (history.Node{}) {
			change.Name = name
			r.Log.Record(history.Event{Node: &change})
		}
	}
	r.nodes = nodes
	return nil
}

// recordAutoscalers reads HorizontalPodAutoscalers, through which KEDA and its like work too.
func (r *Recorder) recordAutoscalers(ctx context.Context) error {
	found := map[history.Ref]history.Autoscaler{}
	for namespace := range r.podNamespaces {
		list, err := r.server.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("listing autoscalers: %w", err)
		}
		for _, scaler := range list.Items {
			target := scaler.Spec.ScaleTargetRef
			group := cmp.Or(schema.FromAPIVersionAndKind(target.APIVersion, "").Group, appsv1.GroupName)
			ref := history.Ref{Group: group, Kind: target.Kind, Namespace: scaler.Namespace, Name: target.Name}
			least := int64(ptr.Deref(scaler.Spec.MinReplicas, 1))
			if metav1.GetControllerOf(&scaler) != nil { // Its controller scales to zero by itself.
				least = 0
			}
			found[ref] = history.Autoscaler{Min: least, Max: int64(scaler.Spec.MaxReplicas)}
		}
	}
	for _, o := range r.order {
		if now := found[o.Object]; now != o.autoscaler {
			o.autoscaler = now
			r.Log.Record(history.Event{Autoscaler: &history.Autoscaler{Object: o.Object, Min: now.Min, Max: now.Max}})
		}
	}
	return nil
}
