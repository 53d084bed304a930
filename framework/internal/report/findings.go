package report

import (
	"cmp"
	"slices"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// FindingKind says what a finding means for the upgrade.
type FindingKind string

// The kinds of finding.
const (
	// Broken began after a step.
	Broken    FindingKind = "broken"
	Unchecked FindingKind = "unchecked"
	Changed   FindingKind = "changed"
	// Preexisting failed at the baseline.
	Preexisting FindingKind = "preexisting"
)

// findingKinds lists them in the order of a report.
func findingKinds() []FindingKind { return []FindingKind{Broken, Unchecked, Changed, Preexisting} }

// Finding is one cause, with every result and subject that it explains.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Stage and Step are where it was first seen.
	Stage    string   `json:"stage"`
	Step     string   `json:"step"`
	Message  string   `json:"message"`
	Subjects []string `json:"subjects"`
	Results  []string `json:"results"`
	Remedy   string   `json:"remedy,omitempty"`
	// Reason and Name are those of its cause.
	Reason refusal.Reason `json:"reason,omitempty"`
	Name   string         `json:"name,omitempty"`
	// Places has the file and line of each subject that has any.
	Places []string `json:"places,omitempty"`
	// Accepted says that a waiver or --allow-unchecked accepts an unchecked finding.
	Accepted bool `json:"accepted,omitempty"`

	// A finding has either a first result or a change.
	first  *Result
	change *Change
	// explained says that its remedy comes from a search.
	explained bool
}

// CausesOrMessage is Causes or, for a result without any, one that its message stands for.
func (r Result) CausesOrMessage() []refusal.Cause {
	if len(r.Causes) > 0 {
		return r.Causes
	}
	return []refusal.Cause{refusal.Named("", r.Message)}
}

// grouping is the state of one pass through a report's results.
type grouping struct {
	findings []*Finding
	byCause  map[findingKey]*Finding
	has      map[membership]bool
	// failed holds each cause that a failure has, waived or not. sinceBaseline holds those that a result has had all along.
	failed        map[string]bool
	sinceBaseline map[resultKey][]refusal.Cause
}

type findingKey struct {
	kind  FindingKind
	cause string
}

type membership struct {
	finding       *Finding
	result, title string
}

// group gives the findings of a report's results and changes. It has no effect, and needs no blame.
func (r *Report) group() []Finding {
	g := &grouping{byCause: map[findingKey]*Finding{}, has: map[membership]bool{}, failed: map[string]bool{}, sinceBaseline: map[resultKey][]refusal.Cause{}}
	r.eachResult(g.addFailure)
	r.eachResult(func(stage *Stage, result *Result) {
		for _, cause := range result.Causes {
			// What a failure has kept from being checked adds nothing to that failure.
			if result.Unchecked && !g.failed[cause.ID] {
				finding, isNew := g.add(Unchecked, stage, result, cause)
				finding.Accepted = (isNew || finding.Accepted) && (r.AllowUnchecked || result.Status == Waived)
			}
		}
	})
	for n, c := range r.Changes {
		if !g.failed[c.ID] {
			g.findings = append(g.findings, &Finding{
				Kind: Changed, Stage: c.Stage, Step: c.Step, Message: c.Message, Subjects: c.touched(), Remedy: c.Remedy, change: &r.Changes[n],
			})
		}
	}
	findings := make([]Finding, len(g.findings))
	for n, f := range g.findings {
		findings[n] = *f
		findings[n].Subjects, findings[n].Results, findings[n].Places = orEmpty(f.Subjects), orEmpty(f.Results), r.placesOf(f.Subjects)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		if a.Kind == Unchecked && b.Kind == Unchecked {
			return len(b.Results) - len(a.Results)
		}
		return slices.Index(findingKinds(), a.Kind) - slices.Index(findingKinds(), b.Kind)
	})
	return findings
}

func (r *Report) eachResult(visit func(*Stage, *Result)) {
	for n := range r.Stages {
		for k := range r.Stages[n].Results {
			visit(&r.Stages[n], &r.Stages[n].Results[k])
		}
	}
}

