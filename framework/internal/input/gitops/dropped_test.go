package gitops

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

const ownChart = "chart: {spec: {chart: own, sourceRef: {kind: GitRepository, name: flux-system}}}"

func TestASecondDefinitionThatDiffersIsListed(t *testing.T) {
	expect(t, files{
		".git/config":       origin,
		"cluster/prod.yaml": kustomization("apps", "path: prod, interval: 1m"),
		"cluster/same.yaml": kustomization("apps", "path: prod, interval: 2m"),
		"cluster/test.yaml": kustomization("apps", "path: test"),
		"prod/a.yaml":       configMap("prod", ""), "test/a.yaml": configMap("test", ""),
	}, "apps: prod",
		"cluster/test.yaml:2: Kustomization apps: it differs from the one of that name at cluster/prod.yaml:2, which is followed")
}

func TestAMisspeltKindIsListed(t *testing.T) {
	expect(t, files{
		"cluster/a.yaml": object("helm.toolkit.fluxcd.io/v2", "Helmrelease", "a", "spec: {}") + source("HelmRepo", "b", "") +
			object("argoproj.io/v1alpha1", "ApplicationSets", "c", "spec: {}") + object("argoproj.io/v1alpha1", "Rollout", "d", "spec: {}"),
	}, "cluster: d",
		"cluster/a.yaml:2: Helmrelease a: skewwalk knows no such kind in helm.toolkit.fluxcd.io, only HelmRelease",
		"cluster/a.yaml:4: HelmRepo b: skewwalk knows no such kind in source.toolkit.fluxcd.io, only "+
			"Bucket, ExternalArtifact, GitRepository, HelmChart, HelmRepository, OCIRepository",
		"cluster/a.yaml:6: ApplicationSets c: skewwalk knows no such kind in argoproj.io, only AppProject, Application, ApplicationSet")
}

func TestAMisplacedFieldIsListed(t *testing.T) {
	for field, text := range map[string]string{
		"spec.source.values":         application("a", "source: {HERE, path: own, values: 'mode: x'}"),
		"spec.destination.namesapce": application("a", "source: {HERE, path: own}, destination: {namesapce: x}"),
		"spec.source.helm.parameters.val": application("a",
			"source: {HERE, path: own, helm: {parameters: [{name: mode, val: x}]}}"),
		"spec.chart.spec.values":       helmRelease("a", strings.Replace(ownChart, "own", "own, values: {mode: x}", 1)),
		"spec.chart.version":           helmRelease("a", strings.Replace(ownChart, "spec", "version: 1.x, spec", 1)),
		"spec.postRenderers.patches":   helmRelease("a", ownChart+", postRenderers: [{patches: [{patch: x}]}]"),
		"spec.ref.version":             source("OCIRepository", "a", "ref: {version: 1.0.0}"),
		"spec.generators.list.element": applicationSet("a", "generators: [{list: {element: [{a: b}]}}]"),
		"spec.generators.matrix.generators.list.x": applicationSet("a",
			"generators: [{matrix: {generators: [{list: {x: z}}, {list: {}}]}}]"),
	} {
		result, err := resolve(t, withChart(files{".git/config": origin, "cluster/a.yaml": text}, "own"))
		if err != nil || len(result.Skipped) != 1 || result.Skipped[0].Reason != "skewwalk does not follow its field "+field {
			t.Errorf("%s: got %v, %v", field, result.Skipped, err)
		}
	}
}

func TestASubmoduleThatIsNotCheckedOutIsListed(t *testing.T) {
	const reason = ": the Git submodule apps/theirs is not checked out"
	expect(t, files{
		".git/config": origin, ".gitmodules": "[submodule \"theirs\"]\n\tpath = apps/theirs\n", "apps/a.yaml": configMap("a", ""),
		"cluster/a.yaml": application("deep", "source: {HERE, path: apps, directory: {recurse: true}}") +
			application("flat", "source: {HERE, path: apps}") +
			source("GitRepository", "all", "url: 'https://example.invalid/team/fleet', recurseSubmodules: true") +
			kustomization("with", "path: apps, sourceRef: {kind: GitRepository, name: all}") + kustomization("without", "path: apps"),
	}, "deep: a", "flat: a", "with: a", "without: a",
		"cluster/a.yaml:2: Application deep"+reason, "cluster/a.yaml:8: Kustomization with"+reason)
}

func TestChildrenGetARootsVariablesAsItAppliesThem(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": kustomization("root", "path: cluster, postBuild: {substitute: {ZONE: west}}") +
			configMap("vars", "HOST: '${ZONE}.example'") +
			kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"),
		"apps/a.yaml": configMap("a", "host: '${HOST}'"),
	}, "root: vars,HOST=west.example", "apps: a,host=west.example")
}

func TestOptionalValuesThatAreAbsentAreNoted(t *testing.T) {
	result, err := resolve(t, withChart(files{
		"cluster/a.yaml": helmRelease("a", ownChart+", valuesFrom: [{kind: Secret, name: s, optional: true}]"),
	}, "own"))
	const want = "HelmRelease a: it has no values from the optional Secret s, which is not in this checkout"
	if err != nil || !slices.Equal(result.Notes, []string{want}) {
		t.Errorf("got %q, %v", result.Notes, err)
	}
}

