package workloads

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// sighting is one look at an object and its pods.
type sighting struct {
	UID        types.UID     `json:"uid"`
	APIVersion string        `json:"apiVersion"`
	Generation int64         `json:"generation,omitempty"`
	Replicas   int64         `json:"replicas,omitempty"`
	Fields     fields        `json:"fields"`
	Pods       []podSighting `json:"pods,omitempty"`
}

type podSighting struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	Node string    `json:"node,omitempty"`
	// Revision is set where a new one can only come from a rollout.
	Revision string           `json:"revision,omitempty"`
	Daemon   bool             `json:"daemon,omitempty"`
	Restarts map[string]int32 `json:"restarts,omitempty"`
}

type nodeSighting struct {
	UID      types.UID `json:"uid"`
	Kubelet  string    `json:"kubelet"`
	Boot     string    `json:"boot,omitempty"`
	Cordoned bool      `json:"cordoned,omitempty"`
}

// survey is the pods and nodes at one moment, read once for all objects.
type survey struct {
	// pods holds, for each owner, the pods that it controls directly or not.
	pods  map[types.UID][]*corev1.Pod
	nodes []corev1.Node
}

func (s *Session) survey(ctx context.Context) (survey, error) {
	var nodes corev1.NodeList
	if err := s.server.List(ctx, &nodes); err != nil {
		return survey{}, fmt.Errorf("listing the nodes: %w", err)
	}
	found := survey{map[types.UID][]*corev1.Pod{}, nodes.Items}
	// A cluster-scoped custom resource can own pods anywhere.
	if slices.ContainsFunc(s.Objects, func(o *object) bool { return o.custom() && o.Namespace == "" }) {
		return found, s.surveyNamespace(ctx, metav1.NamespaceAll, found)
	}
	surveyed := map[string]bool{"": true}
	for _, o := range s.Objects {
		if !surveyed[o.Namespace] && (o.templatePath() != nil || o.custom()) {
			surveyed[o.Namespace] = true
			if err := s.surveyNamespace(ctx, o.Namespace, found); err != nil {
				return survey{}, fmt.Errorf("listing the pods in %s: %w", o.Namespace, err)
			}
		}
	}
	return found, nil
}

func (s *Session) surveyNamespace(ctx context.Context, namespace string, into survey) error {
	controllers := map[types.UID]*metav1.OwnerReference{}
	for _, kind := range []string{"ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := s.server.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, item := range list.Items {
			controllers[item.UID] = metav1.GetControllerOf(&item)
		}
	}
	var pods corev1.PodList
	if err := s.server.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
		return err
	}
	for n := range pods.Items {
		pod := &pods.Items[n]
		into.pods[pod.UID] = []*corev1.Pod{pod}
		owner := metav1.GetControllerOf(pod)
		for depth := 0; owner != nil && depth < 8; owner, depth = controllers[owner.UID], depth+1 { // Owners can form a loop.
			into.pods[owner.UID] = append(into.pods[owner.UID], pod)
		}
	}
	return nil
}

func (v survey) nodeSightings() map[string]nodeSighting {
	nodes := map[string]nodeSighting{}
	for _, node := range v.nodes {
		nodes[node.Name] = nodeSighting{node.UID, node.Status.NodeInfo.KubeletVersion, node.Status.NodeInfo.BootID, node.Spec.Unschedulable}
	}
	return nodes
}

// fieldsOf returns the fields that the user set. They are stored and shown, so
// a value that is also in a Secret is hidden.
func (s *Session) fieldsOf(o *object, live *unstructured.Unstructured) fields {
	found := fieldsOf(live).only(o.manifest)
	for path, value := range found {
		if s.secrets.scrub(value) != value {
			found[path] = hidden
		}
	}
	return found
}

func (s *Session) sight(o *object, live *unstructured.Unstructured, v survey) *sighting {
	seen := &sighting{UID: live.GetUID(), APIVersion: live.GetAPIVersion(), Generation: live.GetGeneration(), Fields: s.fieldsOf(o, live)}
	seen.Replicas, _, _ = unstructured.NestedInt64(live.Object, "spec", "replicas")
	if o.Group == "batch" {
		return seen // A job's pods come and go by design.
	}
	rolls := o.is("apps", "Deployment") || (o.is("apps", "StatefulSet") && text(live.Object, "spec", "updateStrategy", "type") == "RollingUpdate")
	for _, pod := range v.pods[live.GetUID()] {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		owner := metav1.GetControllerOf(pod)
		p := podSighting{Name: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Daemon: owner != nil && owner.Kind == "DaemonSet", Restarts: map[string]int32{}}
		if rolls {
			p.Revision = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		}
		for _, container := range kube.ContainerStatuses(pod) {
			p.Restarts[container.Name] = container.RestartCount
		}
		seen.Pods = append(seen.Pods, p)
	}
	slices.SortFunc(seen.Pods, func(a, b podSighting) int { return strings.Compare(a.Name, b.Name) })
	return seen
}
