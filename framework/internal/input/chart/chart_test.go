package chart

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/charttest"
)

func serve(t *testing.T) charttest.Server {
	t.Helper()
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"), charttest.Chart("shop", "1.1.0"), charttest.Chart("shop", "2.0.0"))
	home := charttest.Files{
		"repositories.yaml": fmt.Sprintf("repositories: [{name: mine, url: %q, username: me, password: %s}]", server.Private, charttest.Password),
	}.Write(t)
	for _, name := range []string{"HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, home)
	}
	return server
}

func TestLoad(t *testing.T) {
	server := serve(t)
	for ref, want := range map[Reference]string{
		{Chart: "shop", Repository: server.Repository}:                "shop 2.0.0",
		{Chart: "shop", Repository: server.Private, Version: "1.x"}:   "shop 1.1.0",
		{Chart: "mine/shop", Version: "1.0.0"}:                        "shop 1.0.0",
		{Chart: server.Private + "/shop-1.1.0.tgz"}:                   "shop 1.1.0",
		{Chart: server.Registry + "/shop"}:                            "shop 2.0.0",
		{Chart: server.Registry + "/shop:1.0.0"}:                      "shop 1.0.0",
		{Chart: "shop", Repository: server.Registry, Version: "<2"}:   "shop 1.1.0",
		{Chart: ".", Dir: charttest.Chart("local", "0.1.0").Write(t)}: "local 0.1.0",
	} {
		c, err := new(Loader).Load(t.Context(), ref)
		if err != nil || c.String() != want {
			t.Errorf("%+v: got %v, %v; want %s", ref, c, err, want)
		}
	}
}

func TestLoadRefuses(t *testing.T) {
	server := serve(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	loop := charttest.Files{"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: a, repository: 'file://.'}]}"}
	for _, c := range []struct {
		ref         Reference
		want        string
		unreachable bool
	}{
		{Reference{Chart: "./absent"}, "no such folder", false},
		{Reference{Chart: loop.Write(t)}, "depends on itself", false},
		{Reference{Chart: "shop", Repository: server.Repository, Version: "3.0.0"}, "has no chart shop 3.0.0", false},
		{Reference{Chart: "shop", Repository: strings.Replace(server.Private, "//", "//me:hunter2@", 1)}, "401", false},
		{Reference{Chart: server.Registry + "/shop:3.0.0"}, "not found", false},
		{Reference{Chart: server.Repository + "/index.yaml"}, "is not a chart", false},
		{Reference{Chart: "shop", Repository: closed.URL}, "refused", true},
		{Reference{Chart: strings.Replace(closed.URL, "http", "oci", 1) + "/shop"}, "refused", true},
	} {
		_, err := new(Loader).Load(t.Context(), c.ref)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q and no secret", c.ref, err, c.want)
		}
		if errors.Is(err, download.ErrUnreachable) != c.unreachable {
			t.Errorf("unreachable is not %t for %v", c.unreachable, err)
		}
	}
}

func TestDependenciesAreFetchedWithoutAWriteToTheChart(t *testing.T) {
	server := serve(t)
	dir := charttest.Files{
		"top/Chart.yaml": `{apiVersion: v2, name: top, version: 1.0.0, dependencies: [
			{name: shop, alias: locked, version: 1.x, repository: "@mine"},
			{name: shop, alias: pulled, version: 2.x, repository: "` + server.Registry + `"},
			{name: extra, version: 1.0.0, repository: "file://../extra", condition: extra.enabled}]}`,
		"top/Chart.lock":         "dependencies: [{name: shop, version: 1.0.0, repository: '@mine'}]",
		"extra/Chart.yaml":       "{apiVersion: v2, name: extra, version: 1.0.0}",
		"extra/crds/things.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.x.io}}",
	}.Write(t)
	c, err := new(Loader).Load(t.Context(), Reference{Chart: "top", Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	// Switching a dependency off once must not lose it for later renders.
	for definitions, enabled := range []string{"false", "true"} {
		release := Release{Name: "r", Chart: c}
		err := errors.Join(
			release.Values.MergeText("a", []byte("locked: {mode: first}\npulled: {mode: first}")),
			release.Values.MergeText("b", []byte("\xff\xfe"+strings.Join(strings.Split("locked: {mode: second}", ""), "\x00")+"\x00")),
			release.Values.Set("pulled.mode=set,extra.enabled="+enabled))
		rendered, renderErr := release.Template(t.Context(), "1.34.0")
		if err != nil || renderErr != nil {
			t.Fatal(err, renderErr)
		}
		got := fmt.Sprint(rendered.Objects[0].Object["data"], rendered.Objects[1].Object["data"])
		if got != "map[mode:second version:1.0.0] map[mode:set version:2.0.0]" || len(rendered.CRDs) != definitions {
			t.Errorf("got %s and %v", got, rendered.CRDs)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "top", "charts")); err == nil {
		t.Error("the chart's folder was written to")
	}
}

func TestBadValuesAreNotQuoted(t *testing.T) {
	var v Values
	for want, err := range map[string]error{
		"f:2: invalid YAML": v.MergeText("f", []byte("a: b\nc: d: hunter2")),
		"must be a mapping": v.MergeText("f", []byte("- hunter2")),
		`"password" cannot`: v.Set("password=a,hunter2"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestASchemaReadsNoOtherFile(t *testing.T) {
	const strict = `{"required": ["marker"]}`
	private := filepath.Join(charttest.Files{"private": strict}.Write(t), "private")
	for schema, isRead := range map[string]bool{
		strict: true, `{"$ref": "file://` + private + `"}`: false, `{"$ref": "` + private + `"}`: false,
	} {
		f := charttest.Chart("shop", "1.0.0")
		f["values.schema.json"] = schema
		c, err := new(Loader).Load(t.Context(), Reference{Chart: f.Write(t)})
		if err == nil {
			_, err = Release{Name: "r", Chart: c}.Template(t.Context(), "1.34.0")
		}
		if strings.Contains(fmt.Sprint(err), "marker") != isRead {
			t.Errorf("%s: got %v", schema, err)
		}
	}
}
