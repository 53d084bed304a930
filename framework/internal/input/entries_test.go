package input

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

func TestAFolderOfFilesWithAKustomizationIsBuiltAsWithK(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	bases := server.URL + "/team/bases"
	dir := charttest.Files{
		"app/kustomization.yaml":         "{namePrefix: x-, resources: ['" + bases + "//base']}",
		"mirror/base/kustomization.yaml": "configMapGenerator: [{name: a, options: {disableNameSuffixHash: true}}]",
	}.Write(t)
	mirror, err := download.ParseMirror(bases+"=mirror", dir)
	if err != nil {
		t.Fatal(err)
	}
	ctx := download.With(t.Context(), &download.Sources{Offline: true, Mirrors: []download.Mirror{mirror}})
	objects, err := (&entryReader{Prepared: &Prepared{}}).readFiles(ctx, filepath.Join(dir, "app"))
	if err != nil || len(objects) != 1 || objects[0].GetName() != "x-a" {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestInputThatSuitsAnotherFlagNamesThatFlag(t *testing.T) {
	t.Chdir(charttest.Files{
		"built/kustomization.yaml": "resources: [../plain/a.yaml]", "plain/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}}",
		"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "shop/templates/a.yaml": "",
		"plan.yaml": "{from: '1.33', to: '1.34'}", "values.yaml": "replicas: 2", "empty/README.md": "",
	}.Write(t))
	r := &entryReader{Prepared: &Prepared{}}
	file := func(path string) error { _, err := r.readFiles(t.Context(), path); return err }
	kustomize := func(dir string) error { _, err := r.kustomize(t.Context(), dir); return err }
	helm := func(dir string) error { _, err := r.charts.Load(t.Context(), chart.Reference{Chart: dir}); return err }
	for want, err := range map[string]error{
		"give its folder to -k":  file("built/kustomization.yaml"),
		"give it to --plan":      file("plan.yaml"),
		"give it to --values":    file("values.yaml"),
		"give its folder to --h": file("shop/Chart.yaml"),
		"give it as -k built":    helm("built"),
		"give it as -f plain":    helm("plain"),
		"give it as --helm shop": kustomize("shop"),
		"as -f plain":            kustomize("plain"),
		"such as clusters/prod":  r.readGitOps(t.Context(), plan.Entry{Source: plan.Source{GitOps: "empty"}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
