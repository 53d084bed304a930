package gitops

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// generates holds the kinds that make objects in ways that are not followed.
var generates = map[schema.GroupKind]bool{
	{Group: "fluxcd.controlplane.io", Kind: "ResourceSet"}: true, {Group: "fluxcd.controlplane.io", Kind: "FluxInstance"}: true,
	{Group: "helm.cattle.io", Kind: "HelmChart"}: true, {Group: "fleet.cattle.io", Kind: "GitRepo"}: true,
	{Group: "kappctrl.k14s.io", Kind: "App"}: true, {Group: "templates.weave.works", Kind: "GitOpsSet"}: true,
}

// section is the fields of one part of a spec. Any other makes its object unchecked.
type section struct {
	followed string
	// noEffect does not change what is applied.
	noEffect string
}

var sourceSections = map[string]section{
	"":                   {"chart directory helm kustomize path plugin ref repoURL targetRevision", "name"},
	".directory":         {followed: "exclude include jsonnet recurse"},
	".directory.jsonnet": {followed: "extVars libs tlas"},
	".helm": {
		"apiVersions fileParameters ignoreMissingValueFiles kubeVersion namespace parameters releaseName skipCrds skipSchemaValidation " +
			"skipTests valueFiles values valuesObject", "passCredentials version",
	},
	".kustomize": {
		"commonAnnotations commonAnnotationsEnvsubst commonLabels components ignoreMissingComponents images kubeVersion labelIncludeTemplates " +
			"labelWithoutSelector namePrefix nameSuffix namespace patches replicas", "forceCommonAnnotations forceCommonLabels version",
	},
}

// sections has each kind's by their paths below the spec.
var sections = func() map[schema.GroupKind]map[string]section {
	const helmAction = "createNamespace disableOpenAPIValidation disableTakeOwnership disableWait disableWaitForJobs remediation strategy timeout"
	all := map[schema.GroupKind]map[string]section{
		kustomizationKind: {
			"": {
				"buildMetadata commonMetadata components dependsOn ignoreMissingComponents images kubeConfig namePrefix nameSuffix patches path " +
					"patchesJson6902 patchesStrategicMerge postBuild sourceRef suspend targetNamespace",
				"decryption deletionPolicy force healthCheckExprs healthChecks ignore interval prune retryInterval serviceAccountName timeout validation wait",
			},
			".postBuild": {followed: "substitute substituteFrom substituteStrategy"},
		},
		helmReleaseKind: {
			"": {
				"chart chartRef commonMetadata dependsOn install kubeConfig postRenderStrategy postRenderers releaseName suspend targetNamespace " +
					"upgrade values valuesFrom",
				"driftDetection healthCheckExprs interval maxHistory persistentClient rollback serviceAccountName storageNamespace test timeout " +
					"uninstall waitStrategy",
			},
			".chart.spec": {"chart ignoreMissingValuesFiles sourceRef valuesFiles version", "interval reconcileStrategy verify"},
			".install":    {"crds disableHooks disableSchemaValidation serverSideApply skipCRDs", helmAction + " replace"},
			".upgrade": {
				"disableSchemaValidation serverSideApply", helmAction + " chartNameChangeStrategy cleanupOnFail crds disableHooks force preserveValues",
			},
			".valuesFrom":              {followed: "kind literal name optional targetPath valuesKey"},
			".postRenderers.kustomize": {followed: "images patches patchesJson6902"},
		},
		applicationKind: {
			"":            {"destination source sourceHydrator sources syncPolicy", "ignoreDifferences info project revisionHistoryLimit"},
			".syncPolicy": {"managedNamespaceMetadata syncOptions", "automated retry"},
		},
		applicationSetKind: {"": {
			"generators goTemplate goTemplateOptions template templatePatch",
			"applyNestedSelectors ignoreApplicationDifferences preservedFields strategy syncPolicy",
		}},
	}
	for path, s := range sourceSections {
		for _, at := range []string{".source", ".sources", ".sourceHydrator.drySource"} {
			all[applicationKind][at+path] = s
		}
	}
	return all
}()

// unfollowed lists the fields below a path that are set, and that no section knows.
func unfollowed(known map[string]section, path string, value any) (paths []string) {
	if items, isList := value.([]any); isList {
		for _, item := range items {
			paths = append(paths, unfollowed(known, path, item)...)
		}
	}
	fields, _ := value.(map[string]any)
	s, isListed := known[path]
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch child := fields[name]; {
		case child == nil || child == false || child == "", name == "values", name == "valuesObject", name == "template":
		case isListed && !slices.Contains(strings.Fields(s.followed+" "+s.noEffect), name):
			paths = append(paths, "spec"+path+"."+name)
		default:
			paths = append(paths, unfollowed(known, path+"."+name, child)...)
		}
	}
	return paths
}

// listUnfollowed still lets the object be installed, as far as it is understood.
func (r *resolver) listUnfollowed(o manifest.Object) {
	for _, path := range unfollowed(sections[o.Identity().Kind], "", o.Object["spec"]) {
		r.skip(o.String(), o.Source, skipf("skewwalk does not follow its field %s", path))
	}
}
