// Package runs records which clusters exist on this machine, so that clean can
// remove those that skewwalk left, and nothing else.
package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

const (
	recordFile = "run.json"
	// The runner and the supervisor each hold a lock for as long as they live.
	runnerLock     = "runner.lock"
	supervisorLock = "supervisor.lock"
	// maxSocketPath is the shortest limit among the systems we run on.
	maxSocketPath = 100
	shutdownLimit = 2 * time.Minute
)

// Run is one run's private folder and what it may have created elsewhere.
type Run struct {
	ID  string
	Dir string
	// Socket lies outside of Dir, whose path may be too long for one.
	Socket string
	// Engine is set if the run may have containers.
	Engine string
}

// ClusterName is the name that the run's containers carry.
func (r Run) ClusterName() string { return "skewwalk-" + r.ID }

// Begin records a new run, which counts as live until release is called or this
// process ends.
func Begin(cacheDir, engine string) (run Run, release func(), err error) {
	run = Run{ID: rand.String(8), Engine: engine}
	run.Dir = filepath.Join(cacheDir, "runs", run.ID)
	socketDir := filepath.Join(os.TempDir(), run.ClusterName())
	if len(socketDir)+len("/socket") > maxSocketPath {
		socketDir = filepath.Join("/tmp", run.ClusterName())
	}
	run.Socket = filepath.Join(socketDir, "socket")
	record, err := json.Marshal(run)
	if err != nil {
		return Run{}, nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(run.Dir), 0o755), os.Mkdir(run.Dir, 0o700)); err != nil {
		return Run{}, nil, fmt.Errorf("creating the run's private folder: %w", err)
	}
	// The record comes after the lock, so that clean never sees a starting run as dead.
	release, err = run.hold(runnerLock)
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(run.Dir, recordFile), record, 0o600), os.Mkdir(socketDir, 0o700))
	}
	if err != nil {
		return Run{}, nil, errors.Join(fmt.Errorf("recording the run: %w", err), os.RemoveAll(run.Dir))
	}
	return run, release, nil
}

// HoldAsSupervisor marks the run's supervisor as alive.
func (r Run) HoldAsSupervisor() (release func(), err error) { return r.hold(supervisorLock) }

func (r Run) hold(name string) (func(), error) {
	lock := flock.New(filepath.Join(r.Dir, name))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

func (r Run) held(name string) bool {
	lock := flock.New(filepath.Join(r.Dir, name))
	defer func() { _ = lock.Unlock() }()
	free, err := lock.TryLock()
	return err == nil && !free
}

// InProgress reports whether the run's runner is still alive.
func (r Run) InProgress() bool { return r.held(runnerLock) }

// List returns the recorded runs.
func List(cacheDir string) ([]Run, error) {
	entries, err := os.ReadDir(filepath.Join(cacheDir, "runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Run
	for _, entry := range entries {
		var run Run
		dir := filepath.Join(cacheDir, "runs", entry.Name())
		// A folder without a record is starting or ending, and owns nothing.
		if record, err := os.ReadFile(filepath.Join(dir, recordFile)); err == nil && json.Unmarshal(record, &run) == nil {
			run.Dir = dir
			found = append(found, run)
		}
	}
	return found, nil
}

// End has a living supervisor remove its cluster, then removes whatever is left.
func (r Run) End(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownLimit)
	defer cancel()
	if r.held(supervisorLock) {
		// A supervisor that does not answer is already on its way out.
		_, _ = control.Shutdown.Do(ctx, control.Dial(r.Socket), control.None{})
		lock := flock.New(filepath.Join(r.Dir, supervisorLock))
		_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
		_ = lock.Unlock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the supervisor of run %s does not end: %w", r.ID, err)
		}
	}
	if _, err := os.Stat(filepath.Join(r.Dir, recordFile)); err == nil && r.Engine != "" {
		if err := kind.Remove(ctx, r.Engine, r.ClusterName()); err != nil {
			return fmt.Errorf("removing the containers of run %s: %w", r.ID, err)
		}
	}
	return r.Forget()
}

// Forget removes the run's folders. The cluster must be gone.
func (r Run) Forget() error {
	if filepath.Base(filepath.Dir(r.Socket)) != r.ClusterName() {
		return fmt.Errorf("the record in %s is damaged: remove that folder by hand", r.Dir)
	}
	return errors.Join(os.RemoveAll(filepath.Dir(r.Socket)), os.RemoveAll(r.Dir))
}
