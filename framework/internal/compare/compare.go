// Package compare turns a stage's observations into results and changes. It has no client and no clock.
package compare

import (
	"cmp"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Outcome is what one stage's observations come to.
type Outcome struct {
	Results []report.Result
	// Changes are those that begin in this stage.
	Changes  []report.Change
	Warnings []string

	// The rest is for Baseline.Add.
	records map[string]observe.Record
	listed  map[string]bool
	exposed metrics.ByComponent
	drained bool
}

// row is what follows from a pair of answers.
type row int

const (
	passes row = iota
	fails
	// isUnchecked is a skipped result that keeps its causes, and so becomes a finding.
	isUnchecked
	isSkipped
	// isExcused is skipped because it was so at the baseline.
	isExcused
	// isNewlySkipped is a change, and so is isAnsweredOtherwise.
	isNewlySkipped
	isAnsweredOtherwise
	isChanged
	// isCompared passes unless what was stored differs.
	isCompared
	// isFirstAnswer has nothing to be compared with, since the baseline's result was unchecked or skipped.
	isFirstAnswer
)

// rowOf is the table. before is the observation itself at the baseline, and has no state if the question is new.
func rowOf(before observe.Record, now observe.Observation, drained bool) row {
	wanted, unwanted := observe.Accepted, observe.Refused
	if now.Want == observe.Refusal {
		wanted, unwanted = unwanted, wanted
	}
	switch now.State {
	case observe.Excluded:
		return isSkipped
	case observe.Changed:
		return isChanged
	case observe.Skipped:
		if before.State == wanted {
			return isNewlySkipped
		}
		return isSkipped
	case observe.Accepted, observe.Refused:
	default:
		return isUnchecked
	}
	switch {
	case now.Want != observe.SameAnswer && now.State == wanted && (now.Want == observe.Acceptance || isByARule(now.Answer)):
		return passes
	case now.Want != observe.SameAnswer:
		excused := now.Excuse != "" && now.State == unwanted && before.State == unwanted && !hasNewCause(before, now.Answer)
		if excused && (!now.UntilDrain || !drained) {
			return isExcused
		}
		return fails
	case now.State == observe.Refused && !isAboutContent(now.Answer):
		return isUnchecked
	case before.State == "" || before.State == now.State && !hasNewCause(before, now.Answer):
		if now.State == observe.Refused {
			return isExcused
		}
		return isCompared
	case now.State == observe.Accepted && before.State != observe.Refused:
		return isFirstAnswer
	}
	return isAnsweredOtherwise
}

func isByARule(a observe.Answer) bool { return a.Has(refusal.Denied, refusal.Invalid, refusal.Quota) }

func isAboutContent(a observe.Answer) bool {
	return len(a.Causes) > 0 && a.Causes[0].Reason.AboutContent()
}

// hasNewCause is false for a record of format 1, which has no causes to tell by.
func hasNewCause(before observe.Record, now observe.Answer) bool {
	return len(before.Causes) > 0 && slices.ContainsFunc(now.Causes, func(c refusal.Cause) bool { return !slices.Contains(before.Causes, c.ID) })
}

func recordOf(a observe.Answer) observe.Record {
	record := observe.Record{State: a.State, Stored: a.Stored}
	for _, cause := range a.Causes {
		record.Causes = append(record.Causes, cause.ID)
	}
	return record
}

// comparison is one stage being compared.
type comparison struct {
	Outcome
	baseline *Baseline
	stage    observe.Stage
	strict   bool
	// failed holds the causes that a failed result reports, and that are therefore no change.
	failed      map[string]bool
	differences []difference
}

// Stage compares observations with the baseline, which it leaves as it is. strict makes each change a failure.
func Stage(baseline *Baseline, stage observe.Stage, observations []observe.Observation, strict bool) Outcome {
	c := &comparison{baseline: baseline, stage: stage, strict: strict, failed: map[string]bool{}}
	c.records, c.listed, c.drained = map[string]observe.Record{}, map[string]bool{}, baseline.Drained || stage.Step.Drain
	rows := make([]row, len(observations))
	for n, o := range observations {
		if o.CarriedFrom != "" {
			rows[n] = passes
		} else if rows[n] = rowOf(c.remember(o), o, c.drained); rows[n] == fails && !o.Reference {
			for _, cause := range o.Causes {
				c.failed[cause.ID] = true
			}
		}
	}
	for n, o := range observations {
		if !o.Reference {
			c.addResult(o, rows[n])
		}
	}
	c.addChanges()
	return c.Outcome
}

// remember returns the record to compare an observation with. The first that the cluster really answered stays.
func (c *comparison) remember(o observe.Observation) observe.Record {
	key := o.BaselineKey()
	before := c.baseline.Records[key]
	if o.Reference || c.stage.IsBaseline() {
		before = recordOf(o.Answer)
		before.Reference = o.Reference
	}
	record, answered := before, []observe.State{observe.Accepted, observe.Refused}
	// An answer that fails after the baseline must not become its own excuse.
	isGood := o.State == observe.Accepted && o.Want != observe.Refusal || o.State == observe.Refused && o.Want != observe.Acceptance
	if !slices.Contains(answered, before.State) && (isGood || before.State == "" && !slices.Contains(answered, o.State)) {
		record = recordOf(o.Answer)
	}
	record.Failing = o.State == observe.Refused
	if c.records[key] = record; o.Compared != nil && c.exposed == nil {
		c.exposed = o.Compared.Exposed
	}
	return before
}

func (c *comparison) addResult(o observe.Observation, r row) {
	result := report.Result{
		Suite: o.Suite, Subject: o.Subject, Name: o.Name, Labels: o.Labels, Seconds: o.Seconds,
		Status: report.Skipped, Message: o.Message, Evidence: o.Evidence, CarriedFrom: o.CarriedFrom,
	}
	var found []difference
	switch r {
	case passes:
		c.pass(&result, o)
	case fails:
		result.Status, result.Causes = report.Failed, o.Causes
		if before := c.baseline.Record(o.BaselineKey()); o.Excuse != "" && hasNewCause(before, o.Answer) { // The others are still excused.
			result.Causes = slices.DeleteFunc(slices.Clone(o.Causes), func(c refusal.Cause) bool { return slices.Contains(before.Causes, c.ID) })
		}
		if o.Want == observe.Refusal && o.State == observe.Refused {
			result.Message = "It is refused, but for a reason that shows nothing of your rules: " + o.Message
			result.Causes = []refusal.Cause{refusal.NewCause(refusal.Other, result.Message)}
		}
	case isUnchecked:
		if result.Unchecked, result.Causes = true, o.Causes; len(o.Causes) == 0 {
			result.Causes = []refusal.Cause{refusal.NewCause(refusal.Unanswered, o.Message)}
		}
	case isExcused:
		result.Message = cmp.Or(o.Excuse, "it was refused at the baseline too") + ": " + o.Message
		if o.Want == observe.Acceptance && c.stage.IsBaseline() {
			c.Warnings = append(c.Warnings, result.Message)
		}
	case isFirstAnswer:
		result.Message = "the baseline gave no answer to compare with"
	case isNewlySkipped, isAnsweredOtherwise:
		found = c.otherAnswer(o)
	case isChanged:
		cause := o.Causes[0]
		result.Status, result.Message = report.Passed, ""
		found = []difference{{
			kind: o.Compared.Kind, subject: cmp.Or(o.Subject, o.Name), cause: cause.ID, message: cause.Message, remedy: cause.Remedy,
			before: o.Compared.Before, after: o.Compared.After, usersOwn: true,
		}}
	case isCompared:
		var applies bool
		if found, applies = c.otherContent(o); !applies {
			return
		}
		result.Status = report.Passed
	}
	c.add(result, o, found)
}

func (c *comparison) pass(result *report.Result, o observe.Observation) {
	switch {
	case !o.Flaked:
		result.Status, result.Message = report.Passed, ""
	case c.strict:
		result.Status, result.Message = report.Failed, "--strict is set, and it "+o.Message
	default:
		result.Status = report.Flaked
	}
}

// add leaves out what is only compared, unless it is unchecked or --strict is set. A restore's pass is always a result.
func (c *comparison) add(result report.Result, o observe.Observation, found []difference) {
	isQuiet := o.Want == observe.SameAnswer && !c.strict && !result.Unchecked && o.Compared.Kind != observe.Restore
	fresh := slices.DeleteFunc(slices.Clone(found), func(d difference) bool { return c.baseline.IsListed(d.subject, d.cause) })
	// A change is a result only where it begins, and only under --strict.
	isOnlyAChange := o.Want == observe.SameAnswer && len(found) > 0 && (!c.strict || len(fresh) == 0)
	if !isQuiet && !isOnlyAChange {
		c.Results = append(c.Results, result)
	}
	for _, d := range fresh {
		d.afterGap = o.AfterGap || c.baseline.passes[resultName{o.Suite, o.Name}].carried
		d.result, c.listed[listing(d.subject, d.cause)] = len(c.Results)-1, true
		c.differences = append(c.differences, d)
	}
}
