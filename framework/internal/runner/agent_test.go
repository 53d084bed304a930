package runner

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/skewwalk/skewwalk/internal/release"
)

func TestALinkedInstallFindsTheAgentOfItsArchive(t *testing.T) {
	archive, err := filepath.EvalSymlinks(t.TempDir())
	program, agent := filepath.Join(archive, "skewwalk"), filepath.Join(archive, "skewwalk-linux-arm64")
	link := filepath.Join(t.TempDir(), "skewwalk")
	err = errors.Join(err, os.WriteFile(program, nil, 0o755), os.WriteFile(agent, nil, 0o755), os.Symlink(program, link))
	if err != nil {
		t.Fatal(err)
	}
	for arch, want := range map[string]bool{"arm64": true, "amd64": false} {
		path, found := agentBeside(link, release.Platform{OS: "linux", Arch: arch})
		if found != want || path != filepath.Join(archive, "skewwalk-linux-"+arch) {
			t.Errorf("%s: got %s, %v", arch, path, found)
		}
	}
}
