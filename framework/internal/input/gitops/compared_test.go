package gitops

import "testing"

// The right values in this file are what Argo CD 3.5 and the controllers of Flux 2.9 gave for the same files.

// echo is a chart that prints one value as JSON.
func echo(f files, values string) files {
	f["echo/Chart.yaml"], f["echo/values.yaml"] = "{apiVersion: v2, name: echo, version: 1.0.0}", values
	f["echo/templates/a.yaml"] = configMap("a", "v: '{{ toJson .Values.v }}'")
	return f
}

func TestArgoCDsPatternsForFiles(t *testing.T) {
	directory := func(name, options string) string {
		return application(name, "source: {HERE, path: app, directory: {recurse: true, "+options+"}}")
	}
	generated := func(name, pattern string) string {
		return applicationSet(name, "generators: [{git: {HERE, files: [{path: '"+pattern+"'}]}}], "+
			"template: {metadata: {name: '"+name+"-{{name}}'}, spec: {source: {HERE, path: app/sub}}}")
	}
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": directory("excluding", "exclude: '**/a.yaml'") + directory("including", "include: '**/*.yaml'") +
			generated("one", "teams/*/team.json") + generated("two", "teams/**/team.json") + generated("folder", "./teams/a"),
		"app/a.yaml": configMap("top", ""), "app/sub/a.yaml": configMap("sub", ""),
		"teams/team.json": `{"name": "top"}`, "teams/a/b/team.json": `{"name": "deep"}`,
	}, "excluding: top", "including: sub", "one-deep: sub", "two-deep: sub", "folder-deep: sub")
}

func TestATemplateCanGiveItsParametersToAFunction(t *testing.T) {
	expect(t, files{
		".git/config": origin, "app/a.yaml": configMap("a", ""),
		"cluster/a.yaml": applicationSet("s", `goTemplate: true, generators: [{list: {elements: [{team: {name: blue}}, {}]}}],
			template: {metadata: {name: '{{ dig "team" "name" "none" . }}'}, spec: {source: {HERE, path: app}}}`),
	}, "blue: a", "none: a")
}

func TestAParameterThatIsForcedToAStringWins(t *testing.T) {
	expect(t, echo(files{
		".git/config": origin,
		"cluster/a.yaml": application("a",
			"source: {HERE, path: echo, helm: {parameters: [{name: v, value: '1', forceString: true}, {name: v, value: '2'}]}}"),
	}, ""), `a: a,v="1"`)
}

func TestKustomizeOptionsEditTheKustomization(t *testing.T) {
	expectInFirstObject(t, files{
		".git/config": origin,
		"cluster/a.yaml": application("a",
			"source: {HERE, path: app, kustomize: {commonLabels: {tier: new}, forceCommonLabels: true, images: ['mirror/web:3']}}"),
		"app/kustomization.yaml": "{resources: [a.yaml], commonLabels: {tier: old}, images: [{name: web, newName: mirror/web, newTag: '9'}]}",
		"app/a.yaml":             object("v1", "Pod", "a", "spec: {containers: [{name: a, image: web}]}"),
	}, `"tier":"new"`, `"image":"mirror/web:9"`)
}

func TestAFolderMayHoldNothing(t *testing.T) {
	expect(t, files{
		"cluster/a.yaml": kustomization("bare", "path: bare") + kustomization("empty", "path: empty") + kustomization("app", "path: app"),
		"bare/README.md": "Nothing yet.", "empty/kustomization.yaml": "{resources: [], patches: []}",
		"app/kustomization.yaml": "resources: [../empty, a.yaml]", "app/a.yaml": configMap("a", ""),
	}, "app: a")
}

func TestWhatFluxLeavesOut(t *testing.T) {
	const here, mark = "url: 'https://example.invalid/team/fleet', ", "kustomize.toolkit.fluxcd.io/"
	from := func(name string) string {
		return kustomization(name, "path: app, postBuild: {substitute: {STATE: disabled}}, sourceRef: {kind: GitRepository, name: "+name+"}")
	}
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "usual", here) + source("GitRepository", "own", here+"ignore: kustomization.yaml") +
			source("GitRepository", "sparse", here+"sparseCheckout: [app/sub]") + from("usual") + from("own") + from("sparse"),
		"app/cloudbuild.yaml": configMap("build", ""),
		"app/a.yaml": configMap("a", "") + configMap("off, annotations: {"+mark+"reconcile: Disabled}", "") +
			configMap("both, labels: {"+mark+"ssa: Ignore}, annotations: {"+mark+"ssa: Merge}", "") +
			configMap("later, annotations: {"+mark+"reconcile: '${STATE}'}", "") +
			object("kustomize.config.k8s.io/v1beta1", "Kustomization", "stray", "resources: []"),
		"app/sub/kustomization.yaml": "{namePrefix: sub-, resources: [b.yaml]}", "app/sub/b.yaml": configMap("b", ""),
	}, "usual: a sub-b", "own: a b build", "sparse: sub-b")
}

