package nodeimage

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// fakeEngine lists the held images and can pull only the one with the given tag.
func fakeEngine(t *testing.T, held, pullableTag string) engine.CLI {
	path := filepath.Join(t.TempDir(), "engine")
	script := "#!/bin/sh\ncase \"$*\" in\nimages*) echo '" + held + "';;\nmanifest*:" + pullableTag + ") ;;\n*) echo not found >&2; exit 1;;\nesac\n"
	if err := os.WriteFile(path, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return engine.CLI(path)
}

func TestFind(t *testing.T) {
	t.Setenv("PATH", "")
	for _, c := range []struct{ name, choice, held, pullable, want, wantError string }{
		{name: "its own image", held: "kindest/node:v1.33.1 kindest/node:v1.33.4 kindest/node:v1.33.7", want: "kindest/node:v1.33.4"},
		{name: "one of its minor", held: "kindest/node:v1.34.0 kindest/node:v1.33.1 other/node:v1.33.4", want: "kindest/node:v1.33.1"},
		{name: "a pull", pullable: "v1.33.4", want: "kindest/node:v1.33.4"},
		{name: "a pull of its minor", choice: Official, pullable: "v1.33.0", want: "kindest/node:v1.33.0"},
		{name: "a named image", choice: "example.test/node:mine", pullable: "mine", want: "example.test/node:mine"},
		{name: "nothing official", choice: Official, wantError: "cannot pull it"},
		{name: "nothing at all", wantError: "buil"},
	} {
		source, err := Find(t.Context(), Request{c.choice, skew.MustParse("1.33.4"), fakeEngine(t, c.held, c.pullable), runtime.GOARCH})
		if c.wantError != "" {
			if err == nil || !strings.Contains(err.Error(), c.wantError) {
				t.Errorf("%s: got error %v", c.name, err)
			}
		} else if err != nil || !strings.HasSuffix(source.image, c.want) {
			t.Errorf("%s: got %q, %v", c.name, source.image, err)
		}
	}
}

func TestKindsFilesComeFromTheLinkedVersion(t *testing.T) {
	goMod, err := os.ReadFile("../../../go.mod")
	if err != nil || !strings.Contains(string(goMod), strings.Replace(kindModule, "@", " ", 1)) {
		t.Errorf("go.mod does not require %s (%v)", kindModule, err)
	}
}

func TestAProgramSharesOnlyModulesThatItUsesAndNeverItsOwnFamily(t *testing.T) {
	upstream := "module upstream\ngo 1.25.0\nrequire example.test/shared v1.0.0\nrequire family.test/api v1.0.0\n"
	goMod, err := program{module: "family.test/server@v1.0.0", family: "family.test/"}.goMod([]byte(upstream), []*debug.Module{
		{Path: "example.test/shared", Version: "v1.2.0"}, {Path: "example.test/ours", Version: "v1.0.0"}, {Path: "family.test/api", Version: "v1.1.0"},
	})
	want := "module node\n\ngo 1.25.0\n\nrequire family.test/server v1.0.0\nrequire example.test/shared v1.2.0\n"
	if err != nil || string(goMod) != want {
		t.Errorf("got %v:\n%s", err, goMod)
	}
}
