package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// removable matches the only APIs that Kubernetes removes: the alpha and beta versions of its own groups.
var removable = regexp.MustCompile(`^([a-z]+|[a-z.]+\.k8s\.io)/v\d+(alpha|beta)\d+ `)

// fromReport explains a failure whose cause the run itself has shown, or returns nil.
func fromReport(r *report.Report, f report.Failure) *report.Explanation {
	at := stageOf(r, f)
	cause := resultAmong(r.Stages[at].Results, f).CausesOrMessage()[0]
	var e *report.Explanation
	switch {
	case f.Step == string(skew.StepBaseline):
		e = newExplanation(f, report.FoundBaseline)
		e.Lines = []string{"No upgrade is involved: it fails at the baseline, before any step is taken."}
		if mixed(r.Stages[at]) {
			e.Lines = append(e.Lines, "That baseline has pinned versions, so run it without --pin to see whether the mix matters.")
		}
	case cause.Reason == refusal.Budget && cause.Name != "":
		e = newExplanation(f, report.FoundBudget)
		e.Lines = []string{fmt.Sprintf("Cause: the PodDisruptionBudget %s blocks the drain.", cause.Name), cause.Remedy}
	case cause.Reason == refusal.Budget, cause.Reason == refusal.Unprotected, cause.Reason == refusal.BlocksDrain:
		e = newExplanation(f, report.FoundBudget)
		e.Lines = []string{"Cause: the drain, under any release. " + cause.Message, cause.Remedy}
	case cause.Reason == refusal.NotServed && removable.MatchString(cause.Name) && changesServer(f):
		e = newExplanation(f, report.FoundRemovedAPI)
		e.Component = string(skew.APIServer)
		e.Lines = []string{
			fmt.Sprintf("Cause: a removed API. %s is not served after %s.", cause.Name, r.Stages[at].Description),
			"Move to an API that both releases serve, before the upgrade.",
		}
	default:
		return nil
	}
	e.Command = f.Reproduce
	return e
}

// changesServer reports whether the failure came with a step that takes an API server forward.
func changesServer(f report.Failure) bool {
	return !strings.HasPrefix(f.Stage, "rollback/") &&
		(strings.Contains(f.Stage, "/"+string(skew.APIServer)) || f.Step == string(skew.StepControlPlane))
}

func mixed(stage report.Stage) bool {
	var all []string
	for _, versions := range stage.Versions {
		all = append(all, versions...)
	}
	return len(slices.Compact(all)) > 1
}
