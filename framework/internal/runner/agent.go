package runner

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/release"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// agentBinary returns a build of this program that the nodes can run: itself,
// the one that an archive ships beside it, or one compiled from a checkout.
func (s *session) agentBinary(ctx context.Context) (string, error) {
	self, err := os.Executable()
	platform := s.Platform()
	if err != nil || platform == release.Host() {
		return self, err
	}
	beside, found := agentBeside(self, platform)
	if found {
		return beside, nil
	}
	info, known := debug.ReadBuildInfo()
	if !known {
		return "", fmt.Errorf("the nodes need a %s build of this program at %s", platform, beside)
	}
	s.Progress.Sayf("compiling the agent for %s, which takes minutes the first time; a build at %s saves that", platform, beside)
	defer await.Remind(s.Progress.Say, "compiling the agent")()
	built := filepath.Join(s.run.Dir, "agent")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", built, info.Path)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("the nodes need a %s build of this program: put one at %s, or run from a checkout with Go installed (%w: %s)",
			platform, beside, err, textutil.LastLines(string(out), 3))
	}
	return built, nil
}

// agentBeside looks beside the program and, since macOS names the link that it
// was started through, beside that link's target. Without an agent it says where one belongs.
func agentBeside(self string, platform release.Platform) (path string, found bool) {
	programs := []string{self}
	target, err := filepath.EvalSymlinks(self)
	if err == nil {
		programs = append(programs, target)
	}
	for _, program := range programs {
		path = filepath.Join(filepath.Dir(program), "skewwalk-"+platform.String())
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return path, false
}
