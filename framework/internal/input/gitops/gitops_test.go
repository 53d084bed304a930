package gitops

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

type files = charttest.Files

const origin = "[submodule \"x\"]\n\turl = https://example.invalid/other/thing\n[remote \"origin\"]\n\turl = git@example.invalid:team/fleet.git\n"

const noHost = ", which cannot be fetched: lookup example.invalid: no such host"

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, rest)
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

func kustomization(name, spec string) string {
	if !strings.Contains(spec, "sourceRef") {
		spec += ", sourceRef: {kind: GitRepository, name: flux-system}"
	}
	return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "spec: {"+spec+"}")
}

func source(kind, name, spec string) string {
	return object(sourceGroup+"/v1", kind, name, "spec: {"+spec+"}")
}

func helmRelease(name, spec string) string {
	return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "spec: {"+spec+"}")
}

func application(name, spec string) string {
	spec = strings.ReplaceAll(spec, "HERE", "repoURL: 'https://example.invalid/team/fleet'")
	return object("argoproj.io/v1alpha1", "Application", name, "spec: {"+spec+"}")
}

func withChart(f files, dir string) files {
	for name, text := range charttest.Chart("own", "0.1.0") {
		f[dir+"/"+name] = text
	}
	return f
}

// resolve reads the source https://git.example.invalid/near from the folder "near", if there is one.
func resolve(t *testing.T, f files) (Result, error) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(f.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	sources := &download.Sources{CacheDir: t.TempDir(), Mirrors: []download.Mirror{{Prefix: "https://git.example.invalid/near", Target: dir + "/near"}}}
	return Resolve(download.With(t.Context(), sources), Request{Path: "cluster", KubeVersion: "1.34.0", Charts: &chart.Loader{}, Scratch: t.TempDir(), Secrets: &secrets.Set{}})
}

// expect compares a line for each unit and for all that is skipped.
func expect(t *testing.T, f files, want ...string) {
	t.Helper()
	result, err := resolve(t, f)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, unit := range result.Units {
		line := unit.Name + ":"
		for _, o := range unit.Objects {
			line += " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
			data := dataOf(o)
			for _, key := range slices.Sorted(maps.Keys(data)) {
				line += "," + key + "=" + data[key]
			}
		}
		for _, hook := range unit.Hooks {
			line += " (" + hook.GetName() + ")"
		}
		got = append(got, line)
	}
	for _, s := range result.Skipped {
		got = append(got, fmt.Sprintf("%s: %s: %s", s.Source, s.Subject, s.Reason))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// expectInFirstObject looks for each text in the object's JSON.
func expectInFirstObject(t *testing.T, f files, want ...string) {
	t.Helper()
	result, err := resolve(t, f)
	if err != nil {
		t.Fatal(err)
	}
	got, err := result.Units[0].Objects[0].MarshalJSON()
	for _, part := range want {
		if err != nil || !strings.Contains(string(got), part) {
			t.Errorf("got %s, %v, want %s in it", got, err, part)
		}
	}
}

func TestKustomizations(t *testing.T) {
	expect(t, files{
		".git/config":   origin,
		".sourceignore": "draft.yaml",
		"cluster/a.yaml": kustomization("apps", `path: ./apps, dependsOn: [{name: base}], targetNamespace: shop,
			patches: [{target: {name: web}, patch: '[{"op": "add", "path": "/data/patched", "value": "here"}]'}],
			postBuild: {substitute: {zone: inline}, substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: none, optional: true}]}`) +
			kustomization("base", "path: base, sourceRef: {kind: GitRepository, name: own}") +
			kustomization("flux-system", "path: ./cluster") +
			source("GitRepository", "own", "url: 'ssh://git@example.invalid:22/team/fleet'"),
		"base/kustomization.yaml": `configMapGenerator: [{name: vars, literals: [zone=a, tier=gold],
			options: {disableNameSuffixHash: true}}]`,
		"apps/web.yaml":               configMap("web", `a: "${zone}", b: "${tier}", c: "${unset:=usual}"`),
		"apps/values.yaml":            "replicas: 2",
		"apps/draft.yaml":             configMap("draft", ""),
		"apps/sub/kustomization.yaml": "namePrefix: sub-\nresources: [x.yaml]",
		"apps/sub/x.yaml":             configMap("'${tier}'", ""),
	}, "base: vars,tier=gold,zone=a", "apps: shop/sub-gold shop/web,a=inline,b=gold,c=usual,patched=here")
}

func TestWhatCannotBeResolvedIsListed(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "thing", "url: 'https://me:hunter2@example.invalid/other/thing'") +
			kustomization("theirs", "path: apps, sourceRef: {kind: GitRepository, name: thing}") +
			kustomization("paused", "path: apps, suspend: true") +
			kustomization("inflated", "path: inflated") +
			kustomization("apps", "path: apps, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}") +
			object("v1", "Secret", "vars", "stringData: {domain: 'ENC[AES256_GCM,data:x]'}, sops: {}"),
		"inflated/kustomization.yaml": "helmCharts: [{name: x, repo: 'https://charts.example.invalid'}]",
		"apps/kustomization.yaml":     "resources: [a.yaml, 'https://example.invalid/crds.yaml']",
		"apps/a.yaml":                 configMap("plain", "") + configMap("needy", "host: '${domain:=usual}'"),
	}, "cluster: vars,domain={}", "apps: plain",
		"cluster/a.yaml:4: Kustomization theirs: it needs https://example.invalid/other/thing"+noHost,
		"cluster/a.yaml:6: Kustomization paused: it is suspended",
		"cluster/a.yaml:8: Kustomization inflated: it needs https://charts.example.invalid/index.yaml, which cannot be fetched: lookup charts.example.invalid: no such host",
		"apps/kustomization.yaml: https://example.invalid/crds.yaml: it needs https://example.invalid/crds.yaml"+noHost,
		"apps/a.yaml:4: ConfigMap needy: for ${domain} it needs the Secret default/vars, which is encrypted or not in this checkout")
}

