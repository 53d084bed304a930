package gitops

import (
	"strings"

	ssanormalize "github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// The field managers of the controllers.
const (
	fluxManager = "kustomize-controller"
	argoManager = "argocd-controller"
)

const fluxApplyPolicy = "kustomize.toolkit.fluxcd.io/ssa"

// ManagerOf returns who applies one object on the server, given who applies the others of its unit. It is "" for the client's side.
func ManagerOf(o manifest.Object, ofUnit string, argo bool) string {
	switch options := o.GetAnnotations()["argocd.argoproj.io/sync-options"]; {
	case argo && strings.Contains(options, "ServerSideApply=true"):
		return argoManager
	case argo && strings.Contains(options, "ServerSideApply=false"):
		return ""
	}
	return ofUnit
}

// MayBePart reports whether a manifest is likely to be a part of an object that the real cluster already has.
func MayBePart(o manifest.Object) bool {
	options := o.GetAnnotations()["argocd.argoproj.io/sync-options"]
	return o.GetNamespace() == "kube-system" || strings.EqualFold(o.GetAnnotations()[fluxApplyPolicy], "merge") || strings.Contains(options, "Validate=false")
}

// Normalize gives a manifest the form in which its manager sends it, and reports whether the manager normalizes its kind.
// kustomize-controller passes a built-in kind through its Go type, which drops the fields that the type lacks.
func Normalize(manager string, u *unstructured.Unstructured) bool {
	return manager == fluxManager && kube.BuiltInTypes.Recognizes(u.GroupVersionKind()) &&
		ssanormalize.UnstructuredList([]*unstructured.Unstructured{u}) == nil
}

func ignoredByFlux(o manifest.Object) bool {
	marks := map[string]string{fluxApplyPolicy: "ignore", "kustomize.toolkit.fluxcd.io/reconcile": "disabled"}
	return ssautils.IsKustomization(o.Unstructured) || ssautils.AnyInMetadata(o.Unstructured, marks)
}
