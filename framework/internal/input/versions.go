package input

import (
	"context"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// fillVersions chooses the versions that a plan with Newest leaves out. The plan
// is then an ordinary one, so that its saved copy repeats the same walk.
func (p *Prepared) fillVersions(ctx context.Context) error {
	wanted, from, to := p.Plan.Newest, &p.Plan.From, &p.Plan.To
	p.Plan.Newest = false
	if !wanted || !from.IsZero() && len(*to) > 0 {
		return nil
	}
	if len(*to) > 0 {
		*from = skew.Version{Minor: (*to)[0].Minor - 1, Patch: skew.AnyPatch}
		p.Progress.Sayf("versions: from %s, the minor before the target", *from)
		return exit.Usage(p.Plan.Complete())
	}
	older, newer, place, err := p.Store.Newest(ctx, p.Platform())
	if err != nil {
		return err
	}
	if from.IsZero() {
		*from = older
	}
	if from.Compare(newer) > 0 {
		return exit.Usagef("the start, %s, is newer than %s, the newest release of %s: name the target too", *from, newer, place)
	}
	*to = []skew.Version{newer}
	p.Progress.Sayf("versions: %s to %s, the newest of %s", *from, newer, place)
	if newer.Minor < skew.NewestMinor {
		p.Progress.Sayf("Kubernetes 1.%d is out; for that, name it as the target, or choose another source with --binaries", skew.NewestMinor)
	}
	return exit.Usage(p.Plan.Complete())
}

// VersionWarning returns a warning if any version is of a minor that came out
// after this program, and otherwise nothing.
func VersionWarning(versions ...skew.Version) string {
	n := slices.IndexFunc(versions, func(v skew.Version) bool { return v.Minor > skew.NewestMinor })
	if n < 0 {
		return ""
	}
	return fmt.Sprintf("Kubernetes %s is newer than this skewwalk, which knows 1.%d to 1.%d: it is started and checked as 1.%[3]d is",
		versions[n].Series(), skew.OldestMinor, skew.NewestMinor)
}
