package report

import (
	"slices"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Settle makes the report what Write saves, which is how other runs and commands know it.
func (r *Report) Settle() { *r = *r.settled() }

// scrub hides credentials in every text that can quote the user's things. The stages and their results must be the report's own.
func (r *Report) scrub() {
	if r.Scrub == nil {
		return
	}
	done := map[string]string{"": ""} // Most messages are repeated at every stage.
	hide := func(texts ...*string) {
		for _, text := range texts {
			if _, known := done[*text]; !known {
				done[*text] = r.Scrub(*text)
			}
			*text = done[*text]
		}
	}
	hide(&r.Name, &r.Error)
	for _, stage := range r.Stages {
		for n := range stage.Results {
			result := &stage.Results[n]
			if hide(&result.Message); result.Suite == SuiteChecks {
				hide(&result.Name)
			}
			editEach(&result.Evidence, func(e *Evidence) { hide(&e.Text) })
			editEach(&result.Causes, func(c *refusal.Cause) { hide(&c.Name, &c.Message, &c.Remedy, &c.Subject) })
		}
	}
	editEach(&r.Limits, func(limit *string) { hide(limit) })
	editEach(&r.Warnings, func(w *Warning) { hide(&w.Message) })
	editEach(&r.Changes, func(c *Change) {
		if hide(&c.Message, &c.Before, &c.After); r.subject(c.Subject).Title == "" { // It is the name of one of the user's tests.
			hide(&c.Subject)
			editEach(&c.Subjects, func(name *string) { hide(name) })
		}
	})
	r.Explanation = r.Explanation.edited(hide)
	editEach(&r.Restarts, func(restart *Restart) { hide(&restart.Reason) })
	editEach(&r.History, func(e *Event) { hide(&e.Message) })
	editEach(&r.Probes, func(p *Probe) { editEach(&p.Outages, func(o *Outage) { hide(&o.Cause) }) })
}

// editEach replaces a list with an edited copy.
func editEach[T any](list *[]T, edit func(*T)) {
	*list = slices.Clone(*list)
	for n := range *list {
		edit(&(*list)[n])
	}
}
