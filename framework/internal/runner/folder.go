package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/exit"
)

const (
	artifactsDir = "_artifacts"
	reportFile   = "report.json"
	// PlanFile repeats the run.
	PlanFile = "plan.yaml"
	// WalksDir holds, inside a run's folder, the walks that explain has taken.
	WalksDir = "explain-walks"
	// exhaustiveDir holds the walk that finds the step of a result that had been carried over.
	exhaustiveDir = "exhaustive-walk"
)

// runFiles is everything that a run puts in its folder.
var runFiles = []string{reportFile, PlanFile, "junit.xml", "report.html", "summary.md", history.File, "logs", "state", WalksDir, exhaustiveDir}

// folder is a run's output folder, which it holds against other runs.
type folder struct {
	// shown is the path as the user would write it; dir is absolute.
	shown, dir string
	close      func()
}

func (f folder) logs() string         { return filepath.Join(f.dir, "logs") }
func (f folder) commandState() string { return filepath.Join(f.state(), "commands") }
func (f folder) state() string        { return filepath.Join(f.dir, "state") }

// openFolder takes a folder for a run. Unless the run continues an earlier one,
// that one's files are moved aside.
func openFolder(out string, continues bool) (f folder, err error) {
	defer func() {
		if err != nil && !errors.Is(err, syscall.ENOSPC) {
			err = exit.Usage(err)
		}
	}()
	if f.shown = out; out == "" {
		if f.shown, err = newArtifactsFolder(); err != nil {
			return f, fmt.Errorf("creating the run's folder (name another with --out): %w", err)
		}
	}
	if f.dir, err = filepath.Abs(f.shown); err != nil {
		return f, err
	}
	if err := report.Prepare(f.dir); err != nil {
		return f, err
	}
	if f.close, err = Hold(f.shown); err != nil {
		return f, err
	}
	if !continues {
		err = f.setAside()
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(f.logs(), 0o755), os.MkdirAll(f.state(), 0o700))
	}
	if err != nil {
		f.close()
	}
	return f, err
}

// Hold keeps other runs out of a folder until release is called.
func Hold(dir string) (release func(), _ error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked { // Not every file system locks folders.
		return nil, fmt.Errorf("another run is writing to %s", dir)
	}
	return func() { _ = lock.Unlock() }, nil
}

func newArtifactsFolder() (string, error) {
	if err := os.MkdirAll(artifactsDir, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(artifactsDir, time.Now().Format("20060102-150405-"))
	if err != nil {
		return "", err
	}
	linkLatest(dir)
	return dir, os.Chmod(dir, 0o755)
}

// linkLatest is a convenience, which a run can do without. It replaces nothing but a link.
func linkLatest(dir string) {
	link, latest := dir+".link", filepath.Join(artifactsDir, "latest")
	info, err := os.Lstat(latest)
	if err == nil && info.Mode()&os.ModeSymlink == 0 {
		return
	}
	if os.Symlink(filepath.Base(dir), link) == nil && os.Rename(link, latest) != nil {
		_ = os.Remove(link)
	}
}

// setAside keeps an earlier run whole, and keeps its verdict and its survival
// state from being taken for this run's.
func (f folder) setAside() error {
	present := slices.DeleteFunc(slices.Clone(runFiles), func(name string) bool {
		_, err := os.Lstat(filepath.Join(f.dir, name))
		return err != nil
	})
	if err := refuseOpenVerify(f.shown); err != nil || len(present) == 0 {
		return err
	}
	if present[0] != reportFile {
		return fmt.Errorf("%s holds %s, which no run wrote and this one would overwrite: choose another --out", f.shown, present[0])
	}
	if err := report.CheckReplaceable(f.shown); err != nil {
		return err
	}
	earlier, err := os.MkdirTemp(f.dir, time.Now().Format("earlier-20060102-150405-"))
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(present) {
		if err := os.Rename(filepath.Join(f.dir, name), filepath.Join(earlier, name)); err != nil {
			return err
		}
	}
	return os.Chmod(earlier, 0o755)
}