// In Flux, a targetPath of one key does not win over the inline values.
func TestHelmReleasesAndArtifacts(t *testing.T) {
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"), charttest.Chart("shop", "2.0.0"))
	expect(t, withChart(files{
		"cluster/a.yaml": kustomization("apps", "path: ./live, sourceRef: {kind: ExternalArtifact, name: apps}") +
			object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", `spec: {
			sources: [{alias: repo, kind: GitRepository, name: flux-system}],
			artifacts: [{name: apps, copy: [{from: "@repo/apps/**", to: "@artifact/live/", exclude: ["*.skip.yaml"]}]}]}`),
		"apps/x.skip.yaml": configMap("excluded", ""),
		"apps/a.yaml": source("HelmRepository", "repo", "url: '"+server.Repository+"'") +
			source("OCIRepository", "oci", "url: '"+server.Registry+"/shop', ref: {semver: 2.x}") +
			configMap("values", "values.yaml: 'mode: from', one: aimed") +
			helmRelease("a", `dependsOn: [{name: b}], targetNamespace: far, valuesFrom: [{kind: ConfigMap, name: values}],
				chart: {spec: {chart: shop, version: 1.x, sourceRef: {kind: HelmRepository, name: repo}}}`) +
			helmRelease("b", `chartRef: {kind: OCIRepository, name: oci}, values: {mode: inline},
				valuesFrom: [{kind: ConfigMap, name: values, valuesKey: one, targetPath: mode}]`) +
			helmRelease("c", `releaseName: named,
				postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '[{"op": "remove", "path": "/data/version"}]'}]}}],
				chart: {spec: {chart: ./charts/own, valuesFiles: [charts/live.yaml], sourceRef: {kind: GitRepository, name: flux-system}}}`),
		"charts/live.yaml": "mode: file",
	}, "charts/own"),
		"apps: values,one=aimed,values.yaml=mode: from", "b: default/b-shop,mode=inline,version=2.0.0",
		"a: far/far-a-shop,mode=from,version=1.0.0", "c: default/named-own,mode=file")
}

func TestApplications(t *testing.T) {
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"))
	annotated := func(name, annotation string) string {
		return configMap(name+", annotations: {argocd.argoproj.io/"+annotation+"}", "")
	}
	expect(t, withChart(files{
		"cluster/root.yaml": application("root", "source: {HERE, path: apps}"),
		"apps/a.yaml": application("late, annotations: {argocd.argoproj.io/sync-wave: '1'}", `destination: {namespace: shop},
			source: {HERE, path: own, helm: {valueFiles: [../live.yaml], parameters: [{name: mode, value: "a,b"}]}}`) +
			application("waves", "source: {HERE, path: waves, directory: {recurse: true, exclude: 'no/*'}}") +
			application("built", "source: {HERE, path: built, kustomize: {namePrefix: x-}}") +
			application("two", `sources: [{HERE, ref: values},
				{repoURL: '`+server.Repository+`', chart: shop, targetRevision: 1.0.0, helm: {valueFiles: [$values/live.yaml]}}]`) +
			application("plugged", "source: {HERE, path: waves, plugin: {name: cue}}") +
			application("theirs", "source: {repoURL: 'https://example.invalid/other/thing', path: waves}") +
			application("far", "destination: {name: edge}, source: {HERE, path: built}"),
		"live.yaml": "mode: file",
		"waves/a.yaml": annotated("last", "hook: PostSync") + annotated("third", "sync-wave: '2'") + annotated("first", "hook: PreSync") +
			annotated("failed", "hook: SyncFail") + annotated("never", "hook: Skip"),
		"waves/sub/b.yaml": configMap("second", ""), "waves/no/c.yaml": configMap("excluded", ""),
		"built/kustomization.yaml": "resources: [a.yaml]", "built/a.yaml": configMap("a", ""),
	}, "own"),
		"waves: first second third last (failed)", "built: x-a", "two: two-shop,mode=file,version=1.0.0",
		"late: shop/late-own,mode=a,b,version=0.1.0",
		"apps/a.yaml:12: Application plugged: it needs the plugin cue",
		"apps/a.yaml:14: Application theirs: it needs https://example.invalid/other/thing"+noHost,
		"apps/a.yaml:16: Application far: it goes to the cluster edge, and this walk is of in-cluster")
}

func TestApplicationSets(t *testing.T) {
	set := func(name, spec, application, path string) string {
		spec += fmt.Sprintf(`, template: {metadata: {name: '%s'},
			spec: {destination: {namespace: '%[1]s'}, source: {HERE, path: '%s'}}}`, application, path)
		spec = strings.ReplaceAll(spec, "HERE", "repoURL: 'git@example.invalid:team/fleet'")
		return object("argoproj.io/v1alpha1", "ApplicationSet", name, "spec: {"+spec+"}")
	}
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": set("list", `generators: [{clusters: {}},
			{list: {elements: [{env: dev}, {env: old}]}, selector: {matchLabels: {env: dev}}}]`, "l-{{ env }}", "apps/a") +
			set("folders", "generators: [{git: {HERE, directories: [{path: 'apps/*'}, {path: apps/b, exclude: true}]}}]",
				"d-{{path.basename}}", "{{path}}") +
			set("both", `goTemplate: true, generators: [{matrix: {generators: [{list: {elements: [{app: b}]}},
			{git: {HERE, files: [{path: 'apps/{{ .app }}/*team.json'}]}}]}}]`, "{{ .team.name | lower }}", "{{ .path.path }}"),
		"apps/a/a.yaml": configMap("a", ""), "apps/b/b.yaml": configMap("b", ""), "apps/b/team.json": `{"team": {"name": "Blue"}}`,
	}, "l-dev: l-dev/a", "d-a: d-a/a", "blue: blue/b",
		"cluster/a.yaml:2: ApplicationSet list: skewwalk does not follow its clusters generator")
}

func TestAPathOfAnotherBranchIsSkipped(t *testing.T) {
	f := files{
		".git/config": origin, ".git/HEAD": "ref: refs/heads/next\n",
		"cluster/a.yaml": source("GitRepository", "team", "url: 'https://example.invalid/team/fleet', ref: {branch: team}") +
			kustomization("theirs", "path: staging, sourceRef: {kind: GitRepository, name: team}"),
	}
	expect(t, f, "cluster/a.yaml:4: Kustomization theirs: it needs https://example.invalid/team/fleet"+noHost)
	f[".git/HEAD"] = "ref: refs/heads/team\n"
	if _, err := resolve(t, f); err == nil {
		t.Error("on that very branch the missing path is no error")
	}
}

func TestADefinitionComesBeforeItsUse(t *testing.T) {
	expect(t, files{
		"cluster/a.yaml": kustomization("use", "path: use") + kustomization("define", "path: define"),
		"use/a.yaml":     object("x.io/v1", "Thing", "one", "spec: {}"),
		"define/a.yaml":  object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.x.io", "spec: {group: x.io}"),
	}, "define: things.x.io", "use: one")
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	const inGit = "sourceRef: {kind: GitRepository, name: flux-system}"
	for want, text := range map[string]string{
		"a.yaml:2: Kustomization a: the path ./absent is not": kustomization("a", "path: ./absent"),
		"a.yaml:2: Kustomization a: spec.path cannot be a":    kustomization("a", "path: [x]"),
		"a.yaml:4: dependsOn forms a cycle: Kustomization b (cluster/a.yaml:4) -> " +
			"Kustomization c (cluster/a.yaml:6) -> Kustomization b": kustomization("a", "dependsOn: [{name: b}]") +
			kustomization("b", "dependsOn: [{name: c}]") + kustomization("c", "dependsOn: [{name: b}]"),
		"a.yaml:2: HelmRelease a: the path absent is not":    helmRelease("a", "chart: {spec: {chart: absent, "+inGit+"}}"),
		"a.yaml:2: HelmRelease a: the values file no.yaml":   helmRelease("a", "chart: {spec: {chart: own, valuesFiles: [no.yaml], "+inGit+"}}"),
		"a.yaml:2: Application a: the values file own/no.ya": application("a", "source: {HERE, path: own, helm: {valueFiles: [no.yaml]}}"),
	} {
		_, err := resolve(t, withChart(files{".git/config": origin, "cluster/a.yaml": text}, "own"))
		if err == nil || !strings.HasPrefix(err.Error(), "cluster/"+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatAPodNeedsComesBeforeIt(t *testing.T) {
	for kind, spec := range map[string]string{
		"v1, kind: ServiceAccount":                  "serviceAccountName: needed",
		"v1, kind: PersistentVolumeClaim":           "volumes: [{name: a, persistentVolumeClaim: {claimName: needed}}]",
		"scheduling.k8s.io/v1, kind: PriorityClass": "priorityClassName: needed",
		"node.k8s.io/v1, kind: RuntimeClass":        "runtimeClassName: needed",
	} {
		expect(t, files{
			"cluster/a.yaml": kustomization("use", "path: use") + kustomization("define", "path: define"),
			"use/a.yaml":     object("apps/v1", "Deployment", "web", "spec: {template: {spec: {"+spec+"}}}"),
			"define/a.yaml":  "{apiVersion: " + kind + ", metadata: {name: needed}}",
		}, "define: needed", "use: web")
	}
}
