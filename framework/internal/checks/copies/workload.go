// Package copies makes objects that can be created beside the user's own.
package copies

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Label holds a copy's name, on its pods and whatever else inherits their labels.
const Label = "skewwalk.local/copy"

const required = "requiredDuringSchedulingIgnoredDuringExecution"

// Workload is a workload with at most one pod that can run beside the original. It differs from that only where
// it must. It is edited as plain content, because our types would drop an old release's fields.
type Workload struct {
	*unstructured.Unstructured
	Original *observe.Reading
	source   *unstructured.Unstructured
	// Spec and Pod, the spec of its template, are parts of the copy.
	Spec, Pod map[string]any

	// Admit sets these. PodRefusal is the server's answer to a pod of the original.
	PodRefusal   error
	SharesCopyOf *Workload
}

// Of copies an object that has a pod template, from its manifest or from what the server has. A CronJob gives a Job.
func Of(view *observe.View, r *observe.Reading, source *unstructured.Unstructured) *Workload {
	name := strings.TrimRight(strings.ReplaceAll(r.Name[:min(len(r.Name), 30)], ".", "-"), "-") + "-copy-" + rand.String(5)
	c := &Workload{Unstructured: source.DeepCopy(), Original: r, source: source}
	if r.Is("batch", "CronJob") {
		job, _, _ := unstructured.NestedMap(c.Object, "spec", "jobTemplate")
		c.Unstructured = &unstructured.Unstructured{Object: job}
		c.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	}
	labels, annotations := c.GetLabels(), c.GetAnnotations()
	delete(c.Object, "status")
	delete(c.Object, "metadata")
	c.SetNamespace(r.Namespace)
	c.SetName(name)
	c.SetAnnotations(annotations)
	c.Spec, _ = c.Object["spec"].(map[string]any)
	template := &unstructured.Unstructured{Object: c.Object}
	if !r.Is("", "Pod") {
		template.Object, _ = c.Spec["template"].(map[string]any)
		c.SetLabels(c.ownLabels(view, labels))
		labels = template.GetLabels()
	}
	template.SetLabels(c.ownLabels(view, labels))
	template.SetFinalizers(nil) // Nothing may keep its pod.
	c.Pod, _ = template.Object["spec"].(map[string]any)
	selector := map[string]any{Label: name}
	if c.Spec["selector"] = map[string]any{"matchLabels": selector}; r.Is("", "ReplicationController") {
		c.Spec["selector"] = selector
	} else if r.Group != "apps" && c.Spec["manualSelector"] != true {
		delete(c.Spec, "selector")
	}
	for field, most := range map[string]int64{"replicas": 1, "minReadySeconds": 1, "completions": maxCompletions, "parallelism": maxCompletions} {
		if count, _ := c.Spec[field].(int64); count > most {
			c.Spec[field] = most
		}
	}
	if ttl, expires := c.Spec["ttlSecondsAfterFinished"].(int64); expires {
		c.Spec["ttlSecondsAfterFinished"] = max(ttl, int64(time.Hour.Seconds())) // It must last until it has been read.
	}
	c.shareNothing(view.RealNodes)
	return c
}

// maxCompletions keeps a copy of a large Job small.
const maxCompletions = 10

var (
	// appLabel matches the keys by which Services and budgets select. Others, such as an injector's, say how to treat a pod.
	appLabel = regexp.MustCompile(`^(app\.kubernetes\.io/.*|[^/]*)$`)
	jobLabel = regexp.MustCompile(`^(batch\.kubernetes\.io/)?(controller-uid|job-name)$`)
)

// ownLabels keeps the keys, which a policy may demand, and changes the values that could put it into the original's Services and budgets.
func (c *Workload) ownLabels(view *observe.View, original map[string]string) map[string]string {
	labels := map[string]string{Label: c.GetName(), kube.RunLabel: view.RunID}
	for key, value := range original {
		selected := kube.Has(c.Spec, "selector", "matchLabels", key) || kube.Has(c.Spec, "selector", key)
		if appLabel.MatchString(key) || selected || !view.Managed {
			value = c.GetName()
		}
		if !jobLabel.MatchString(key) {
			labels[key] = cmp.Or(labels[key], value)
		}
	}
	return labels
}

