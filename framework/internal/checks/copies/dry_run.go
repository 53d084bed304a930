package copies

import (
	"cmp"
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Unallocated returns a copy without what only one object can hold, and the existing one does.
func Unallocated(u *unstructured.Unstructured) *unstructured.Unstructured {
	fresh, ref := u.DeepCopy(), history.RefOf(u)
	if ref.Is("scheduling.k8s.io", "PriorityClass") {
		delete(fresh.Object, "globalDefault")
	}
	if !ref.Is("", "Service") {
		return fresh
	}
	if kube.Text(fresh.Object, "spec", "clusterIP") != "None" {
		unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(fresh.Object, "spec", "clusterIPs")
	}
	unstructured.RemoveNestedField(fresh.Object, "spec", "healthCheckNodePort")
	for _, port := range kube.Items(fresh.Object, "spec", "ports") {
		delete(port, "nodePort")
	}
	return fresh
}

// NewName is the same at every stage, since servers copy names into other fields.
func NewName(o *observe.Object) string {
	return strings.TrimRight(o.Name[:min(len(o.Name), 40)], ".-") + "-as-new"
}

// PodOf returns a pod as the controller of a workload would ask for it.
func PodOf(o *observe.Object, workload *unstructured.Unstructured) *unstructured.Unstructured {
	template, _, _ := unstructured.NestedFieldCopy(workload.Object, history.RefOf(workload).TemplatePath()...)
	pod := &unstructured.Unstructured{}
	pod.Object, _ = template.(map[string]any)
	unstructured.RemoveNestedField(pod.Object, "status")
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	pod.SetNamespace(o.Namespace)
	pod.SetName(NewName(o))
	if !o.Is("", "Pod") { // Some policies refuse a pod without a controller.
		uid := cmp.Or(workload.GetUID(), "dry-run")
		pod.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: workload.GetAPIVersion(), Kind: o.Kind, Name: o.Name, UID: uid, Controller: new(true)}})
	}
	volumes, _, _ := unstructured.NestedSlice(pod.Object, "spec", "volumes")
	for _, claim := range kube.Items(workload.Object, "spec", "volumeClaimTemplates") {
		name := kube.Text(claim, "metadata", "name")
		volumes = slices.DeleteFunc(volumes, func(volume any) bool { v, _ := volume.(map[string]any); return v["name"] == name })
		volumes = append(volumes, map[string]any{"name": name, "persistentVolumeClaim": map[string]any{"claimName": name}})
	}
	if len(volumes) > 0 {
		_ = unstructured.SetNestedSlice(pod.Object, volumes, "spec", "volumes") // The server says what is wrong with its spec.
	}
	return pod
}

// Restore creates a stored object again, as a dry run, less what backup tools drop.
func Restore(ctx context.Context, api observe.API, stored *unstructured.Unstructured, what string) observe.Answer {
	fresh, ref := Unallocated(stored), history.RefOf(stored)
	delete(fresh.Object, "status")
	delete(fresh.Object, "metadata")
	fresh.SetName(ref.Name)
	fresh.SetNamespace(ref.Namespace)
	fresh.SetLabels(stored.GetLabels())
	annotations := stored.GetAnnotations()
	if delete(annotations, kube.UpdateAnnotation); len(annotations) > 0 {
		fresh.SetAnnotations(annotations)
	}
	if ref.Is("", "Pod") {
		unstructured.RemoveNestedField(fresh.Object, "spec", "nodeName")
		unstructured.RemoveNestedField(fresh.Object, "spec", "ephemeralContainers")
	}
	if manual, _, _ := unstructured.NestedBool(fresh.Object, "spec", "manualSelector"); ref.Is("batch", "Job") && !manual {
		unstructured.RemoveNestedField(fresh.Object, "spec", "selector")
		unstructured.RemoveNestedField(fresh.Object, "spec", "template", "metadata", "labels", "controller-uid")
		unstructured.RemoveNestedField(fresh.Object, "spec", "template", "metadata", "labels", batchv1.ControllerUidLabel)
	}
	_, err := api.Create(ctx, fresh, nil, observe.DryRunOnce)
	return observe.OfCreate(err, what+" as this server stores it is refused when it is created again")
}
