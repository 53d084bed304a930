package install

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
)

// Upgrade moves an entry to its next release, or back in a rollback. It writes as
// a user of its own, so that it explains only what it really changed.
func (in *Installation) Upgrade(ctx context.Context, step skew.Step) error {
	in.Status.StageID, in.Status.Step = step.ID(), step
	status, user, err := in.as(ctx, "upgrade-"+step.Entry, filepath.Join(in.TempDir, "upgrade"))
	if err == nil {
		err = in.connect(status)
	}
	if err != nil {
		return err
	}
	e := in.Entries[slices.IndexFunc(in.Entries, func(e input.Entry) bool { return e.Name == step.Entry })]
	if user == "" {
		return in.upgradeWithoutUser(ctx, e)
	}
	effect := history.Effect{Kind: history.Upgrades, By: "the upgrade of " + e.Name, User: user}
	if e.Exec != "" { // Any program may react to another kind of entry.
		effect.Program = e.Name
	}
	defer in.Recorder.Log.Begin(effect)()
	target := e.Second
	if step.Rollback {
		target = e.First
	}
	return in.put(ctx, e, target, true)
}

// upgradeWithoutUser is for someone else's cluster. As with a command there, only
// time can tell the upgrade's doings from others'.
func (in *Installation) upgradeWithoutUser(ctx context.Context, e input.Entry) error {
	if err := in.Recorder.Sync(ctx); err != nil {
		return err
	}
	defer in.Recorder.Log.Begin(history.Effect{Kind: history.RunsCommand, By: "the upgrade of " + e.Name})()
	in.Upgraded = append(in.Upgraded, e.Name)
	if err := in.put(ctx, e, e.Second, true); err != nil {
		return err
	}
	_, err := in.settle(ctx, in.where(func(o *Object) bool { return o.Entry == e.Name }))
	return err
}
