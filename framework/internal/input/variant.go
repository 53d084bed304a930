package input

import (
	"context"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// Variant prepares another plan with the same provider and install list, up to a
// stage. It does not read the manifests again, and can run beside p.
func (p *Prepared) Variant(ctx context.Context, changed plan.Plan, until string) (*Prepared, error) {
	other := *p
	other.Plan, other.Until, other.Keep, other.Specs = changed, until, false, nil
	other.Kind.Strategy = changed.Strategy
	other.Entries = slices.Clone(p.Entries)
	for n, entry := range other.Entries {
		other.Entries[n].First, other.Entries[n].Second = entry.First.clone(), entry.Second.clone()
	}
	other.Refused = cloneObjects(p.Refused)
	if err := other.selectChecks(ctx); err != nil {
		return nil, exit.Usage(err)
	}
	if err := other.planStages(); err != nil {
		return nil, err
	}
	return &other, other.Truncate()
}

func (r Release) clone() Release {
	r.Objects, r.Hooks = cloneObjects(r.Objects), cloneObjects(r.Hooks)
	return r
}

func cloneObjects(objects []manifest.Object) []manifest.Object {
	clones := slices.Clone(objects)
	for n, object := range objects {
		clones[n].Unstructured = object.DeepCopy()
	}
	return clones
}
