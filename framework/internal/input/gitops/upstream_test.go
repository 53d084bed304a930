package gitops

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

func TestArgoCDsOwnRules(t *testing.T) {
	expect(t, withChart(files{
		".git/config": origin,
		"cluster/a.yaml": application("empty", "source: {HERE, path: built, directory: {}, helm: {valueFiles: []}}") +
			application("last", "sources: [{HERE, path: one}, {HERE, path: two}]") +
			application("managed", `destination: {namespace: strict}, source: {HERE, path: two},
				syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {a: b}}}`) +
			application("globs", "source: {HERE, path: own, helm: {valueFiles: ['../values/**/*.yaml']}}") +
			application("named", "source: {HERE, path: own, helm: {valueFiles: ['../$ARGOCD_APP_NAME.yaml']}}") +
			application("claims", "source: {HERE, path: asks, helm: {kubeVersion: 1.20.0, apiVersions: [x.io/v1], skipSchemaValidation: true}}") +
			application("dry", "sourceHydrator: {drySource: {HERE, path: one}, syncSource: {path: elsewhere}}") +
			application("new", "source: {HERE, path: two, helm: null, novelty: true}"),
		"built/kustomization.yaml": "resources: [../one/a.yaml]",
		"one/a.yaml":               configMap("a", "from: one"), "one/notes.yaml": "{{ this is: [not YAML",
		"two/a.yaml":    configMap("a", "from: two"),
		"values/1.yaml": "mode: first", "values/2/deep.yaml": "mode: deep", "named.yaml": "mode: named",
		"asks/Chart.yaml": "{apiVersion: v2, name: asks, version: 1.0.0}", "asks/values.schema.json": `{"required": ["absent"]}`,
		"asks/templates/a.yaml": configMap("asks", `v: "{{ .Capabilities.KubeVersion.Minor }}", x: "{{ .Capabilities.APIVersions.Has "x.io/v1" }}"`),
	}, "own"),
		"empty: a,from=one", "last: a,from=two", "managed: strict", "managed: strict/a,from=two", "globs: globs-own,mode=deep,version=0.1.0",
		"named: named-own,mode=named,version=0.1.0", "claims: asks,v=20,x=true", "dry: a,from=one", "new: a,from=two",
		"cluster/a.yaml:17: Application new: skewwalk does not follow its field spec.source.novelty")
}

func TestAMatrixMergesDeeplyAndItsSelectorTakesURLs(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": object("argoproj.io/v1alpha1", "ApplicationSet", "s", strings.ReplaceAll(`spec: {
			goTemplate: true, goTemplateOptions: [missingkey=error], generators: [{matrix: {generators: [
			  {list: {elements: [{url: "https://a", values: {one: x}}, {url: "https://b"}]}, selector: {matchLabels: {url: "https://a"}}},
			  {git: {HERE, directories: [{path: "apps/**"}], values: {two: "{{ .path.basename }}"}}}]}}],
			template: {metadata: {name: "{{ .values.one }}-{{ .values.two }}"}, spec: {source: {HERE, path: "{{ .path.path }}"}}}}`,
			"HERE", "repoURL: 'https://example.invalid/team/fleet'")),
		"apps/a/a.yaml": configMap("a", ""), "apps/a/a/deeper.yaml": configMap("deeper", ""),
	}, "x-a: a")
}

func TestFluxsOwnRules(t *testing.T) {
	server := charttest.Serve(t, charttest.Chart("shop", "v1.1.0"), charttest.Chart("shop", "v1.2.0"), charttest.Chart("shop", "1.0.0"))
	const hook = "hook, annotations: {helm.sh/hook: pre-install}"
	f := withChart(files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "mine", "url: 'https://example.invalid/team/fleet'") +
			kustomization("root", "path: ./cluster, sourceRef: {kind: GitRepository, name: mine}, postBuild: {substitute: {dir: apps}}") +
			kustomization("apps", "path: './${dir}', components: [../absent], ignoreMissingComponents: true"),
		"apps/a.yaml": configMap("ignored, annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}", "") + configMap("v", "mode: 'a,b=c'") +
			source("OCIRepository", "oci", "url: '"+server.Registry+"/shop', ref: {semver: 1.x, semverFilter: '^v1.1'}") +
			helmRelease("a", "chartRef: {kind: OCIRepository, name: oci}, valuesFrom: [{kind: ConfigMap, name: v, valuesKey: mode, targetPath: mode, literal: true}]") +
			helmRelease("b", `install: {disableSchemaValidation: true}, commonMetadata: {annotations: {a: b}},
				chart: {spec: {chart: own, sourceRef: {kind: GitRepository, name: flux-system}}},
				postRenderers: [{kustomize: {patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: hook}, data: {a: b}}'}]}}]`) +
			object("fluxcd.controlplane.io/v1", "ResourceSet", "set", "spec: {}"),
	}, "own")
	f["own/templates/hook.yaml"], f["own/values.schema.json"] = configMap(hook, ""), `{"required": ["absent"]}`
	expect(t, f, "apps: v,mode=a,b=c set", "a: default/a-shop,mode=a,b=c,version=v1.1.0", "b: default/b-own,mode=plain,version=0.1.0",
		"apps/a.yaml:14: ResourceSet set: what a ResourceSet generates is not followed")
}

