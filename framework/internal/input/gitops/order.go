package gitops

import (
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// need is something without which the server takes no object, or no pod starts.
type need struct{ kind, namespace, name string }

const apiGroup = "API group"

func providedBy(o manifest.Object) need {
	if o.GetKind() == "CustomResourceDefinition" {
		return need{kind: apiGroup, name: text(o, "spec", "group")}
	}
	return need{o.GetKind(), o.Identity().Namespace, o.GetName()}
}

func needsOf(o manifest.Object) []need {
	needs := []need{{kind: apiGroup, name: o.GroupVersionKind().Group}, {kind: "Namespace", name: o.GetNamespace()}}
	path := history.RefOf(o.Unstructured).TemplatePath()
	if path == nil {
		return needs
	}
	in := func(field string) []string { return slices.Concat(path, []string{"spec", field}) }
	namespace := o.Identity().Namespace
	for _, volume := range kube.Items(o.Object, in("volumes")...) {
		needs = append(needs, need{"PersistentVolumeClaim", namespace, kube.Text(volume, "persistentVolumeClaim", "claimName")})
	}
	return append(needs, need{"ServiceAccount", namespace, text(o, in("serviceAccountName")...)},
		need{kind: "PriorityClass", name: text(o, in("priorityClassName")...)}, need{kind: "RuntimeClass", name: text(o, in("runtimeClassName")...)})
}

// providersFirst moves a unit ahead of those that need one of its objects. Flux and Argo CD get there by trying again.
func providersFirst(units []*Unit) []*Unit {
	providers := map[need][]*Unit{}
	for _, unit := range units {
		for _, object := range unit.Objects {
			provided := providedBy(object)
			providers[provided] = append(providers[provided], unit)
		}
	}
	var ordered []*Unit
	unvisited := map[*Unit]bool{}
	for _, unit := range units {
		unvisited[unit] = true
	}
	var visit func(units ...*Unit)
	visit = func(units ...*Unit) {
		for _, unit := range units {
			if !unvisited[unit] {
				continue
			}
			unvisited[unit] = false
			visit(unit.after...)
			for _, object := range unit.Objects {
				for _, needed := range needsOf(object) {
					if !slices.Contains(providers[needed], unit) {
						visit(providers[needed]...)
					}
				}
			}
			ordered = append(ordered, unit)
		}
	}
	visit(units...)
	return ordered
}
