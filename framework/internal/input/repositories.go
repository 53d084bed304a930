package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/input/build"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// readGitOps adds an entry for each thing that Flux or Argo CD would apply.
func (r *entryReader) readGitOps(ctx context.Context, planned plan.Entry) error {
	result, err := gitops.Resolve(ctx, gitops.Request{
		Path: r.shortPath(planned.GitOps), KubeVersion: r.startVersion(), Charts: &r.charts, Scratch: r.scratch, Secrets: r.Secrets,
	})
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		r.Progress.Say(note)
	}
	r.Skipped = append(r.Skipped, result.Skipped...)
	switch {
	case len(result.Units) > 0:
	case len(result.Skipped) == 0:
		return fmt.Errorf("%s holds nothing that Flux or Argo CD would apply: name the folder that it is pointed at, "+
			"such as clusters/prod, or the file of a root Application", planned.GitOps)
	case len(r.Plan.Install) == 1:
		err := fmt.Errorf("nothing in %s can be resolved: %s", planned.GitOps, listed(result.Skipped, mostSkippedShown))
		if slices.ContainsFunc(result.Skipped, func(s gitops.Skipped) bool { return s.Cause.Reason == refusal.UnknownHost }) {
			return fmt.Errorf("%w: %w", download.ErrUnreachable, err)
		}
		return err
	}
	for _, unit := range result.Units {
		e := Entry{Entry: planned, First: Release{
			Objects: unit.Objects, Chart: unit.Release, Argo: unit.Argo, Hooks: unit.Hooks, Manager: unit.Manager, Overridden: unit.Overridden,
		}}
		e.Name, e.Namespace, e.Place = unit.Title, cmp.Or(unit.Namespace, planned.Namespace), unit.Source
		// An Application may have several sources.
		if r.titles[unit.Title]++; r.titles[unit.Title] > 1 {
			e.Name = fmt.Sprintf("%s/%d", unit.Title, r.titles[unit.Title])
		}
		r.Entries = append(r.Entries, e)
	}
	return nil
}

const mostSkippedShown = 20

// Excluded says in a sentence what the GitOps folders hold that is not meant for this cluster, or is "".
func (p *Prepared) Excluded() string {
	excluded := slices.DeleteFunc(slices.Clone(p.Skipped), func(s gitops.Skipped) bool { return !s.IsExcluded() })
	if len(excluded) == 0 {
		return ""
	}
	return "Left out, as you have set it: " + listed(excluded, 3)
}

// kustomize builds a folder without the resources whose host does not answer, and lists those as unchecked.
func (r *entryReader) kustomize(ctx context.Context, dir string) ([]manifest.Object, error) {
	builder := build.Builder{Charts: &r.charts, KubeVersion: r.startVersion(), Lacks: func(file, url string, err download.Error) bool {
		if !errors.Is(err, download.ErrUnreachable) {
			return false
		}
		r.Skipped = append(r.Skipped, gitops.NotFetched(file, url, err))
		return true
	}}
	objects, err := builder.Run(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	return objects, manifest.CheckBuilt(dir, objects)
}