func TestFluxMergesImages(t *testing.T) {
	k := &types.Kustomization{Images: []types.Image{{Name: "web", NewName: "mirror/web", NewTag: "1"}}}
	objects, err := manifest.Decode("a.yaml", []byte(kustomization("apps", "images: [{name: web, newTag: '2'}]")))
	if err == nil {
		err = (&resolver{Request: Request{Scratch: t.TempDir()}}).generateKustomization(k, objects[0])
	}
	if err != nil || len(k.Images) != 1 || k.Images[0].NewName != "mirror/web" || k.Images[0].NewTag != "2" {
		t.Errorf("got %+v: %v", k.Images, err)
	}
}

func TestOtherSourcesAreReadAndKeptToThemselves(t *testing.T) {
	expect(t, withChart(files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "near", "url: 'git@git.example.invalid:near/thing.git'") +
			kustomization("theirs", "path: base, sourceRef: {kind: GitRepository, name: near}") +
			kustomization("greedy", "path: greedy, sourceRef: {kind: GitRepository, name: near}") + kustomization("ours", "path: apps"),
		"apps/kustomization.yaml": `{namePrefix: x-, resources: ['https://git.example.invalid/near/thing//base?ref=v1'],
			helmCharts: [{name: own, releaseName: r, valuesInline: {mode: inline}}]}`,
		"near/thing/base/kustomization.yaml": "resources: [a.yaml]", "near/thing/base/a.yaml": configMap("a", ""),
		"near/thing/greedy/kustomization.yaml": "configMapGenerator: [{name: loot, files: [../../../private]}]", "private": "mine",
	}, "apps/charts/own"), "theirs: a", "ours: x-a x-r-own,mode=inline,version=0.1.0",
		"cluster/a.yaml:6: Kustomization greedy: it needs ../../private, which leads outside its repository")
}