func (g *grouping) addFailure(stage *Stage, result *Result) {
	switch {
	case result.Status == Skipped || result.Unchecked:
		return
	case result.Status != Failed && result.Status != Waived:
		delete(g.sinceBaseline, result.key())
		return
	case stage.Step == baselineStep:
		g.sinceBaseline[result.key()] = result.CausesOrMessage()
	}
	causes, known := result.CausesOrMessage(), g.sinceBaseline[result.key()]
	if len(result.Causes) == 0 && len(known) > 0 { // Without causes, nothing tells a later failure from the first.
		causes = known
	}
	for _, cause := range causes {
		kind := Broken
		if slices.ContainsFunc(known, func(c refusal.Cause) bool { return c.ID == cause.ID }) {
			kind = Preexisting
		}
		if g.failed[cause.ID] = true; result.Status == Failed {
			g.add(kind, stage, result, cause)
		}
	}
}

func (g *grouping) add(kind FindingKind, stage *Stage, result *Result, cause refusal.Cause) (_ *Finding, isNew bool) {
	f := g.byCause[findingKey{kind, cause.ID}]
	if isNew = f == nil; isNew {
		f = &Finding{
			Kind: kind, Stage: stage.ID, Step: stage.Step, Message: cmp.Or(cause.Message, result.Message),
			Reason: cause.Reason, Name: cause.Name, first: result,
		}
		g.byCause[findingKey{kind, cause.ID}], g.findings = f, append(g.findings, f)
	}
	f.Remedy = cmp.Or(f.Remedy, cause.Remedy)
	if member := (membership{finding: f, result: result.Name}); !g.has[member] {
		g.has[member], f.Results = true, append(f.Results, result.Name)
	}
	if member := (membership{finding: f, title: cmp.Or(result.Subject, cause.Subject)}); !g.has[member] && member.title != "" {
		g.has[member], f.Subjects = true, append(f.Subjects, member.title)
	}
	return f, isNew
}

// HasUnchecked reports whether an unchecked finding stands that nothing accepts.
func (r *Report) HasUnchecked() bool {
	return slices.ContainsFunc(r.group(), func(f Finding) bool { return f.Kind == Unchecked && !f.Accepted })
}

// findingsOf needs a settled report.
func (r *Report) findingsOf(kinds ...FindingKind) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !slices.Contains(kinds, f.Kind) })
}

// Coverage says how much of what the user named was checked.
type Coverage struct {
	Inputs  Count `json:"inputs"`
	Objects Count `json:"objects"`
}

// Count is a part of a whole.
type Count struct {
	Total   int `json:"total"`
	Checked int `json:"checked"`
}

// coverage counts as checked what has a result that ran, and none that is unchecked. An input is an entry, a part of a
// GitOps folder, a command or a suite. What the user has excluded is not counted.
func (r *Report) coverage() Coverage {
	type state struct{ ran, unchecked bool }
	inputs, objects := map[string]state{}, map[string]state{}
	r.eachResult(func(_ *Stage, result *Result) {
		subject, ran := r.subject(result.Subject), result.Status != Skipped && !result.Unchecked
		note := func(in map[string]state, name string) {
			in[name] = state{in[name].ran || ran, in[name].unchecked || result.Unchecked}
		}
		switch {
		case subject.Input == Unresolved && !result.Unchecked:
			return
		case subject.Input == Unresolved && subject.Kind == KindInput:
			note(inputs, subject.Title)
		case subject.Input == Unresolved:
		case subject.Title != "":
			note(inputs, subject.Input)
		case result.Suite == SuiteChecks:
			note(inputs, result.Name)
		case !result.isEvent() && result.Suite != SuiteWorkloads && result.Suite != SuiteChanges:
			note(inputs, result.Suite)
		}
		if subject.Title != "" && subject.Kind == "" {
			note(objects, subject.Title)
		}
	})
	count := func(states map[string]state) (c Count) {
		for _, s := range states {
			if c.Total++; s.ran && !s.unchecked {
				c.Checked++
			}
		}
		return c
	}
	return Coverage{count(inputs), count(objects)}
}
