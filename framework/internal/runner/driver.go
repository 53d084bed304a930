package runner

import (
	"context"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// The methods of walk.Driver that run and verify share, beside SetUp.

func (s *session) Enter(ctx context.Context, position control.Position) (control.Status, error) {
	status, err := control.EnterStage.Do(ctx, s.supervisor.Client, position)
	if err != nil {
		return status, err
	}
	return status, exit.Infrastructure(s.installation.Enter(status))
}

func (s *session) Sync(ctx context.Context) error { return exit.Infrastructure(s.recorder.Sync(ctx)) }

func (s *session) Collect(ctx context.Context) error {
	seen, err := control.TakeHistory.Do(ctx, s.supervisor.Client, control.None{})
	var status control.Status
	if err == nil {
		status, err = control.GetStatus.Do(ctx, s.supervisor.Client, control.None{})
	}
	if err != nil {
		return s.supervisor.Explain(err)
	}
	s.reporter.Log.Declare(seen.Effects...)
	s.reporter.Log.Record(seen.Events...)
	for _, warning := range status.Warnings {
		s.reporter.Warn(warning)
	}
	if status.Died != "" {
		return walk.Death(status.Died)
	}
	return nil
}

// leastFreeBytes is the room below which etcd and the logs cannot be relied on.
const leastFreeBytes = 4 << 20

// CheckMachine looks at the disks, since a program whose disk is full cannot log that.
func (s *session) CheckMachine() error {
	for _, dir := range []string{s.run.Dir, s.folder.dir} {
		var disk unix.Statfs_t
		if unix.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < leastFreeBytes {
			return exit.Infrastructure(fmt.Errorf("there is no space left on the disk that holds %s, so a failure says nothing about the cluster", dir))
		}
	}
	return nil
}
