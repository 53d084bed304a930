package gitops

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// The phases of a sync, in order.
const (
	preSync = iota
	inSync
	postSync
	// notInSync is for hooks that wait for a failure, a deletion or a test.
	notInSync
	never
)

// Wave is an object's place in a sync of Argo CD's. Each wave is ready before the next begins.
type Wave struct{ phase, number int }

var phases = map[string]int{
	"PreSync": preSync, "Sync": inSync, "PostSync": postSync, "Skip": never,
	"pre-install": preSync, "pre-upgrade": preSync, "crd-install": inSync, "post-install": postSync, "post-upgrade": postSync,
}

// WaveOf reads Argo CD's annotations, or else Helm's.
func WaveOf(o manifest.Object) Wave {
	annotations := o.GetAnnotations()
	wave := Wave{phase: inSync}
	// Argo CD too takes what is no number for 0.
	wave.number, _ = strconv.Atoi(cmp.Or(annotations["argocd.argoproj.io/sync-wave"], annotations["helm.sh/hook-weight"]))
	if !IsHook(o) {
		return wave
	}
	wave.phase = never
	for event := range strings.SplitSeq(cmp.Or(annotations["argocd.argoproj.io/hook"], annotations["helm.sh/hook"]), ",") {
		phase, known := phases[strings.TrimSpace(event)]
		if !known {
			phase = notInSync
		}
		wave.phase = min(wave.phase, phase)
	}
	return wave
}

// IsHook reports whether Argo CD takes an object for a hook.
func IsHook(o manifest.Object) bool {
	return o.GetAnnotations()["argocd.argoproj.io/hook"]+o.GetAnnotations()["helm.sh/hook"] != ""
}

// Sync returns what a sync applies, in its order, and the hooks that it does not run.
func Sync(objects []manifest.Object) (applied, otherHooks []manifest.Object) {
	for _, object := range objects {
		switch WaveOf(object).phase {
		case never:
		case notInSync:
			otherHooks = append(otherHooks, object)
		default:
			applied = append(applied, object)
		}
	}
	manifest.Sort(applied)
	slices.SortStableFunc(applied, func(a, b manifest.Object) int {
		first, second := WaveOf(a), WaveOf(b)
		return cmp.Or(cmp.Compare(first.phase, second.phase), cmp.Compare(first.number, second.number))
	})
	return applied, otherHooks
}
