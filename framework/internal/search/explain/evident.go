package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// Kubernetes removes only alpha and beta versions, and only of its own groups.
const ownPrerelease = `((?:[a-z]+|[a-z.]+\.k8s\.io)/v\d+(?:alpha|beta)\d+)`

var (
	// skewwalk's own words, then those of kubectl, Helm and controller-runtime.
	notServed = regexp.MustCompile(`(?:^|\s)` + ownPrerelease + ` (\w+) is not served by kube-apiserver`)
	noMatches = regexp.MustCompile(`no matches for kind \\?"(\w+)\\?" in version \\?"` + ownPrerelease)
	budget    = regexp.MustCompile(`cannot be evicted: PodDisruptionBudget (\S+) (.*)`)
)

// evident explains a failure whose cause the run itself has shown, or returns nil.
func evident(r *report.Report, f report.Failure) *report.Explanation {
	at := slices.IndexFunc(r.Stages, func(stage report.Stage) bool { return stage.ID == f.Stage })
	blocking, api := budget.FindStringSubmatch(f.Message), removedAPI(f.Message)
	var e *report.Explanation
	switch {
	case f.Step == string(skew.StepBaseline):
		e = newExplanation(f, report.FoundBaseline)
		e.Lines = []string{"No upgrade is involved: it fails at the baseline, before any step is taken."}
		if mixed(r.Stages[at]) {
			e.Lines = append(e.Lines, "That baseline has pinned versions, so run it without --pin to see whether the mix matters.")
		}
	case f.Suite == report.SuiteWalk && blocking != nil:
		e = newExplanation(f, report.FoundBudget)
		e.Lines = []string{
			fmt.Sprintf("Cause: the PodDisruptionBudget %s blocks the drain: it %s.", blocking[1], strings.TrimSuffix(blocking[2], ".")),
			"Let it allow one disruption, with more replicas or a looser limit.",
		}
	case api != "" && changesServer(f):
		e = newExplanation(f, report.FoundRemovedAPI)
		e.Component = string(skew.APIServer)
		e.Lines = []string{
			fmt.Sprintf("Cause: a removed API. %s is not served after %s.", api, r.Stages[at].Description),
			"Move to an API that both releases serve, before the upgrade.",
		}
	default:
		return nil
	}
	e.Command = f.Reproduce
	return e
}

func removedAPI(message string) string {
	ours, theirs := notServed.FindStringSubmatch(message), noMatches.FindStringSubmatch(message)
	switch {
	case ours != nil:
		return ours[1] + " " + ours[2]
	case theirs != nil:
		return theirs[2] + " " + theirs[1]
	}
	return ""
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
