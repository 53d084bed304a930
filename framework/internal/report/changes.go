package report

import (
	"fmt"
	"slices"
	"strings"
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
	n := r.stageIndex(c.Stage)
	if n < 0 {
		return "at " + c.Stage
	}
	return "after " + r.Stages[n].describe()
}

// touched is Subjects or, in a report without them, Subject.
func (c Change) touched() []string {
	if len(c.Subjects) == 0 {
		return []string{c.Subject}
	}
	return c.Subjects
}

// isFailure returns a test of whether --strict has made a failure of a change, which then gives its message and diff.
func (r *Report) isFailure() func(Change) bool {
	type key struct{ stage, subject string }
	messages := map[key]string{}
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			if result.Suite == SuiteChanges && result.Status == Failed && result.Since == "" {
				messages[key{stage.ID, result.Subject}] += result.Message
			}
		}
	}
	return func(c Change) bool {
		message := messages[key{c.Stage, c.Subject}]
		return message != "" && strings.Contains(message, c.Message)
	}
}
