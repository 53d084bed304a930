package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
)

// SnapshotEntry is the name of the entry that restores a snapshot.
const SnapshotEntry = "the snapshot"

// readSnapshot comes first, since a snapshot decides the provider and the starting version.
func (p *Prepared) readSnapshot() (*snapshot.Snapshot, error) {
	if p.Plan.Snapshot == "" {
		return nil, nil
	}
	if !p.Plan.StartsCluster() && p.Plan.Capabilities().Name != "" {
		return nil, errors.New("a snapshot is restored only on a cluster that skewwalk starts: use the command run")
	}
	source, err := snapshot.Read(p.Plan.Path(p.Plan.Snapshot))
	if err != nil {
		return nil, err
	}
	if p.Plan.Provider == plan.Auto {
		p.Plan.Provider = clusters.Local().Name
	}
	if p.Plan.Capabilities().RealNodes {
		p.Progress.Say("warning: the snapshot's real images will run, with its ConfigMaps and environment, and can reach whatever this machine can")
	}
	if p.Plan.Platform == "" {
		p.Plan.Platform = source.Platform()
	}
	if p.Plan.From.IsZero() {
		p.Plan.From, p.fromSource = source.Release, true
	}
	return source, nil
}

// addCopy puts the snapshot before the other entries, less what they define.
func (p *Prepared) addCopy(source *snapshot.Snapshot) (err error) {
	options := snapshot.Options{
		RealNodes: p.Plan.Capabilities().RealNodes, Whole: p.Plan.NoFold, MostNodes: plan.MaxWorkers, Replaced: map[manifest.Identity]bool{},
		OwnControlPlanes: p.Plan.Capabilities().RealNodes || p.Plan.Imitated().Roles,
	}
	for _, e := range p.Entries {
		for _, object := range e.First.Objects {
			id := object.Identity()
			if id.Namespace != "" {
				id.Namespace = cmp.Or(object.GetNamespace(), e.Namespace, id.Namespace)
			}
			options.Replaced[id] = true
		}
	}
	if p.Copy, err = source.Copy(options); err != nil {
		return fmt.Errorf("the snapshot %s: %w", p.Plan.Snapshot, err)
	}
	p.Entries = slices.Insert(p.Entries, 0, Entry{Entry: plan.Entry{Name: SnapshotEntry}, First: Release{Objects: p.Copy.Objects, Copy: p.Copy}})
	for _, note := range p.Copy.Notes {
		p.Progress.Say(note)
	}
	return nil
}

// startNearSource replaces the snapshot's version with the nearest patch, if no source has that very one.
func (p *Prepared) startNearSource(ctx context.Context) {
	wanted := p.Plan.From
	if !p.fromSource || slices.Contains(p.Store.Cached(p.Platform()), wanted) {
		return
	}
	offered, _ := p.Store.List(ctx, wanted.Series(), p.Platform()) // Fetching it says why there is none.
	if len(offered) == 0 || slices.Contains(offered, wanted) {
		return
	}
	distance := func(v skew.Version) int { return max(v.Patch-wanted.Patch, wanted.Patch-v.Patch) }
	p.Plan.From = slices.MinFunc(offered, func(a, b skew.Version) int { return cmp.Or(cmp.Compare(distance(a), distance(b)), a.Compare(b)) })
	p.noteOnCopy(fmt.Sprintf("The source runs %s, which is not available, so the copy starts at %s", wanted, p.Plan.From))
}

// noteOldKubelets looks at the newest API server that the source's kubelets would meet before they move.
func (p *Prepared) noteOldKubelets() {
	if p.Copy == nil {
		return
	}
	var server skew.Version
	for _, stage := range p.Stages {
		if stage.Step.Drain || stage.Step.Kind == skew.StepKubelet || stage.Step.Rollback {
			break
		}
		server = stage.State.Of(skew.APIServer).Newest()
	}
	if note := p.Copy.OldKubelets(server); note != "" {
		p.noteOnCopy(note)
	}
}

func (p *Prepared) noteOnCopy(note string) {
	p.Copy.Notes = append(p.Copy.Notes, note)
	p.Progress.Say(note)
}
