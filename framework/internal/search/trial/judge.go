package trial

import (
	"fmt"
	"slices"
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

// Finding is a judgement with its grounds.
type Finding struct {
	Judgement
	// Reason says why the run is not good.
	Reason string
	// Failure is where and how the result fails in a bad run.
	Failure report.Failure
}

// Skip is the finding of a run that shows nothing.
func Skip(reason string) Finding { return Finding{Judgement: Skipped, Reason: reason} }

// Judge calls a run good only if the result passed after the kind of step at
// which it is known to fail. A pass at the baseline alone shows nothing.
func Judge(r *report.Report, followed report.Failure) Finding {
	if r.Outcome() == report.Error {
		return Skip(EndedInError(r))
	}
	failures := FirstFailures(r)
	for _, failure := range failures {
		if failure.Suite == followed.Suite && failure.Name == followed.Name {
			return Finding{Bad, "it fails too", failure}
		}
	}
	if r.Outcome() == report.Fail && len(r.Stages) < len(r.Planned) {
		return Skip("the walk ended early, on another failure")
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
				return Skip(fmt.Sprintf("it is %s at %s", result.Status, stage.ID))
			}
			if stage.Step == followed.Step {
				status = result.Status
			}
		}
	}
	// A walk that ended at its last stage has not checked that stage.
	whole := r.Error == "" && !slices.ContainsFunc(failures, func(f report.Failure) bool { return f.Suite == report.SuiteWalk })
	switch {
	case status == report.Passed:
		return Finding{Judgement: Good}
	case status == report.Skipped:
		return Skip("it is skipped")
	case reached && whole && followed.Suite == report.SuiteWalk: // A step leaves a result only when it fails.
		return Finding{Judgement: Good}
	}
	return Skip(fmt.Sprintf("it has no result at the %s step", followed.Step))
}

// EndedInError says in a line why a run has the verdict "error".
func EndedInError(r *report.Report) string {
	first, _, _ := strings.Cut(r.Error, "\n")
	return strings.TrimSuffix("the run ended in an error: "+first, ": ")
}

// FirstFailures lists each failing result once, at the stage where it began.
func FirstFailures(r *report.Report) []report.Failure {
	var failures []report.Failure
	seen := map[[2]string]bool{}
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			key := [2]string{result.Suite, result.Name}
			if result.Status == report.Failed && !seen[key] {
				seen[key] = true
				failures = append(failures, report.Failure{
					Stage: stage.ID, Step: stage.Step, Suite: result.Suite, Name: result.Name, Message: result.Message,
				})
			}
		}
	}
	return failures
}
