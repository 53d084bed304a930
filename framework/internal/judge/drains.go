package judge

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// StepFinishes fails for a step that ends the walk, and for a drain that had to be forced.
const StepFinishes = "the step finishes"

// drainResults gives one failure with a cause for each blocker. A pod without a controller counts only if it is one of the user's.
func (j *judge) drainResults() []report.Result {
	failure := report.Result{Suite: report.SuiteWalk, Name: StepFinishes, Status: report.Failed}
	var lines []string
	seen := map[string]bool{}
	for _, b := range j.blocked {
		if o := cmp.Or(j.objects[b.Budget], j.ownerOf[b.Pod]); o != nil {
			b.Cause.Subject = o.title
		}
		switch {
		case seen[b.Cause.ID], b.BarePod != nil && j.objects[*b.BarePod] == nil:
		case b.BarePod != nil && !j.replacesNodes():
			j.warnf("%s", b.Message)
		case b.PlatformForces:
			b.Cause.Message += " The platform waits, and then forces the pod out."
			j.Changes = append(j.Changes, observe.ChangeOf(observe.Drain, observe.Question{Suite: report.SuiteChanges, Name: "no drain is forced"}, b.Cause))
		default:
			failure.Causes, lines = append(failure.Causes, b.Cause), append(lines, fmt.Sprintf("node %s cannot be drained: %s", b.Node, b.Message))
		}
		seen[b.Cause.ID] = true
	}
	if len(lines) == 0 {
		return nil
	}
	failure.Message = strings.Join(textutil.FirstFew(lines, maxChanges), "\n") + "\nThe drain was forced, and the walk went on."
	return []report.Result{failure}
}