// The names are those of the CRDs of kustomize-controller, helm-controller and Argo CD.
func TestEveryUpstreamFieldIsFollowedOrHasNoEffectOrIsUnchecked(t *testing.T) {
	for _, c := range []struct {
		kind                   schema.GroupKind
		path, names, unchecked string
	}{
		{kustomizationKind, "", `buildMetadata commonMetadata components decryption deletionPolicy dependsOn force healthCheckExprs healthChecks ignore
			ignoreMissingComponents images interval kubeConfig namePrefix nameSuffix patches path postBuild prune retryInterval serviceAccountName sourceRef
			suspend targetNamespace timeout wait novelty`, "spec.novelty"},
		{helmReleaseKind, "", `chart chartRef commonMetadata dependsOn driftDetection healthCheckExprs install interval kubeConfig maxHistory persistentClient
			postRenderStrategy postRenderers releaseName rollback serviceAccountName storageNamespace suspend targetNamespace test timeout uninstall upgrade
			values valuesFrom waitStrategy`, ""},
		{helmReleaseKind, ".install", `crds createNamespace disableHooks disableOpenAPIValidation disableSchemaValidation disableTakeOwnership disableWait
			disableWaitForJobs remediation replace serverSideApply skipCRDs strategy timeout`, ""},
		{helmReleaseKind, ".upgrade", `chartNameChangeStrategy cleanupOnFail crds disableHooks disableOpenAPIValidation disableSchemaValidation
			disableTakeOwnership disableWait disableWaitForJobs force preserveValues remediation serverSideApply strategy timeout`, ""},
		{schema.GroupKind{Group: sourceGroup, Kind: "GitRepository"}, "", `ignore include interval provider proxySecretRef recurseSubmodules ref
			secretRef serviceAccountName sparseCheckout suspend timeout url verify novelty`, "spec.novelty"},
		{schema.GroupKind{Group: sourceGroup, Kind: "OCIRepository"}, "", `certSecretRef ignore insecure interval layerSelector provider
			proxySecretRef ref secretRef serviceAccountName suspend timeout url verify novelty`, "spec.novelty"},
		{schema.GroupKind{Group: sourceGroup, Kind: "HelmRepository"}, "", `accessFrom certSecretRef insecure interval passCredentials provider
			secretRef suspend timeout type url novelty`, "spec.novelty"},
		{schema.GroupKind{Group: sourceGroup, Kind: "HelmChart"}, "", `chart ignoreMissingValuesFiles interval reconcileStrategy sourceRef suspend
			valuesFiles verify version novelty`, "spec.novelty"},
		{generatorKind, "", "artifacts commonMetadata pathPattern sources", "spec.pathPattern"},
		{applicationKind, "", "destination ignoreDifferences info project revisionHistoryLimit source sourceHydrator sources syncPolicy", ""},
		{applicationKind, ".source", "chart directory helm kustomize name path plugin ref repoURL tagPrefix targetRevision", "spec.source.tagPrefix"},
		{applicationKind, ".source.directory", "disableExtensionFilter exclude include jsonnet recurse", "spec.source.directory.disableExtensionFilter"},
		{applicationKind, ".sources.helm", `apiVersions fileParameters ignoreMissingValueFiles kubeVersion namespace parameters passCredentials releaseName
			skipCrds skipSchemaValidation skipTests valueFiles values valuesObject version`, ""},
		{applicationKind, ".source.kustomize", `apiVersions commonAnnotations commonAnnotationsEnvsubst commonLabels components forceCommonAnnotations
			forceCommonLabels ignoreMissingComponents images kubeVersion labelIncludeTemplates labelWithoutSelector namePrefix nameSuffix namespace patches
			replicas version`, "spec.source.kustomize.apiVersions"},
		{applicationSetKind, "", `applyNestedSelectors generators goTemplate goTemplateOptions ignoreApplicationDifferences preservedFields strategy
			syncPolicy template templatePatch`, ""},
	} {
		set := map[string]any{}
		for name := range strings.FieldsSeq(c.names) {
			set[name] = true
		}
		if got := strings.Join(unfollowed(sections[c.kind], c.path, set), " "); got != c.unchecked {
			t.Errorf("%s%s: %q is unchecked, want %q", c.kind.Kind, c.path, got, c.unchecked)
		}
	}
}

func TestARootUsesItsOwnVariables(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/root.yaml": object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "root",
			`spec: {path: "./${WHERE}", sourceRef: {kind: GitRepository, name: flux-system}, postBuild: {substitute: {WHERE: cluster, FULL: "the-${WHERE}"}}}`),
		"cluster/a.yaml": configMap("a", `in: "${FULL}"`),
	}, "root: a,in=the-cluster")
}

func TestARootsVariablesThatCannotBeReadAreNotBlank(t *testing.T) {
	const unreadable = "it needs the Secret default/secret, which is encrypted or not in this checkout"
	root := func(spec string) string {
		return kustomization("root", spec+`, postBuild: {substitute: {HOST: "${NAME}.example", URL: "https://${DOMAIN:=usual}"},
			substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: secret}]}`)
	}
	f := files{
		".git/config":    origin,
		"cluster/a.yaml": configMap("host", `a: "${HOST}"`) + configMap("url", `a: "${URL}"`) + configMap("patched", ""),
		"cluster/root.yaml": root(`path: "./${WHERE}",
			patches: [{target: {name: patched}, patch: '[{"op": "add", "path": "/data/a", "value": "${DOMAIN}"}]'}]`),
		"cluster/vars.yaml": configMap("vars", "NAME: shop, WHERE: cluster"),
	}
	for _, secret := range []string{"", object("v1", "Secret", "secret", "stringData: {DOMAIN: 'ENC[AES256_GCM,data:x]'}, sops: {}")} {
		f["cluster/secret.yaml"] = secret
		installed := "root: host,a=shop.example vars,NAME=shop,WHERE=cluster"
		if secret != "" {
			installed = "root: host,a=shop.example vars,NAME=shop,WHERE=cluster secret,DOMAIN={}"
		}
		expect(t, f, installed,
			"cluster/a.yaml:6: ConfigMap patched: for ${DOMAIN} "+unreadable,
			"cluster/a.yaml:4: ConfigMap url: for ${URL} "+unreadable,
			"cluster/root.yaml:2: Kustomization root: for ${DOMAIN} "+unreadable)
	}
	f["cluster/root.yaml"] = root(`path: cluster, commonMetadata: {annotations: {a: "${DOMAIN}"}}`)
	expect(t, f, "cluster/root.yaml:2: Kustomization root: for ${DOMAIN} "+unreadable)
}

