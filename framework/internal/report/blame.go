package report

import (
	"slices"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// The suites whose results are events of one step, and so exist only at some stages.
const (
	SuiteWalk   = "walk"
	SuiteProbes = "probes"
)

// The suites of the user's objects and commands.
const (
	SuiteWorkloads = "workloads"
	SuiteChecks    = "checks"
)

const baselineStep = "baseline"

type resultKey struct{ suite, name string }

func (r Result) key() resultKey { return resultKey{r.Suite, r.Name} }

func (r Result) isEvent() bool { return r.Suite == SuiteWalk || r.Suite == SuiteProbes }

// Blame sets each Result.Since, and FirstFailure without its Reproduce.
//
// A stage that skips a check does not end its run of failures, since nothing was seen to recover. A new
// cause does. An event without causes continues only if the next stage repeats it word for word.
func (r *Report) Blame() {
	type streak struct {
		first, last int
		message     string
		causes      []refusal.Cause
	}
	streaks := map[resultKey]streak{}
	r.FirstFailure = nil
	for n, stage := range r.Stages {
		for k := range stage.Results {
			result := &stage.Results[k]
			result.Since = ""
			if result.Status != Failed {
				if result.Status != Skipped {
					delete(streaks, result.key())
				}
				continue
			}
			s, failing := streaks[result.key()]
			isNew := len(s.causes) > 0 && HasOtherCause(result.Causes, s.causes)
			if !failing || isNew || result.isEvent() && (s.last != n-1 || s.message != result.Message) {
				s.first = n
			}
			if s.first != n {
				result.Since = r.Stages[s.first].ID
			}
			streaks[result.key()] = streak{s.first, n, result.Message, slices.Concat(s.causes, result.Causes)}
			if r.FirstFailure == nil {
				r.FirstFailure = &Failure{Stage: stage.ID, Step: stage.Step, Suite: result.Suite, Name: result.Name, Message: result.Message}
			}
		}
	}
}

// HasOtherCause reports whether any of causes is not among known.
func HasOtherCause(causes, known []refusal.Cause) bool {
	ids := map[string]bool{}
	for _, cause := range known {
		ids[cause.ID] = true
	}
	return slices.ContainsFunc(causes, func(c refusal.Cause) bool { return !ids[c.ID] })
}

// Count returns how many results, over all stages, have the status. A pass that is carried over is not counted.
func (r *Report) Count(status Status) int {
	count := 0
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			if result.Status == status && result.CarriedFrom == "" {
				count++
			}
		}
	}
	return count
}

// Outcome is the verdict that every format shows. It is Verdict, except that a
// pass which the report's own content contradicts is not believed.
func (r *Report) Outcome() Verdict {
	switch {
	case r.Verdict == Fail || r.Verdict == Interrupted:
		return r.Verdict
	case r.Verdict != Pass || !r.Finished || len(r.Stages) == 0:
		return Error
	case r.Count(Failed) > 0:
		return Fail
	case r.HasUnchecked():
		return Error
	}
	return Pass
}

func statuses() []Status { return []Status{Passed, Failed, Skipped, Flaked, Waived} }

// settled returns a copy that is ready to be shown: blamed, with the verdict
// that Outcome gives, and with no nil where report.json promises a list.
func (r *Report) settled() *Report {
	c := *r
	c.SchemaVersion, c.Verdict = SchemaVersion, r.Outcome()
	c.Planned, c.Warnings = orEmpty(r.Planned), orEmpty(r.Warnings)
	c.Changes = orEmpty(r.Changes)
	c.Probes = orEmpty(slices.Clone(r.Probes))
	for n := range c.Probes {
		c.Probes[n].Outages = orEmpty(c.Probes[n].Outages)
	}
	c.Stages = orEmpty(slices.Clone(r.Stages))
	for n := range c.Stages {
		stage := &c.Stages[n]
		stage.Versions = map[string][]string{}
		for component, versions := range r.Stages[n].Versions {
			stage.Versions[component] = orEmpty(versions)
		}
		stage.Results = orEmpty(slices.Clone(stage.Results))
		for k := range stage.Results {
			stage.Results[k].Labels = orEmpty(stage.Results[k].Labels)
		}
	}
	c.byTitle = make(map[string]Subject, len(r.Subjects))
	for _, subject := range r.Subjects {
		c.byTitle[subject.Title] = subject
	}
	delete(c.byTitle, "") // It would claim every result that is about no object.
	c.scrub()
	c.Blame()
	c.groups, c.Findings, c.Coverage = c.grouped(), c.group(), c.coverage()
	c.addRemedies()
	if c.FirstFailure != nil && r.FirstFailure != nil {
		c.FirstFailure.Reproduce = r.FirstFailure.Reproduce
	}
	return &c
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// distinctWarnings keeps each message once, at the stage that first gave it.
func (r *Report) distinctWarnings() []Warning {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w Warning) bool {
		repeated := seen[w.Message]
		seen[w.Message] = true
		return repeated
	})
}
