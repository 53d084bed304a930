package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/refusal"
)

// SuiteChanges holds "could be restored" and, under --strict, every change.
const SuiteChanges = "changes"

// shownDiffLines is how much of each side a terminal, a summary or a result shows.
const shownDiffLines = 6

// Change is one way in which the cluster treats the user's things differently
// than at the baseline, although nothing has failed. It is listed where it began.
type Change struct {
	Stage string `json:"stage"`
	Step  string `json:"step"`
	// Kind is restore, object, pod, controller, metric or skip.
	Kind string `json:"kind"`
	// Subject is the first of Subjects, which are all that it touches. Before and After are Subject's.
	Subject  string   `json:"subject"`
	Subjects []string `json:"subjects"`
	Message  string   `json:"message"`
	Before   string   `json:"before"`
	After    string   `json:"after"`
	Remedy   string   `json:"remedy,omitempty"`
	// ID is that of its cause.
	ID string `json:"id,omitempty"`
	// AfterGap says that the stage before did not ask, so that it may have begun earlier.
	AfterGap bool `json:"-"`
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

// Cause is what a failure that --strict makes of the change has for its cause.
func (c Change) Cause() refusal.Cause {
	return refusal.Cause{ID: c.ID, Message: c.Message + "\n" + c.Diff(), Remedy: c.Remedy}
}

// touched is Subjects or, in a report without them, Subject.
func (c Change) touched() []string {
	if len(c.Subjects) == 0 {
		return []string{c.Subject}
	}
	return c.Subjects
}
