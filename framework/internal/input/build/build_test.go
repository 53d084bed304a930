package build

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

func TestAComponentIsReadFromItsSourceAndStaysInsideThat(t *testing.T) {
	const component = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, "
	uses := func(name string) string {
		return "{configMapGenerator: [{name: a}], components: ['https://git.example.invalid/near/thing//" + name + "']}"
	}
	dir, err := filepath.EvalSymlinks(charttest.Files{
		"good/kustomization.yaml": uses("prefix"), "near/prefix/kustomization.yaml": component + "namePrefix: x-}",
		"bad/kustomization.yaml": uses("greedy"), "near/greedy/kustomization.yaml": component + "resources: [../../private]}",
		"private/kustomization.yaml": "configMapGenerator: [{name: mine}]",
	}.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	mirror := download.Mirror{Prefix: "https://git.example.invalid/near/thing", Target: filepath.Join(dir, "near")}
	ctx := download.With(t.Context(), &download.Sources{Offline: true, Mirrors: []download.Mirror{mirror}})
	if objects, err := (Builder{}).Run(ctx, filepath.Join(dir, "good"), nil); err != nil || objects[0].GetName()[:3] != "x-a" {
		t.Errorf("got %v, %v", objects, err)
	}
	if objects, err := (Builder{}).Run(ctx, filepath.Join(dir, "bad"), nil); !errors.Is(err, download.ErrOutside) {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestAComponentCannotLeaveThroughALink(t *testing.T) {
	const component = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, "
	for name, f := range map[string]charttest.Files{
		"its folder": {"near/c": charttest.LinkTo("../private/c")},
		"a base":     {"near/c/kustomization.yaml": component + "resources: [base]}", "near/c/base": charttest.LinkTo("../../private")},
		"its kustomization": {
			"near/c/kustomization.yaml": charttest.LinkTo("other.yaml"), "near/c/other.yaml": component + "resources: [../../private]}",
		},
	} {
		f["app/kustomization.yaml"] = "components: ['https://git.example.invalid/near/thing//c']"
		f["private/kustomization.yaml"], f["private/c/kustomization.yaml"] = "configMapGenerator: [{name: mine}]", component+"namePrefix: x-}"
		dir := f.Write(t)
		mirror, err := download.ParseMirror("https://git.example.invalid/near/thing=near", dir)
		if err != nil {
			t.Fatal(err)
		}
		ctx := download.With(t.Context(), &download.Sources{Offline: true, Mirrors: []download.Mirror{mirror}})
		if objects, err := (Builder{}).Run(ctx, filepath.Join(dir, "app"), nil); !errors.Is(err, download.ErrOutside) {
			t.Errorf("%s: got %v, %v", name, objects, err)
		}
	}
}

const builtin = "{apiVersion: builtin, metadata: {name: a}, kind: "

func TestAPluginsFileIsReadFromItsMirror(t *testing.T) {
	const files = "http://127.0.0.1:1/files"
	dir := charttest.Files{
		"app/kustomization.yaml": "generators: [../plugins]", "plugins/kustomization.yaml": "resources: [a.yaml]",
		"plugins/a.yaml": builtin + "ConfigMapGenerator, files: ['" + files + "/a.yaml']}", "mirror/a.yaml": "mirrored",
	}.Write(t)
	mirror, err := download.ParseMirror(files+"=mirror", dir)
	if err != nil {
		t.Fatal(err)
	}
	ctx := download.With(t.Context(), &download.Sources{Offline: true, Mirrors: []download.Mirror{mirror}})
	objects, err := (Builder{}).Run(ctx, filepath.Join(dir, "app"), nil)
	if err != nil || fmt.Sprint(objects[0].Object["data"]) != "map[a.yaml:mirrored]" {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestAFolderOfPluginsKeepsThemAllAndTheirOrder(t *testing.T) {
	prefix := func(name, metadata string) string {
		return "---\n{apiVersion: builtin, kind: PrefixTransformer, fieldSpecs: [{path: metadata/name}], prefix: " + name +
			"-, metadata: {name: " + name + ", " + metadata + "}}\n"
	}
	dir := charttest.Files{
		"app/kustomization.yaml":     "{resources: [a.yaml], transformers: [../plugins]}",
		"app/a.yaml":                 "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}",
		"plugins/kustomization.yaml": "{resources: [a.yaml], sortOptions: {order: legacy}}",
		"plugins/a.yaml":             prefix("b", "annotations: {config.kubernetes.io/local-config: 'true'}") + prefix("a", ""),
	}.Write(t)
	objects, err := (Builder{}).Run(t.Context(), filepath.Join(dir, "app"), nil)
	if err != nil || objects[0].GetName() != "a-b-app" || len(objects[0].GetAnnotations()) > 0 {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestFoldersOfPluginsCannotUseEachOther(t *testing.T) {
	dir := charttest.Files{"a/kustomization.yaml": "transformers: [../b]", "b/kustomization.yaml": "transformers: [../a]"}.Write(t)
	if _, err := (Builder{}).Run(t.Context(), filepath.Join(dir, "a"), nil); err == nil || !strings.Contains(err.Error(), "cycle") {
		t.Errorf("got %v", err)
	}
}

func TestKustomizeFetchesNothingItself(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was fetched, though offline", r.URL)
	}))
	defer server.Close()
	ctx := download.With(t.Context(), &download.Sources{Offline: true})
	for n, text := range []string{
		"resources: [URL]", "resources: [" + strings.ToUpper(server.URL) + "/upper.yaml]", "patchesStrategicMerge: [URL]",
		"patchesJson6902: [{path: URL, target: {name: a}}]", "replacements: [{path: URL}]", "openapi: {path: URL}",
		"secretGenerator: [{name: a, files: [URL]}]", "configMapGenerator: [{name: a, envs: [URL]}]",
		"transformers: [plugin.yaml]", `transformers: ["` + builtin + `PatchStrategicMergeTransformer, paths: [URL]}"]`,
		`transformers: ["` + builtin + `ReplacementTransformer, replacements: [{path: URL}]}"]`,
		`generators: ["` + builtin + `ConfigMapGenerator, files: [URL]}"]`,
		"transformers: [patched]", "validators: [patched]", "generators: [renamed]",
	} {
		withURL := strings.NewReplacer("URL", fmt.Sprintf("'%s/%d.yaml'", server.URL, n)).Replace
		plugin := withURL(builtin + "PatchTransformer, path: URL}")
		patching := func(field, value string) string {
			return withURL(`{resources: [a.yaml], patches: [{target: {name: a}, patch: "- {op: add, path: /` + field + `, value: ` + value + `}"}]}`)
		}
		dir := charttest.Files{
			"kustomization.yaml": withURL(text), "plugin.yaml": plugin,
			"patched/kustomization.yaml": patching("path", "URL"), "patched/a.yaml": builtin + "PatchTransformer}",
			"renamed/kustomization.yaml": patching("apiVersion", "builtin"),
			"renamed/a.yaml":             withURL("{apiVersion: v1, kind: ConfigMapGenerator, metadata: {name: a}, files: [URL]}"),
		}.Write(t)
		if _, err := (Builder{}).Run(ctx, dir, nil); !errors.Is(err, download.ErrUnreachable) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
