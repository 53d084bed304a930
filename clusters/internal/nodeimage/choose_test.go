package nodeimage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// fakeEngine holds some images and can pull one tag. Its only registry is on
// loopback, and lists the published tags or, without any, refuses to answer.
func fakeEngine(t *testing.T, held, published, pullable string) engine.CLI {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if published == "" {
			w.WriteHeader(http.StatusForbidden)
		} else if r.URL.Path == "/v2/hub/kindest/node/tags/list" {
			_ = json.NewEncoder(w).Encode(map[string][]string{"tags": strings.Fields(published)})
		}
	}))
	t.Cleanup(registry.Close)
	path := filepath.Join(t.TempDir(), "engine")
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in
info*) echo '{"host": {"arch": "amd64"}, "registries": {"docker.io": {"Location": "%s/hub", "Insecure": true}}}';;
images*) echo '%s';;
image\ inspect*) for image in %[2]s; do [ $image != "$5" ] || exit 0; done; exit 1;;
pull*:%s) echo Copying blob >&2;;
*) echo Error: not found >&2; exit 1;;
esac`, registry.Listener.Addr(), held, pullable)
	if err := os.WriteFile(path, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return engine.CLI(path)
}

func TestGet(t *testing.T) {
	t.Setenv("PATH", "")
	const published = "latest v1.35.0 v1.36.1 v1.36.10 v1.36.2 v1.36 v1.37.0"
	for name, c := range map[string]struct{ release, choice, held, published, pullable, want, wantError string }{
		"its own image":    {held: "kindest/node:v1.36.1 kindest/node:v1.36.3 kindest/node:v1.36.7", want: "kindest/node:v1.36.3"},
		"one of its minor": {held: "kindest/node:v1.37.0 kindest/node:v1.36.1 other/node:v1.36.3", want: "kindest/node:v1.36.1"},
		"its own tag":      {release: "1.36.2", published: published, pullable: "v1.36.2", want: "docker.io/kindest/node:v1.36.2"},
		"a minor without patch 0": {
			release: "1.36", held: "kindest/node:v1.37.0", published: published, pullable: "v1.36.10", want: "docker.io/kindest/node:v1.36.10",
		},
		"a minor before its first image":     {release: "1.99.0", published: published, pullable: "v1.37.0", want: "docker.io/kindest/node:v1.37.0"},
		"never another known minor":          {release: "1.34.3", published: published, wantError: "has no image of 1.34, and "},
		"a registry only the engine reaches": {choice: Official, pullable: "v1.36.1", want: "docker.io/kindest/node:v1.36.1"},
		"a named image without a manifest":   {choice: "example.test/node:mine", pullable: "mine", want: "example.test/node:mine"},
		"nothing official":                   {choice: Official, wantError: "cannot pull it (Error: not found)"},
		"built after a failed pull":          {published: published, held: builtName(runtime.GOARCH), want: builtName(runtime.GOARCH)},
		"nothing at all":                     {wantError: "buil"},
	} {
		request := Request{c.choice, skew.MustParse("1.36.3"), fakeEngine(t, c.held, c.published, c.pullable), runtime.GOARCH}
		if c.release != "" {
			request.Version = skew.MustParse(c.release)
		}
		said := ""
		image, err := Get(t.Context(), request, t.TempDir(), func(format string, args ...any) { said += fmt.Sprintf(format, args...) })
		if c.wantError != "" {
			if err == nil || !strings.Contains(err.Error(), c.wantError) {
				t.Errorf("%s: got error %v", name, err)
			}
		} else if err != nil || image != c.want || strings.Contains(said, "MB to download") != (c.pullable != "") {
			t.Errorf("%s: got %q, %v, and it said %q", name, image, err, said)
		}
	}
}

func TestCheckAsksButDoesNotPull(t *testing.T) {
	for published, found := range map[string]bool{"v1.36.1": true, "v1.35.0": false, "": false} {
		err := Check(t.Context(), Request{Official, skew.MustParse("1.36"), fakeEngine(t, "", published, "v1.36.0"), runtime.GOARCH})
		if (err == nil) != found {
			t.Errorf("with the tags %q: %v", published, err)
		}
	}
}
