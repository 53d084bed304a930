package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Subject is one of the user's objects or charts, and where it comes from.
type Subject struct {
	// Title is what results and changes give as their subject.
	Title string `json:"title"`
	// Kind is empty for an object.
	Kind string `json:"kind,omitempty"`
	// Input is the install entry that brought it, and Path stands for one that the user has not named.
	Input     string `json:"input"`
	Path      string `json:"path,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// File is as the run's working folder reaches it, or a URL. Line is 0 where it is not known, as in a template.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Unresolved is the Input of what a GitOps folder names and the run lacks.
const Unresolved = "not resolved"

// KindInput is the Kind of a chart, or of anything else that asks for objects.
const KindInput = "input"

var fileAndLine = regexp.MustCompile(`(?s)^(.+):(\d{1,9})$`)

// At returns the subject placed at "FILE:LINE" or "FILE".
func (s Subject) At(source string) Subject {
	s.File, s.Line = source, 0
	parts := fileAndLine.FindStringSubmatch(source)
	if parts != nil {
		s.File = parts[1]
		s.Line, _ = strconv.Atoi(parts[2]) // Nine digits always fit.
	}
	return s
}

// Place is its file and line, as At takes them.
func (s Subject) Place() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// AddSubjects takes those of the stage that is about to be added. An entry's upgrade
// moves a subject to its new manifest, unless the old one has a finding to point at.
func (r *Report) AddSubjects(subjects []Subject) {
	found, walked := map[string]bool{}, map[string]bool{}
	for _, stage := range r.Stages {
		walked[stage.ID] = true
		for _, result := range stage.Results {
			if result.Status == Failed {
				found[wholeOf(result.Subject)] = true
			}
		}
	}
	for _, change := range r.Changes {
		for _, title := range change.Subjects {
			found[wholeOf(title)] = found[wholeOf(title)] || walked[change.Stage]
		}
	}
	at := make(map[string]int, len(r.Subjects))
	for n, subject := range r.Subjects {
		at[subject.Title] = n
	}
	for _, subject := range subjects {
		n, known := at[subject.Title]
		if !known {
			at[subject.Title], r.Subjects = len(r.Subjects), append(r.Subjects, subject)
		} else if !found[subject.Title] {
			r.Subjects[n] = subject
		}
	}
}

// wholeOf returns the object's title for a part of it, such as "PrometheusRule/storage (SlowDisk)".
func wholeOf(title string) string {
	whole, _, _ := strings.Cut(title, " (")
	return whole
}

// subject returns what is known of a title, which may be nothing. It needs a settled report.
func (r *Report) subject(title string) Subject {
	subject, known := r.byTitle[title]
	if !known {
		return r.byTitle[wholeOf(title)]
	}
	return subject
}

// placesOf returns each place of the titles' subjects once, as "deploy/web.yaml:12".
func (r *Report) placesOf(titles []string) (places []string) {
	seen := map[string]bool{"": true}
	for _, title := range titles {
		if place := r.subject(title).Place(); !seen[place] {
			seen[place], places = true, append(places, place)
		}
	}
	return places
}
