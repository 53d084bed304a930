package bisect

import (
	"fmt"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// Judgement is what one run says of the result that is followed.
type Judgement string

// The judgements.
const (
	Good    Judgement = "good"
	Bad     Judgement = "bad"
	Skipped Judgement = "skipped"
)

type finding struct {
	Judgement
	// reason says why the run is not good.
	reason  string
	failure report.Failure
}

func skipped(reason string) finding { return finding{Judgement: Skipped, reason: reason} }

// judge calls a run good only if the result passed after the kind of step at
// which it is known to fail. A pass at the baseline alone shows nothing.
func judge(r *report.Report, followed report.Failure) finding {
	if r.Outcome() == report.Error {
		return skipped(endedInError(r))
	}
	for _, failure := range firstFailures(r) {
		if failure.Suite == followed.Suite && failure.Name == followed.Name {
			return finding{Bad, "it fails too", failure}
		}
	}
	if r.Outcome() == report.Fail && len(r.Stages) < len(r.Planned) {
		return skipped("the walk ended early, on another failure")
	}
	reached := false
	var status report.Status
	for _, stage := range r.Stages {
		if stage.Step == followed.Step {
			reached, status = true, ""
		}
		for _, result := range stage.Results {
			if result.Suite != followed.Suite || result.Name != followed.Name {
				continue
			}
			if result.Status == report.Flaked || result.Status == report.Waived {
				return skipped(fmt.Sprintf("it is %s at %s", result.Status, stage.ID))
			}
			if stage.Step == followed.Step {
				status = result.Status
			}
		}
	}
	switch {
	case status == report.Passed:
		return finding{Judgement: Good}
	case status == report.Skipped:
		return skipped("it is skipped")
	case reached && followed.Suite == report.SuiteWalk && r.Outcome() == report.Pass:
		// A step leaves a result only when it fails, so a passing walk is its pass.
		return finding{Judgement: Good}
	}
	return skipped(fmt.Sprintf("it has no result at the %s step", followed.Step))
}

func endedInError(r *report.Report) string {
	first, _, _ := strings.Cut(r.Error, "\n")
	return strings.TrimSuffix("the run ended in an error: "+first, ": ")
}

// firstFailures lists each failing result once, at the stage where it began.
func firstFailures(r *report.Report) []report.Failure {
	var failures []report.Failure
	seen := map[[2]string]bool{}
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			if key := [2]string{result.Suite, result.Name}; result.Status == report.Failed && !seen[key] {
				seen[key] = true
				failures = append(failures, report.Failure{Stage: stage.ID, Step: stage.Step, Suite: result.Suite, Name: result.Name, Message: result.Message})
			}
		}
	}
	return failures
}
