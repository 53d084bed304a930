package gitops

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

var (
	kustomizationKind  = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmReleaseKind    = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	applicationKind    = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
	applicationSetKind = schema.GroupKind{Group: "argoproj.io", Kind: "ApplicationSet"}
)

// Deploys reports whether an object asks Flux or Argo CD to apply something.
func Deploys(o manifest.Object) bool {
	return slices.Contains([]schema.GroupKind{kustomizationKind, helmReleaseKind, applicationKind, applicationSetKind}, o.Identity().Kind)
}

// Instructs is true of all that a running Flux or Argo CD would act on by fetching or applying.
func Instructs(o manifest.Object) bool {
	kind := o.Identity().Kind
	return Deploys(o) || kind.Group == sourceGroup || kind == generatorKind || kind.Group == "argoproj.io" && kind.Kind == "AppProject"
}

// generates holds the kinds that make objects in ways that are not followed.
var generates = map[schema.GroupKind]bool{
	{Group: "fluxcd.controlplane.io", Kind: "ResourceSet"}: true, {Group: "fluxcd.controlplane.io", Kind: "FluxInstance"}: true,
	{Group: "helm.cattle.io", Kind: "HelmChart"}: true, {Group: "fleet.cattle.io", Kind: "GitRepo"}: true,
	{Group: "kappctrl.k14s.io", Kind: "App"}: true, {Group: "templates.weave.works", Kind: "GitOpsSet"}: true,
}

var kindsOfGroup = map[string][]string{
	kustomizationKind.Group: {kustomizationKind.Kind},
	helmReleaseKind.Group:   {helmReleaseKind.Kind},
	generatorKind.Group:     {generatorKind.Kind},
	sourceGroup:             {"Bucket", "ExternalArtifact", "GitRepository", "HelmChart", "HelmRepository", "OCIRepository"},
	applicationKind.Group:   {"AppProject", applicationKind.Kind, applicationSetKind.Kind},
}

// meantForArgoCD tells its kinds from those of Argo Rollouts, Workflows and Events, which share its group.
var meantForArgoCD = regexp.MustCompile(`(?i)^ap|^project`)

// checkKind refuses a kind that Flux or Argo CD does not have in its group, which is most often misspelt.
func checkKind(o manifest.Object) error {
	kind := o.Identity().Kind
	kinds := kindsOfGroup[kind.Group]
	if kinds == nil || slices.Contains(kinds, kind.Kind) || kind.Group == applicationKind.Group && !meantForArgoCD.MatchString(kind.Kind) {
		return nil
	}
	return skipf("skewwalk knows no such kind in %s, only %s", kind.Group, strings.Join(kinds, ", "))
}

// askAlike reports whether two definitions of one Kustomization, HelmRelease, Application or ApplicationSet ask for the same objects.
func askAlike(a, b manifest.Object) bool {
	first, _ := a.Object["spec"].(map[string]any)
	second, _ := b.Object["spec"].(map[string]any)
	return !slices.ContainsFunc(strings.Fields(sections[a.Identity().Kind][""].followed), func(field string) bool {
		return field != "syncPolicy" && field != "dependsOn" && !reflect.DeepEqual(first[field], second[field])
	})
}
