package report

import (
	"fmt"
	"slices"
	"strings"
)

// SuiteChanges holds "could be restored" and, under --strict, every change.
const SuiteChanges = "changes"

// How much of the changes a terminal or a summary shows.
const (
	shownChanges   = 15
	shownDiffLines = 6
)

// Change is one way in which the cluster treats the user's things differently
// than at the baseline, although nothing has failed. It is listed where it began.
type Change struct {
	Stage string `json:"stage"`
	Step  string `json:"step"`
	// Kind is restore, object, pod, controller or metric.
	Kind string `json:"kind"`
	// Subject is the first of Subjects, which are all that it touches. Before and After are Subject's.
	Subject  string   `json:"subject"`
	Subjects []string `json:"subjects"`
	Message  string   `json:"message"`
	Before   string   `json:"before"`
	After    string   `json:"after"`
}

type diffLine struct{ Sign, Text string }

func (c Change) diffLines(most int) []diffLine {
	var diff []diffLine
	for _, side := range []diffLine{{"-", c.Before}, {"+", c.After}} {
		lines := slices.Collect(strings.Lines(side.Text))
		if len(lines) > most {
			lines = append(lines[:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
		}
		for _, line := range lines {
			diff = append(diff, diffLine{side.Sign, side.Sign + " " + strings.TrimSuffix(line, "\n") + "\n"})
		}
	}
	return diff
}

// Diff gives the first lines of Before and After as a diff.
func (c Change) Diff() string {
	var text strings.Builder
	for _, line := range c.diffLines(shownDiffLines) {
		text.WriteString(line.Text)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func (r *Report) whenOf(c Change) string {
	n := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.ID == c.Stage })
	if n < 0 {
		return "at " + c.Stage
	}
	return "after " + r.Stages[n].describe()
}

func (r *Report) printChanges(t *terminal) {
	for n, c := range r.Changes[:min(len(r.Changes), shownChanges)] {
		if n == 0 || c.Stage != r.Changes[n-1].Stage {
			t.line("\n" + t.paint(Skipped, "Changed:") + " " + oneLine(r.whenOf(c)))
		}
		t.block(oneLine(c.Subject+": "+c.Message), "  ")
		t.block(c.Diff(), "    ")
	}
	if more := len(r.Changes) - shownChanges; more > 0 {
		t.line(fmt.Sprintf("  and %d more in report.html", more))
	}
}

func (r *Report) summariseChanges(m *markdown) {
	for n, c := range r.Changes[:min(len(r.Changes), shownChanges)] {
		if n == 0 || c.Stage != r.Changes[n-1].Stage {
			m.paragraph("### Changed: " + code(r.whenOf(c)))
		}
		m.fenced(c.Subject + ": " + c.Message + "\n" + c.Diff())
	}
	if more := len(r.Changes) - shownChanges; more > 0 {
		m.paragraph(fmt.Sprintf("And %s in report.html.", plural(more, "more change")))
	}
}

type changeView struct {
	Change
	When string
	Diff []diffLine
}

func (r *Report) changeViews() []changeView {
	var views []changeView
	for _, c := range r.Changes {
		views = append(views, changeView{c, r.whenOf(c), c.diffLines(100)})
	}
	return views
}
