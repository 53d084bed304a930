package copies

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// The scheduler words each of these in several ways. A cordon is none of them, since it ends with the drain.
// The first that matches gives the remedy, so those come last that control planes and other pools cause too.
var obstacles = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`volume node affinity|PersistentVolume's node affinity|volume zone`), "Move its data to a volume that other nodes can reach."},
	{regexp.MustCompile(`(Insufficient [\w./-]*\w|Too many pods)`), "Add a node to its pool, or lower its requests."},
	{regexp.MustCompile(`anti-affinity|pod affinity|topology spread`), "Add a node to its pool, or relax its affinity or spread."},
	{regexp.MustCompile(`taint`), "Let it tolerate the taint, or select a label that other nodes have."},
	{regexp.MustCompile(`Pod's node affinity|node selector`), "Select a label that the pool gives to every new node."},
}

// UnscheduledCause is the cause for what the scheduler says of a pod. It is the same for any number of nodes, in any release.
func UnscheduledCause(why string) refusal.Cause {
	for _, end := range []string{" preemption:", " no new claims"} {
		why, _, _ = strings.Cut(why, end)
	}
	var names []string
	remedy := ""
	for _, obstacle := range obstacles {
		for _, match := range obstacle.pattern.FindAllStringSubmatch(why, -1) {
			names, remedy = append(names, obstacle.remedy+strings.Join(match[1:], "")), cmp.Or(remedy, obstacle.remedy)
		}
	}
	cause := refusal.NewCause(refusal.Other, why)
	if slices.Sort(names); len(names) > 0 {
		cause = refusal.Named(refusal.Other, strings.Join(slices.Compact(names), " "))
	}
	cause.Message, cause.Remedy = "Its pod fits no node: "+why, remedy
	return cause
}
