package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/platform"
)

// Platform is the one that the nodes' labels show, or "".
func (i Index) Platform() string {
	var labels []map[string]string
	for _, node := range i.Nodes {
		labels = append(labels, node.Labels)
	}
	return platform.Of(labels)
}

// typed returns the objects of a core kind. The server has given them, so each fits its type.
func typed[T any](objects []manifest.Object, kind string) (all []T) {
	for _, o := range objects {
		var one T
		if is(o.Unstructured, "", kind) && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &one) == nil {
			all = append(all, one)
		}
	}
	return all
}

// learnFromPods notes where each Service's pods ran, and how long the quickest took to get ready.
func (c *Copy) learnFromPods(objects []manifest.Object, pods []corev1.Pod) {
	byNamespace, indexes := map[string][]corev1.Pod{}, map[string]kube.PodIndex{}
	for _, pod := range pods {
		byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
	}
	for namespace, pods := range byNamespace {
		indexes[namespace] = kube.IndexPods(pods)
	}
	for _, o := range objects {
		selector, _, _ := unstructured.NestedStringMap(o.Object, "spec", "selector")
		if !is(o.Unstructured, "", "Service") || len(selector) == 0 {
			continue
		}
		nodes, starts := map[string]bool{}, []time.Duration{}
		for _, pod := range indexes[o.GetNamespace()].Matching(selector) {
			for _, condition := range pod.Status.Conditions {
				if condition.Type != corev1.PodReady || condition.Status != corev1.ConditionTrue {
					continue
				}
				const longestStart = 30 * time.Minute // After that, it has become ready for a second time.
				nodes[pod.Spec.NodeName] = true
				if took := condition.LastTransitionTime.Sub(pod.CreationTimestamp.Time); took < longestStart {
					starts = append(starts, took)
				}
			}
		}
		origin := c.Origins[history.RefOf(o.Unstructured)]
		if origin.PodNodes = len(nodes); len(starts) > 0 {
			origin.PodsStartIn = slices.Min(starts)
		}
	}
}

// keepVolumesInPlace tells the simulated provisioner where each claim's volume was.
func (c *Copy) keepVolumesInPlace(objects []manifest.Object, options Options) {
	if options.RealNodes || len(c.Nodes) == 0 {
		return
	}
	isNode, affinities := map[string]bool{}, map[string]string{}
	for _, node := range c.Nodes {
		isNode[node.Name], isNode[node.Labels[corev1.LabelHostname]] = true, true
	}
	for _, v := range typed[corev1.PersistentVolume](objects, "PersistentVolume") {
		if v.Spec.HostPath != nil && v.Spec.NodeAffinity == nil { // Its class tells more than that.
			continue
		}
		text, _ := json.Marshal(v.Spec.NodeAffinity) // It has come from JSON.
		if affinities[v.Name] = string(text); v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
			continue
		}
		for _, term := range v.Spec.NodeAffinity.Required.NodeSelectorTerms {
			for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				if len(r.Values) == 1 && isNode[r.Values[0]] && r.Operator == corev1.NodeSelectorOpIn {
					affinities[v.Name] = kube.VolumeOnNode // That very node may be folded away.
				}
			}
		}
	}
	for _, o := range objects {
		if affinity := affinities[kube.Text(o.Object, "spec", "volumeName")]; affinity != "" && is(o.Unstructured, "", "PersistentVolumeClaim") {
			_ = unstructured.SetNestedField(o.Object, affinity, "metadata", "annotations", kube.VolumeAffinity) // It has metadata.
		}
	}
}

// noteFullPools tries, on the source's own numbers, to place the pods of each shape's fullest node on the other
// nodes. Folding and the cap on replicas change those numbers, so the copy's scheduler cannot tell.
func (c *Copy) noteFullPools(shapes [][]Node, pods []corev1.Pod) {
	onNode, used := map[string][]*corev1.Pod{}, map[string][2]int64{}
	for _, pod := range kube.IndexPods(pods)[""] {
		node, need := pod.Spec.NodeName, requestsOf(pod)
		used[node] = [2]int64{used[node][0] + need[0], used[node][1] + need[1]}
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node" {
			onNode[node] = append(onNode[node], pod)
		}
	}
	for _, shape := range shapes {
		gone := slices.MaxFunc(shape, func(a, b Node) int { return int(used[a.Name][0] - used[b.Name][0]) }).Name
		if pod := c.withoutRoom(onNode[gone], gone, maps.Clone(used)); pod != nil {
			c.NoRoom = append(c.NoRoom, fmt.Sprintf("%s/%s without %s", pod.Namespace, pod.Name, gone))
		}
	}
}

// requestsOf returns thousandths of a CPU, and bytes.
func requestsOf(pod *corev1.Pod) [2]int64 {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return [2]int64{requests.Cpu().MilliValue(), requests.Memory().Value()}
}

// withoutRoom passes over a pod that no other node would take at any size, since the walk itself shows that.
func (c *Copy) withoutRoom(pods []*corev1.Pod, gone string, used map[string][2]int64) *corev1.Pod {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return int(requestsOf(b)[0] - requestsOf(a)[0]) })
	for _, pod := range pods {
		need, affinity, suitsOne := requestsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod), false
		n := slices.IndexFunc(c.Nodes, func(node Node) bool {
			matches, _ := affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
			if node.Name == gone || len(node.Capacity) == 0 || !matches || kube.Repels(node.Taints, pod.Spec.Tolerations) {
				return false
			}
			suitsOne = true
			return used[node.Name][0]+need[0] <= node.Capacity.Cpu().MilliValue() && used[node.Name][1]+need[1] <= node.Capacity.Memory().Value()
		})
		if n >= 0 {
			name := c.Nodes[n].Name
			used[name] = [2]int64{used[name][0] + need[0], used[name][1] + need[1]}
		} else if suitsOne {
			return pod
		}
	}
	return nil
}
