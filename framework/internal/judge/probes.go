package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/outage"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

func (j *judge) probeResults() []report.Result {
	var results []report.Result
	for _, samples := range j.samples {
		result := report.Result{Suite: report.SuiteProbes, Name: report.ProbeResult(samples.Probe)}
		result.Status, result.Message = j.judgeSamples(samples)
		result.Unchecked = result.Status == report.Skipped && samples.Skipped == ""
		if result.Status == report.Failed || result.Unchecked {
			// An outage that ends is another cause than one that does not.
			result.Causes = []refusal.Cause{refusal.Named(refusal.Other, fmt.Sprint(result.Name, result.Status, samples.FailingBefore+samples.FailingAfter == ""))}
		}
		results = report.Combine(results, result)
	}
	return results
}

func (j *judge) judgeSamples(s history.Samples) (report.Status, string) {
	when := "during the step"
	if s.BetweenSteps {
		when = "after the step had finished"
	}
	var total time.Duration
	var lines []string
	for _, interval := range s.AllOutages(j.effects.all) {
		if !j.explainsOutage(s, interval) {
			length := interval.End.Sub(interval.Start)
			total += length
			lines = append(lines, fmt.Sprintf("%s: %s", length.Round(time.Millisecond), interval.Cause))
		}
	}
	switch {
	case s.Skipped != "":
		return report.Skipped, s.Skipped
	case s.FailingBefore != "":
		return report.Failed, fmt.Sprintf("The %s probe was failing before the step: %s", s.Probe, s.FailingBefore)
	case s.FailingAfter != "" && (len(lines) > 0 || !s.BetweenSteps || !s.Users):
		return report.Failed, fmt.Sprintf("The %s probe has not recovered from an outage %s: %s", s.Probe, when, s.FailingAfter)
	case s.Error != "":
		return report.Skipped, fmt.Sprintf("the %s probe could not sample: %s", s.Probe, s.Error)
	case total > s.Budget || s.Budget == 0 && len(lines) > 0:
		return report.Failed, fmt.Sprintf("The %s probe was out for %s %s, and its budget is %s.\n%s",
			s.Probe, total.Round(time.Millisecond), when, s.Budget, strings.Join(lines[:min(len(lines), 10)], "\n"))
	}
	return report.Passed, ""
}

func (j *judge) explainsOutage(s history.Samples, interval outage.Interval) bool {
	during := func(kind history.EffectKind, matches func(*history.Effect) bool) *history.Effect {
		return j.effects.during(kind, interval.Start, interval.End, matches)
	}
	if s.OwnBudget && !s.BetweenSteps {
		return false
	}
	stopped := during(history.Stops, func(e *history.Effect) bool {
		// A step must keep the other instances at work. A spec may stop them all in turn, or stop what a Service depends on.
		needed := slices.Contains(s.Needs, e.Program) && (!e.Others || s.BetweenSteps) || s.Users && s.BetweenSteps
		return needed || slices.Contains(s.NeedsAll, e.Program)
	})
	if stopped != nil || !s.BetweenSteps || !s.Users {
		return stopped != nil
	}
	// Between steps, the user's Service may also be down because of a spec's drain, or their own command.
	command := during(history.RunsCommand, func(e *history.Effect) bool { return j.wrote[e.User] })
	if command != nil {
		j.warnf("the %s probe was out after %s had changed the cluster", s.Probe, command.By)
	}
	return command != nil || during(history.Drains, func(*history.Effect) bool { return true }) != nil
}
