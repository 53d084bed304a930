package build

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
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
	if objects, err := (Builder{}).Of(ctx, filepath.Join(dir, "good"), nil).Run(); err != nil || objects[0].GetName()[:3] != "x-a" {
		t.Errorf("got %v, %v", objects, err)
	}
	if objects, err := (Builder{}).Of(ctx, filepath.Join(dir, "bad"), nil).Run(); !errors.Is(err, manifest.ErrReadsOutside) {
		t.Errorf("got %v, %v", objects, err)
	}
}
