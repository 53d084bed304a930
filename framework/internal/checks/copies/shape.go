package copies

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// shapesFrom is the number of workloads below which each gets a copy of its own.
const shapesFrom = 20

// Similarity says how alike two workloads must be for the copy of one to stand for both.
type Similarity int

const (
	// Exactly is for copies that controllers and the scheduler cannot tell apart. That holds only where
	// no image runs, and where no admission rule could treat a controller's request unlike our dry run.
	Exactly Similarity = iota
	// Roughly also lets their requests and limits differ in size.
	Roughly
)

// Admit creates each original's own pod as a dry run, and finds the copies for which an earlier one can stand.
func Admit(ctx context.Context, view *observe.View, workloads []*Workload, similarity Similarity) {
	shares := len(workloads) >= shapesFrom && (similarity == Roughly || !view.RealNodes && !observe.MayHave(ctx, view.API, admissionRules...))
	shapes := make([]string, len(workloads))
	await.Each(ctx, workloads, func(n int, c *Workload) {
		admitted, err := view.API.Create(ctx, PodOf(c.Original.Object, c.source), nil, observe.DryRunOnce)
		if c.PodRefusal = err; err == nil && shares && c.Original.Group == "apps" && c.Original.Unready == nil {
			shapes[n] = c.shape(admitted, similarity)
		}
	})
	first := map[string]*Workload{}
	for n, c := range workloads {
		if c.SharesCopyOf = first[shapes[n]]; c.SharesCopyOf == nil && shapes[n] != "" {
			first[shapes[n]] = c
		}
	}
}

// admissionRules are the kinds that could treat a controller's request unlike our dry run.
var admissionRules = []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"}

// Only a kubelet reads these fields of a container, and these sorts of volume. Whatever is not listed keeps two shapes apart.
var (
	kubeletFields = []string{
		"name", "image", "imagePullPolicy", "command", "args", "env", "envFrom", "workingDir", "ports", "volumeMounts", "lifecycle",
		"livenessProbe", "readinessProbe", "startupProbe",
	}
	kubeletVolumes = []string{"configMap", "secret", "projected", "downwardAPI", "emptyDir"}
)

// shape is equal for copies that are alike. It takes, and changes, the admitted pod.
func (c *Workload) shape(admitted *unstructured.Unstructured, similarity Similarity) string {
	pod, _ := admitted.Object["spec"].(map[string]any)
	for _, container := range slices.Concat(kube.Items(pod, "containers"), kube.Items(pod, "initContainers")) {
		maps.DeleteFunc(container, func(field string, _ any) bool { return slices.Contains(kubeletFields, field) })
		for _, side := range []string{"requests", "limits"} {
			if similarity == Roughly {
				sizes, _, _ := unstructured.NestedStringMap(container, "resources", side)
				container[side] = slices.Sorted(maps.Keys(sizes))
				unstructured.RemoveNestedField(container, "resources", side)
			}
		}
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
