package release

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// folder is the user's own build: binaries in the folder itself, or in one
// subfolder for each version. It is never cached, because it changes.
type folder string

// errPartial ends the search for a release: another source's binaries would
// pass in place of the build that the user means to test.
var errPartial = errors.New("it holds only a part of the release")

func (f folder) find(ctx context.Context, r Request) (string, error) {
	dir := string(f)
	for _, name := range []string{r.Version.String(), r.Version.Tag()} {
		if info, err := os.Stat(filepath.Join(string(f), name)); err == nil && info.IsDir() {
			dir = filepath.Join(string(f), name)
		}
	}
	var problems []error
	for _, program := range r.Programs {
		if err := checkVersion(ctx, dir, program, r); err != nil {
			problems = append(problems, err)
		}
	}
	switch {
	case len(problems) == 0:
		return dir, nil
	case len(problems) < len(r.Programs) && r.Platform == Host():
		return "", fmt.Errorf("%w: %w", errPartial, problems[0])
	}
	return "", problems[0]
}

func (f folder) versions(ctx context.Context) []skew.Version {
	var found []skew.Version
	if v, err := AskVersion(ctx, filepath.Join(string(f), string(skew.APIServer))); err == nil {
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
	got, err := AskVersion(ctx, path)
	if err != nil && ctx.Err() == nil && runsOnlyOnNodes(program) && needsLoader(path) {
		return nil // The node has the C library that this machine may lack, and reports the version.
	}
	if err != nil {
		return err
	}
	if got != r.Version {
		return fmt.Errorf("its %s is %s, not %s", program, got, r.Version)
	}
	return nil
}

func runsOnlyOnNodes(program string) bool {
	return slices.Contains([]string{string(skew.Kubelet), string(skew.Proxy), "kubeadm"}, program)
}

func needsLoader(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
}

var versionInText = regexp.MustCompile(`v1\.\d+\.\d+\S*`)

// versionLimit is generous: macOS scans a large new binary before it runs it.
const versionLimit = 2 * time.Minute

// AskVersion runs a Kubernetes program to learn its version.
func AskVersion(ctx context.Context, path string) (skew.Version, error) {
	args := []string{"--version"}
	switch filepath.Base(path) {
	case "kubectl":
		args = []string{"version", "--client"}
	case "kubeadm":
		args = []string{"version"}
	}
	var out []byte
	err := await.Within(ctx, versionLimit, func(ctx context.Context) (err error) {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
		// A child forked while we wrote the file holds it open until its own exec.
		if out, err = cmd.CombinedOutput(); errors.Is(err, syscall.ETXTBSY) {
			return err
		}
		return await.Final(err)
	})
	if err != nil {
		return skew.Version{}, fmt.Errorf("running %s %s: %w: %s", path, strings.Join(args, " "), err, textutil.LastLines(string(out), 3))
	}
	v, err := skew.ParseReported(versionInText.FindString(string(out)))
	if err != nil {
		return skew.Version{}, fmt.Errorf("%s reports no version: %s", path, textutil.LastLines(string(out), 3))
	}
	return v, nil
}
