package framework

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSurvivalStateOfFormat1OpensAndNoOther(t *testing.T) {
	for stored, opens := range map[string]bool{
		`{"format":1,"spec":"a: b","namespaces":["n"],"state":{"Pods":["p"]}}`: true,
		`{"format":2,"spec":"a: b","namespaces":["n"],"state":{"Pods":["p"]}}`: false,
		`{"format":1,"spec":"a: b","names`:                                     false,
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
			t.Fatal(err)
		}
		var file survivalFile[struct{ Pods []string }]
		if err := file.load(path); (err == nil) != opens || (opens && (file.State.Pods[0] != "p" || file.Namespaces[0] != "n")) {
			t.Errorf("%s: read %+v, error %v", stored, file, err)
		}
	}
}
