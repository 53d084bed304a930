package snapshot

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// mostReplicas is enough for a budget, a spread and an order of pods to matter. It is also the nodes kept of one shape.
const mostReplicas = 3

// budget is a PodDisruptionBudget as the source had it.
type budget struct {
	selector labels.Selector
	// spare is how many of its pods may be away when all are healthy.
	spare int64
	// keepsOne says that it demands any healthy pod.
	keepsOne bool
}

func budgetsOf(objects []manifest.Object) map[*unstructured.Unstructured]budget {
	budgets := map[*unstructured.Unstructured]budget{}
	for _, o := range objects {
		content, found, _ := unstructured.NestedMap(o.Object, "spec", "selector")
		var written metav1.LabelSelector
		if !is(o.Unstructured, "policy", "PodDisruptionBudget") || !found || runtime.DefaultUnstructuredConverter.FromUnstructured(content, &written) != nil {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(&written); err == nil {
			healthy := kube.Number(o.Object, "status", "desiredHealthy")
			budgets[o.Unstructured] = budget{selector, kube.Number(o.Object, "status", "expectedPods") - healthy, healthy > 0}
		}
	}
	return budgets
}

func hasReplicas(o manifest.Object) bool {
	return manifest.BuiltIn(o.GroupVersionKind().Group) && len(history.RefOf(o.Unstructured).TemplatePath()) > 0 && kube.Has(o.Object, "spec", "replicas")
}

// fitBudgets caps the replicas, and makes each budget allow as much as it did, so that no drain is blocked by the copying.
func (c *Copy) fitBudgets(budgets map[*unstructured.Unstructured]budget, options Options) {
	capped, withPods := map[*unstructured.Unstructured]bool{}, map[string][]manifest.Object{}
	for _, o := range c.Objects {
		if history.RefOf(o.Unstructured).TemplatePath() != nil {
			withPods[o.GetNamespace()] = append(withPods[o.GetNamespace()], o)
		}
		field := "replicas"
		if is(o.Unstructured, "autoscaling", "HorizontalPodAutoscaler") {
			field = "minReplicas"
		}
		if !options.Whole && (hasReplicas(o) || field == "minReplicas") && kube.Number(o.Object, "spec", field) > mostReplicas {
			_ = unstructured.SetNestedField(o.Object, int64(mostReplicas), "spec", field) // The field is there.
			capped[o.Unstructured] = true
		}
	}
	if len(capped) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("The replicas of %d of the snapshot's objects were capped at %d; --no-fold keeps them", len(capped), mostReplicas))
	}
	c.Objects = slices.DeleteFunc(c.Objects, func(o manifest.Object) bool {
		b, isBudget := budgets[o.Unstructured]
		if !isBudget {
			return false
		}
		var pods int64
		var changed bool
		for _, workload := range withPods[o.GetNamespace()] {
			ref := history.RefOf(workload.Unstructured)
			podLabels, _, _ := unstructured.NestedStringMap(workload.Object, append(ref.TemplatePath(), "metadata", "labels")...)
			if !b.selector.Matches(labels.Set(podLabels)) {
				continue
			}
			if ref.Is("", "Pod") && len(c.Origins[ref].Owners) > 0 {
				c.notRestorable(o, "only an operator would replace the pods that it guards")
				return true
			}
			pods, changed = pods+kube.Number(workload.Object, "spec", "replicas"), changed || capped[workload.Unstructured]
		}
		if b.keepsOne {
			b.spare = min(b.spare, pods-1)
		}
		if changed && kube.Has(o.Object, "spec", "maxUnavailable") {
			_ = unstructured.SetNestedField(o.Object, max(b.spare, 0), "spec", "maxUnavailable") // The field is there.
		}
		if changed && kube.Has(o.Object, "spec", "minAvailable") {
			_ = unstructured.SetNestedField(o.Object, max(pods-b.spare, 0), "spec", "minAvailable") // The field is there.
		}
		return false
	})
}
