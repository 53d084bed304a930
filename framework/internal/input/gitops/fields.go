package gitops

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// section is the fields of one part of a spec. Any other makes its object unchecked.
type section struct {
	followed string
	// noEffect does not change what is applied.
	noEffect string
}

var sourceSections = map[string]section{
	"":                     {"chart directory helm kustomize path plugin ref repoURL targetRevision", "name"},
	".helm.parameters":     {followed: "forceString name value"},
	".helm.fileParameters": {followed: "name path"},
	".kustomize.replicas":  {followed: "count name"},
	".directory":           {followed: "exclude include jsonnet recurse"},
	".directory.jsonnet":   {followed: "extVars libs tlas"},
	".helm": {
		"apiVersions fileParameters ignoreMissingValueFiles kubeVersion namespace parameters releaseName skipCrds skipSchemaValidation " +
			"skipTests valueFiles values valuesObject", "passCredentials version",
	},
	".kustomize": {
		"commonAnnotations commonAnnotationsEnvsubst commonLabels components ignoreMissingComponents images kubeVersion labelIncludeTemplates " +
			"labelWithoutSelector namePrefix nameSuffix namespace patches replicas", "forceCommonAnnotations forceCommonLabels version",
	},
}

var generatorSections = map[string]section{
	".list":            {followed: "elements elementsYaml template"},
	".git":             {"directories files pathParamPrefix repoURL revision template values", "requeueAfterSeconds"},
	".git.directories": {followed: "exclude path"},
	".git.files":       {followed: "exclude path"},
	".matrix":          {followed: "generators template"},
}

// sections has each kind's by their paths below the spec.
var sections = func() map[schema.GroupKind]map[string]section {
	const helmAction = "createNamespace disableOpenAPIValidation disableTakeOwnership disableWait disableWaitForJobs remediation strategy timeout"
	const helmChart = "chart ignoreMissingValuesFiles sourceRef valuesFiles version"
	const access = "accessFrom certSecretRef interval provider proxySecretRef secretRef serviceAccountName suspend timeout verify"
	all := map[schema.GroupKind]map[string]section{
		kustomizationKind: {
			"": {
				"buildMetadata commonMetadata components dependsOn ignoreMissingComponents images kubeConfig namePrefix nameSuffix patches path " +
					"patchesJson6902 patchesStrategicMerge postBuild sourceRef suspend targetNamespace",
				"decryption deletionPolicy force healthCheckExprs healthChecks ignore interval prune retryInterval serviceAccountName timeout validation wait",
			},
			".postBuild":                {followed: "substitute substituteFrom substituteStrategy"},
			".postBuild.substituteFrom": {followed: "kind name optional"},
			".patches":                  {followed: "patch target"},
		},
		helmReleaseKind: {
			"": {
				"chart chartRef commonMetadata dependsOn install kubeConfig postRenderStrategy postRenderers releaseName suspend targetNamespace " +
					"upgrade values valuesFrom",
				"driftDetection healthCheckExprs interval maxHistory persistentClient rollback serviceAccountName storageNamespace test timeout " +
					"uninstall waitStrategy",
			},
			".chart":      {"spec", "metadata"},
			".chart.spec": {helmChart, "interval reconcileStrategy verify"},
			".install":    {"crds disableHooks disableSchemaValidation serverSideApply skipCRDs", helmAction + " replace"},
			".upgrade": {
				"disableSchemaValidation serverSideApply", helmAction + " chartNameChangeStrategy cleanupOnFail crds disableHooks force preserveValues",
			},
			".valuesFrom":                      {followed: "kind literal name optional targetPath valuesKey"},
			".postRenderers":                   {followed: "kustomize"},
			".postRenderers.kustomize":         {followed: "images patches patchesJson6902 patchesStrategicMerge"},
			".postRenderers.kustomize.patches": {followed: "patch target"},
		},
		{Group: sourceGroup, Kind: "GitRepository"}: {
			"":     {"ignore include recurseSubmodules ref sparseCheckout url", access + " gitImplementation"},
			".ref": {followed: "branch commit name semver tag"},
		},
		{Group: sourceGroup, Kind: "OCIRepository"}: {
			"":     {"ignore insecure ref url", access + " layerSelector"},
			".ref": {followed: "digest semver semverFilter tag"},
		},
		{Group: sourceGroup, Kind: "HelmRepository"}: {"": {"insecure url", access + " passCredentials type"}},
		{Group: sourceGroup, Kind: "HelmChart"}:      {"": {helmChart, access + " reconcileStrategy"}},
		generatorKind: {
			"":                {"artifacts sources", "commonMetadata"},
			".artifacts":      {"copy name", "originRevision revision"},
			".artifacts.copy": {followed: "exclude from strategy to"},
		},
		applicationKind: {
			"":             {"destination source sourceHydrator sources syncPolicy", "ignoreDifferences info project revisionHistoryLimit"},
			".destination": {followed: "name namespace server"},
			".syncPolicy":  {"managedNamespaceMetadata syncOptions", "automated retry"},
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
	for path, s := range generatorSections {
		for _, at := range []string{".generators", ".generators.matrix.generators"} {
			all[applicationSetKind][at+path] = s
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
		case child == nil || child == false || child == "":
		case isListed && !slices.Contains(strings.Fields(s.followed+" "+s.noEffect), name):
			paths = append(paths, "spec"+path+"."+name)
		case name != "values" && name != "valuesObject" && name != "template":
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