func TestPostRenderersOfBetaVersionsArePatches(t *testing.T) {
	expect(t, withChart(files{"cluster/a.yaml": helmRelease("a", ownChart+`, postRenderers: [{kustomize: {
		patchesStrategicMerge: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a-own}, data: {mode: merged}}],
		patchesJson6902: [{target: {kind: ConfigMap, name: a-own}, patch: [{op: remove, path: /data/version}]}]}}]`),
	}, "own"), "a: default/a-own,mode=merged")
}

func TestAPostRendererFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	expect(t, withChart(files{
		"cluster/a.yaml": helmRelease("a", ownChart+", postRenderers: [{kustomize: {transformers: ['"+server.URL+"/a.yaml']}}]"),
	}, "own"), "a: default/a-own,mode=plain,version=0.1.0",
		"cluster/a.yaml:2: HelmRelease a: skewwalk does not follow its field spec.postRenderers.kustomize.transformers")
}

func TestWhatIsFetchedCannotChooseTheCheckoutsTopFolder(t *testing.T) {
	const near = "https://git.example.invalid/near/thing"
	for name, f := range map[string]files{
		"an Application": {"cluster/a.yaml": application("a", "source: {repoURL: '"+near+"', path: apps}")},
		"a remote base":  {"cluster/kustomization.yaml": "resources: ['" + near + "//apps']"},
		"a chart's dependency": {
			"cluster/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, " +
				"dependencies: [{name: b, version: 1.0.0, repository: '" + near + "'}]}",
			"near/thing/b/Chart.yaml":       "{apiVersion: v2, name: b, version: 1.0.0}",
			"near/thing/b/templates/a.yaml": application("b", "source: {repoURL: 'http://127.0.0.1:1/x/y', path: private}"),
		},
		"a generator": {"cluster/a.yaml": applicationSet("s", `generators: [{git: {repoURL: '`+near+`', files: [{path: a.json}]}}],
			template: {metadata: {name: a}, spec: {source: {repoURL: '{{url}}', path: '{{folder}}'}}}`)},
	} {
		f["near/thing/apps/kustomization.yaml"], f["private/a.yaml"] = "resources: [a.yaml]", configMap("mine", "")
		f["near/thing/apps/a.yaml"] = application("b", "source: {repoURL: 'http://127.0.0.1:1/x/y', path: private}")
		f["near/thing/a.json"] = `{"url": "http://127.0.0.1:1/x/y", "folder": "private"}`
		if result, err := resolve(t, f); err != nil || len(result.Units) > 0 || len(result.Skipped) != 1 {
			t.Errorf("%s: got %d units, %v, %v", name, len(result.Units), result.Skipped, err)
		}
	}
}

func TestAVersionThatItsRepositoryLacksIsListed(t *testing.T) {
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"))
	from := func(version string) string {
		return "chart: {spec: {chart: shop, version: " + version + ", sourceRef: {kind: HelmRepository, name: repo}}}"
	}
	expect(t, files{
		"cluster/a.yaml": source("HelmRepository", "repo", "url: '"+server.Repository+"'") +
			source("OCIRepository", "oci", "url: '"+server.Registry+"/shop', ref: {semver: 0.x}") +
			helmRelease("gone", from("0.9.0")) + helmRelease("none", "chartRef: {kind: OCIRepository, name: oci}") +
			helmRelease("kept", from("1.0.0")),
	}, "kept: default/kept-shop,mode=plain,version=1.0.0",
		"cluster/a.yaml:6: HelmRelease gone: it needs "+server.Repository+", which cannot be fetched: "+server.Repository+" has no chart shop 0.9.0",
		"cluster/a.yaml:8: HelmRelease none: it needs "+server.Registry+"/shop, which cannot be fetched: it has no version 0.x")
}

func TestWhatAnEntryThatLacksSomethingDefinesIsWaitedFor(t *testing.T) {
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"))
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": helmRelease("a", "chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: repo}}}") +
			kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars, optional: true}]}") +
			kustomization("base", "path: base, postBuild: {substituteFrom: [{kind: Secret, name: absent}]}"),
		"base/a.yaml": source("HelmRepository", "repo", "url: '"+server.Repository+"'") + configMap("vars", "SIZE: large"),
		"apps/a.yaml": configMap("a", "size: '${SIZE:=small}'"),
	}, "base: vars,SIZE=large", "a: default/a-shop,mode=plain,version=1.0.0", "apps: a,size=large")
}

func TestWaitingForOneEntryLosesNoOther(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": kustomization("generate", "path: generate, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars, optional: true}]}") +
			kustomization("use", "sourceRef: {kind: ExternalArtifact, name: a}") +
			kustomization("base", "path: base, postBuild: {substituteFrom: [{kind: Secret, name: absent}]}"),
		"generate/a.yaml": object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", `spec: {
			sources: [{alias: r, kind: GitRepository, name: flux-system}], artifacts: [{name: a, copy: [{from: "@r/app/**", to: "@artifact/"}]}]}`),
		"base/a.yaml": configMap("vars", ""), "app/a.yaml": configMap("a", ""),
	}, "base: vars", "use: a")
}
