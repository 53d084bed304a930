package input

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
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