// Selection is the copy, or what inherits its labels, among a kind.
func (c *Workload) Selection(kind schema.GroupVersionKind) observe.Selection {
	return observe.Selection{Kind: kind, Namespace: c.GetNamespace(), Selector: Label + "=" + c.GetName()}
}

// Resume makes the copy of a workload that is scaled to zero or paused start one pod.
func (c *Workload) Resume() {
	if delete(c.Spec, "paused"); kube.Has(c.Spec, "replicas") {
		c.Spec["replicas"] = int64(1)
	}
}

// shareNothing gives up the volumes, ports and placement rules that the original
// holds, or that refer to its labels.
func (c *Workload) shareNothing(realNodes bool) {
	scratch := func(name string) any { return map[string]any{"name": name, "emptyDir": map[string]any{}} }
	var volumes []any
	for _, volume := range kube.Items(c.Pod, "volumes") {
		if kube.Has(volume, "persistentVolumeClaim") || kube.Has(volume, "ephemeral") {
			volumes = append(volumes, scratch(kube.Text(volume, "name")))
		} else {
			volumes = append(volumes, volume)
		}
	}
	for _, claim := range kube.Items(c.Spec, "volumeClaimTemplates") {
		name := kube.Text(claim, "metadata", "name")
		volumes = append(slices.DeleteFunc(volumes, func(v any) bool { return v.(map[string]any)["name"] == name }), scratch(name))
	}
	delete(c.Spec, "volumeClaimTemplates")
	if c.Pod == nil { // The server says what is wrong with it.
		return
	}
	c.Pod["volumes"] = volumes
	hasHooks := false
	for _, container := range slices.Concat(kube.Items(c.Pod, "containers"), kube.Items(c.Pod, "initContainers")) {
		hasHooks = hasHooks || kube.Has(container, "lifecycle")
		delete(container, "volumeDevices")
		if c.Pod["hostNetwork"] == true {
			delete(container, "ports")
		}
		for _, port := range kube.Items(container, "ports") {
			delete(port, "hostPort")
		}
	}
	if realNodes && !hasHooks { // A hook's sleep must fit into the time.
		c.Pod["terminationGracePeriodSeconds"] = int64(1)
	}
	delete(c.Pod, "readinessGates")
	delete(c.Pod, "schedulingGates")
	unstructured.RemoveNestedField(c.Pod, "affinity", "podAntiAffinity", required)
	unstructured.RemoveNestedField(c.Pod, "affinity", "podAffinity", required)
}

// RunNothing makes the pod fit no node and have none of the user's programs, in case something does place it.
func (c *Workload) RunNothing() {
	delete(c.Pod, "nodeName")
	c.Pod["nodeSelector"] = map[string]any{kube.NoNodeLabel: "true"}
	for _, container := range slices.Concat(kube.Items(c.Pod, "containers"), kube.Items(c.Pod, "initContainers")) {
		container["image"] = kube.NeverPulled
	}
}

// Eligible returns the nodes that the pod is meant to be able to run on. Taints
// that report a node's own trouble do not count: they are what is being looked for.
func (c *Workload) Eligible(nodes []corev1.Node) ([]string, error) {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(c.Pod, &pod.Spec); err != nil {
		return nil, fmt.Errorf("reading its pod template: %w", err)
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(&pod)
	var names []string
	for _, node := range nodes {
		repelled := kube.Repels(node.Spec.Taints, pod.Spec.Tolerations)
		if matches, _ := affinity.Match(&node); matches && !repelled && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name) {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

// Pin puts the pod on a node that it is eligible for, by way of the scheduler.
func (c *Workload) Pin(node string) error {
	term := map[string]any{"matchFields": []any{map[string]any{"key": metav1.ObjectNameField, "operator": "In", "values": []any{node}}}}
	delete(c.Pod, "topologySpreadConstraints") // That node may be in none of their domains.
	return unstructured.SetNestedSlice(c.Pod, []any{term}, "affinity", "nodeAffinity", required, "nodeSelectorTerms")
}
