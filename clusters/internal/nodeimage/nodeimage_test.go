package nodeimage

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"
)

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
