package copies

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// BarePod returns the pod that the copy's controller would ask for, without an owner.
func (c Workload) BarePod() *unstructured.Unstructured {
	pod := &unstructured.Unstructured{Object: maps.Clone(c.Template)}
	pod.Object["metadata"] = runtime.DeepCopyJSONValue(c.Template["metadata"])
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	pod.SetNamespace(c.GetNamespace())
	pod.SetName(c.GetName())
	return pod
}

// Only a kubelet reads these fields of a container, and these sorts of volume. Whatever is not listed keeps two shapes apart.
var (
	kubeletFields = []string{
		"name", "image", "imagePullPolicy", "command", "args", "env", "envFrom", "workingDir", "ports", "volumeMounts", "lifecycle",
		"livenessProbe", "readinessProbe", "startupProbe",
	}
	kubeletVolumes = []string{"configMap", "secret", "projected", "downwardAPI", "emptyDir"}
)

// Shape is equal for copies that controllers and the scheduler cannot tell apart. It takes, and changes, the server's answer to BarePod.
func (c Workload) Shape(admitted *unstructured.Unstructured) string {
	pod, _ := admitted.Object["spec"].(map[string]any)
	for _, container := range slices.Concat(kube.Items(pod, "containers"), kube.Items(pod, "initContainers")) {
		maps.DeleteFunc(container, func(field string, _ any) bool { return slices.Contains(kubeletFields, field) })
	}
	pod["volumes"] = slices.DeleteFunc(kube.Items(pod, "volumes"), func(volume map[string]any) bool {
		return slices.ContainsFunc(kubeletVolumes, func(sort string) bool { return kube.Has(volume, sort) })
	})
	spec, _ := c.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "template")
	delete(spec, "selector")
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %#v %#v", c.GetKind(), c.GetNamespace(), spec, pod))) // fmt sorts keys.
}