func TestAnotherRepositorysOwnIgnoreRulesCount(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "near", "url: 'https://git.example.invalid/near/thing', ignore: /app/b.yaml") +
			kustomization("theirs", "path: app, sourceRef: {kind: GitRepository, name: near}"),
		"near/thing/.sourceignore": "!a.yaml\n/app/c.yaml", ".sourceignore": "d.yaml",
		"near/thing/app/b.yaml": configMap("b", ""), "near/thing/app/c.yaml": configMap("c", ""), "near/thing/app/d.yaml": configMap("d", ""),
	}, "theirs: d")
}

func TestValuesFilesAreTheChartsDefaults(t *testing.T) {
	expect(t, echo(files{
		"cluster/a.yaml": helmRelease("a", `values: {v: {removed: null}},
			chart: {spec: {chart: echo, valuesFiles: [live.yaml], sourceRef: {kind: GitRepository, name: flux-system}}}`),
		"live.yaml": "v: {kept: 1, removed: 2}",
	}, "v: {own: 1}"), `a: default/a,v={"kept":1}`)
}

func TestAPatternsMatchesKeepTheirPathsInAnArtifact(t *testing.T) {
	expect(t, files{
		"cluster/a.yaml": kustomization("a", "path: ./out/apps, sourceRef: {kind: ExternalArtifact, name: a}") +
			object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", `spec: {
			sources: [{alias: r, kind: GitRepository, name: flux-system}],
			artifacts: [{name: a, copy: [{from: "@r/apps/web*", to: "@artifact/out/", exclude: [drafts]},
			  {from: "@r/more/", to: "@artifact/out/apps/", exclude: [".*"]}]}]}`),
		"apps/web.yaml": configMap("file", ""), "apps/web/a.yaml": configMap("folder", ""), "apps/web/drafts/a.yaml": configMap("draft", ""),
		"apps/other.yaml": configMap("other", ""), "more/a.yaml": configMap("more", ""),
	}, "a: file folder more")
}

func TestAGeneratorsValuesTakeThePlaceOfTheSets(t *testing.T) {
	expect(t, echo(files{
		".git/config": origin,
		"cluster/a.yaml": applicationSet("s", `generators: [{list: {elements: [{}], template: {spec: {source: {helm: {valuesObject: {v: {own: 1}}}}}}}}],
			template: {metadata: {name: a}, spec: {source: {HERE, path: echo, helm: {valuesObject: {v: {set: 1}}}}}}`),
	}, ""), `a: a,v={"own":1}`)
}

func TestAKustomizationsInlineValuesAreMergedWithTheChartsFile(t *testing.T) {
	for options, want := range map[string]string{
		"valuesInline: {v: {a: inline, b: null}}":                       `{"a":"inline","b":"own"}`,
		"valuesInline: {v: {a: inline, c: inline}}, valuesMerge: merge": `{"a":"own","b":"own","c":"inline"}`,
		"valuesInline: {v: {b: null}}, valuesMerge: replace":            `{"a":"own"}`,
	} {
		expect(t, echo(files{
			".git/config": origin, "cluster/a.yaml": application("a", "source: {HERE, path: .}"),
			"kustomization.yaml": "{helmGlobals: {chartHome: .}, helmCharts: [{name: echo, " + options + "}]}",
		}, "v: {a: own, b: own}"), "a: a,v="+want)
	}
}

func TestASparseCheckoutLacksTheKustomizationAboveIt(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": source("GitRepository", "sparse", "url: 'https://example.invalid/team/fleet', sparseCheckout: [apps/web]") +
			kustomization("a", "path: ./, sourceRef: {kind: GitRepository, name: sparse}"),
		"apps/kustomization.yaml": "resources: [db]", "apps/web/a.yaml": configMap("web", ""), "apps/db/a.yaml": configMap("db", ""),
	}, "a: web")
}

func TestAKustomizationsInlineNumbersAreFloats(t *testing.T) {
	f := echo(files{
		".git/config": origin, "cluster/a.yaml": application("a", "source: {HERE, path: .}"),
		"kustomization.yaml": "{helmGlobals: {chartHome: .}, helmCharts: [{name: echo, valuesInline: {v: 3}}]}",
	}, "v: 1")
	f["echo/templates/a.yaml"] = configMap("a", "v: '{{ kindOf .Values.v }}'")
	expect(t, f, "a: a,v=float64")
}