func TestAChildIsNoRootForWantOfAVariable(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": kustomization("child", `path: "./cluster/${PART}", postBuild: {substitute: {OTHER: x}}`) +
			kustomization("root", "path: cluster, postBuild: {substitute: {PART: ../apps}}"),
		"apps/a.yaml": configMap("a", ""),
	}, "child: a")
}

func TestADefaultForWantOfAnOptionalSourceIsNoted(t *testing.T) {
	result, err := resolve(t, files{
		"cluster/a.yaml": kustomization("a", `path: apps,
			postBuild: {substitute: {A: b}, substituteFrom: [{kind: Secret, name: s, optional: true}]}`),
		"apps/a.yaml": configMap("a", `a: "${A}", b: "${SIZE:=1}"`),
	})
	const want = "Kustomization a: ${SIZE} is blank or has its default, since the optional Secret s is not in this checkout"
	if err != nil || !slices.Equal(result.Notes, []string{want}) {
		t.Errorf("got %q, %v", result.Notes, err)
	}
}

func TestAnOverrideFileSetsOnlyAToolsOptions(t *testing.T) {
	f := withChart(files{".git/config": origin, "cluster/a.yaml": application("a", "source: {HERE, path: own}")}, "own")
	f["own/.argocd-source.yaml"] = "path: elsewhere\nhelm: {releaseName: over}"
	expect(t, f, "a: over-own,mode=plain,version=0.1.0")
	f["own/.argocd-source.yaml"] = "helm:\n\treleaseName: over"
	if _, err := resolve(t, f); err == nil || !strings.Contains(err.Error(), "own/.argocd-source.yaml:2: invalid YAML") {
		t.Errorf("got %v", err)
	}
}

func TestJsonnetIsEvaluatedInsideItsRepository(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": application("own", `source: {HERE, path: own, directory: {jsonnet: {libs: [lib],
			tlas: [{name: name, value: $ARGOCD_APP_NAME}], extVars: [{name: size, value: '1 + 1', code: true}]}}}`) +
			application("greedy", "source: {repoURL: 'https://git.example.invalid/near/thing', path: greedy}"),
		"own/a.jsonnet":               `function(name) [(import "map.libsonnet")(name, std.extVar("size"))]`,
		"lib/map.libsonnet":           `function(name, size) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}, data: {size: "" + size}}`,
		"near/thing/greedy/a.jsonnet": `importstr "../../../private"`, "private": "mine",
	}, "own: own,size=2", "cluster/a.yaml:5: Application greedy: it needs ../../private, which leads outside its repository")
}

func TestASchemaOnAnotherHostDoesNotRefuseItsChart(t *testing.T) {
	f := withChart(files{".git/config": origin, "cluster/a.yaml": application("a", "source: {HERE, path: own}")}, "own")
	f["own/values.schema.json"] = `{"$ref": "https://schemas.example.invalid/values.json"}`
	expect(t, f, "a: a-own,mode=plain,version=0.1.0")
}

func TestTheBootstrapArtifactMayBePushedFromAFolder(t *testing.T) {
	const from = ", sourceRef: {kind: OCIRepository, name: flux-system}"
	for name, defined := range map[string]string{"by flux-operator": "", "in the folder": source("OCIRepository", "flux-system", "url: oci://example.invalid/a")} {
		t.Run(name, func(t *testing.T) {
			expect(t, files{
				".git/config": origin, "cluster": charttest.LinkTo("kubernetes/clusters/prod"),
				"kubernetes/clusters/prod/a.yaml": defined + kustomization("apps", "path: ./apps"+from) + kustomization("both", "path: ./both"+from),
				"kubernetes/apps/a.yaml":          configMap("app", ""),
				"kubernetes/both/a.yaml":          configMap("pushed", ""), "both/a.yaml": configMap("not-pushed", ""),
			}, "apps: app", "both: pushed")
		})
	}
}
