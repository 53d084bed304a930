package gitops

import (
	"strings"
	"testing"
)

func applicationSet(name, spec string) string {
	spec = strings.ReplaceAll(spec, "HERE", "repoURL: 'https://example.invalid/team/fleet'")
	return object("argoproj.io/v1alpha1", "ApplicationSet", name, "spec: {"+spec+"}")
}

func TestAKustomizationWinsOverAChartInTheSameFolder(t *testing.T) {
	f := withChart(files{
		".git/config": origin,
		"cluster/a.yaml": application("a", "source: {HERE, path: own}") +
			application("b", "source: {HERE, path: own, helm: {version: v3}}"),
		"own/kustomization.yaml": "resources: [built.yaml]", "own/built.yaml": configMap("built", ""),
	}, "own")
	expect(t, f, "a: built", "b: b-own,mode=plain,version=0.1.0")
	f["cluster/a.yaml"] = application("a", "source: {HERE, path: own, helm: {releaseName: x}, kustomize: {namePrefix: x-}}")
	if _, err := resolve(t, f); err == nil || !strings.Contains(err.Error(), "more than one of helm, kustomize") {
		t.Errorf("got %v", err)
	}
}

func TestAnOverrideFileIsAMergePatch(t *testing.T) {
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": application("a", `source: {HERE, path: own,
			helm: {valuesObject: {db: {host: kept, port: old}}, parameters: [{name: tag, value: "1", forceString: true}]}}`),
		"own/.argocd-source-a.yaml": "helm: {valuesObject: {db: {port: new}}, parameters: [{name: size, value: '2'}], novelty: x}",
		"own/Chart.yaml":            "{apiVersion: v2, name: own, version: 1.0.0}",
		"own/templates/a.yaml":      configMap("a", `db: "{{ .Values.db.host }}:{{ .Values.db.port }}", size: "{{ kindOf .Values.size }}"`),
	}, "a: a,db=kept:new,size=string",
		"own/.argocd-source-a.yaml: Application a: skewwalk does not follow its field spec.source.helm.novelty")
}

func TestKustomizeOptionsTakeVariablesAndAsterisks(t *testing.T) {
	expectInFirstObject(t, files{
		".git/config": origin,
		"cluster/a.yaml": application("shop", `source: {HERE, path: app, targetRevision: main,
			kustomize: {commonLabels: {app: $ARGOCD_APP_NAME}, images: ['web=*:$ARGOCD_APP_SOURCE_TARGET_REVISION']}}`),
		"app/kustomization.yaml": "{resources: [a.yaml], images: [{name: web, newName: mirror/web, newTag: old}]}",
		"app/a.yaml":             object("v1", "Pod", "a", "spec: {containers: [{name: a, image: web}]}"),
	}, `"app":"shop"`, `"image":"mirror/web:main"`)
}

func TestGeneratorsAsArgoCDRunsThem(t *testing.T) {
	const template = `, template: {metadata: {name: '{{name}}'}, ` +
		`spec: {destination: {namespace: '{{values.team}}'}, source: {HERE, path: app}}}`
	expect(t, files{
		".git/config": origin,
		"cluster/a.yaml": applicationSet("blank", `generators: [{list: {elements: [{name: blank, values: {team: a}}], `+
			`template: {metadata: {}, spec: {project: '', destination: {namespace: ''}, source: {repoURL: '', path: ''}}}}}]`+template) +
			applicationSet("files", "generators: [{git: {HERE, files: [{path: '*/team.json'}], values: {more: x}}}]"+template) +
			applicationSet("two", "generators: [{list: {elements: []}, git: {HERE, files: [{path: none}]}}]"+template),
		".hidden/team.json": `{"name": "hidden", "values": {"team": "b"}}`, "shown/team.json": `{"name": "shown", "values": {"team": "c"}}`,
		"app/a.yaml": configMap("a", ""),
	}, "blank: a/a", "hidden: b/a", "shown: c/a",
		"cluster/a.yaml:6: ApplicationSet two: one of its generators is both git and list: give each its own item")
}

func TestWhatArgoCDRefusesIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"no source has the ref vales": application("a", `sources: [{HERE, ref: values},
			{HERE, path: own, helm: {valueFiles: [$vales/live.yaml], ignoreMissingValueFiles: true}}]`),
		"more than one of helm, kustomize": application("a",
			"source: {repoURL: 'http://127.0.0.1:1', chart: a, helm: {releaseName: x}, directory: {recurse: true}}"),
		"both generators of its matrix give env": applicationSet("a", `template: {metadata: {name: a}, spec: {source: {HERE, path: own}}},
			generators: [{matrix: {generators: [{list: {elements: [{env: a}]}}, {list: {elements: [{env: b}]}}]}}]`),
	} {
		_, err := resolve(t, withChart(files{".git/config": origin, "cluster/a.yaml": text, "live.yaml": "mode: file"}, "own"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAHydratorWinsOverSources(t *testing.T) {
	expect(t, files{
		".git/config": origin, "dry/a.yaml": configMap("dry", ""), "old/a.yaml": configMap("old", ""),
		"cluster/a.yaml": application("a", "sources: [{HERE, path: old}], sourceHydrator: {drySource: {HERE, path: dry}}"),
	}, "a: dry")
}
