package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// folder is the user's own build: binaries in the folder itself, or in one
// subfolder for each version. It is never cached, because it changes.
type folder string

func (f folder) find(ctx context.Context, r Request) (string, error) {
	dir := string(f)
	for _, name := range []string{r.Version.String(), r.Version.Tag()} {
		if info, err := os.Stat(filepath.Join(string(f), name)); err == nil && info.IsDir() {
			dir = filepath.Join(string(f), name)
		}
	}
	for _, program := range r.Programs {
		if err := checkVersion(ctx, dir, program, r); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (f folder) versions(ctx context.Context) []skew.Version {
	var found []skew.Version
	if v, err := askVersion(ctx, filepath.Join(string(f), string(skew.APIServer))); err == nil {
		found = append(found, v)
	}
	entries, _ := os.ReadDir(string(f)) // An unreadable folder offers nothing.
	for _, entry := range entries {
		if v, err := skew.Parse(entry.Name()); err == nil {
			found = append(found, v)
		}
	}
	return found
}

// checkVersion makes sure that a program exists and, where this machine can
// run it, that it is the release it is filed under.
func checkVersion(ctx context.Context, dir, program string, r Request) error {
	path := filepath.Join(dir, program)
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("it has no %s", program)
	}
	if r.Platform != Host() {
		return nil
	}
	got, err := askVersion(ctx, path)
	if err != nil {
		return err
	}
	if got != r.Version {
		return fmt.Errorf("its %s is %s, not %s", program, got, r.Version)
	}
	return nil
}

var versionInText = regexp.MustCompile(`v1\.\d+\.\d+\S*`)

func askVersion(ctx context.Context, path string) (skew.Version, error) {
	args := []string{"--version"}
	switch filepath.Base(path) {
	case "kubectl":
		args = []string{"version", "--client"}
	case "kubeadm":
		args = []string{"version"}
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return skew.Version{}, fmt.Errorf("running %s %s: %w: %s", path, strings.Join(args, " "), err, textutil.LastLines(string(out), 3))
	}
	v, err := skew.ParseReported(versionInText.FindString(string(out)))
	if err != nil {
		return skew.Version{}, fmt.Errorf("%s reports no version: %s", path, textutil.LastLines(string(out), 3))
	}
	return v, nil
}
