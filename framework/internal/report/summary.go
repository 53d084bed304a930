package report

import (
	"fmt"
	"io"
	"strings"
)

const (
	// summaryShown bounds a list in the open, and summaryFolded one in a folded part.
	summaryShown  = 8
	summaryFolded = 50
	summaryRows   = 150
)

// summary is summary.md: first what a reader needs, then the rest in folded parts.
type summary struct {
	*Report
	markdown
	causes     []cause
	notChecked []fact
	// most is how long a list in the open may be.
	most int
}

// writeSummary moves more of a pass into the folded parts until the rest fits.
func (r *Report) writeSummary(w io.Writer) error {
	causes, notChecked := r.causes(), r.notChecked()
	for most := summaryShown; ; most-- {
		s := &summary{Report: r, causes: causes, notChecked: notChecked, most: most}
		s.verdict()
		s.firstFailure()
		s.lists()
		s.folds()
		if r.Verdict != Pass || s.shown <= passingLines || most == 1 {
			return s.flush(w)
		}
	}
}

func (s *summary) verdict() {
	s.add(fmt.Sprintf("## skewwalk: %s %s", strings.ToUpper(string(s.Verdict)), code(s.label())))
	text := strings.TrimSpace(s.incomplete() + " " + s.tally() + ".")
	for _, f := range s.facts() {
		text += " " + f.Label + ": " + code(f.Text) + "."
	}
	s.add(strings.TrimSpace(text + " " + code(s.flakesInALine())))
	s.fenced(s.Error)
}

func (s *summary) firstFailure() {
	if len(s.causes) == 0 {
		return
	}
	s.failure("First failure", s.causes[0])
	if s.Explanation != nil {
		s.add("Why:")
		s.fenced(s.Explanation.Text())
	}
	if s.FirstFailure.Reproduce != "" {
		s.add("Again:")
		s.fenced(s.FirstFailure.Reproduce)
	}
}

func (s *summary) failure(title string, c cause) {
	s.add(fmt.Sprintf("### %s: %s", title, code(c.when())))
	s.add(code(c.names()) + inBrackets(code(s.places(c.subjects()))))
	s.fenced(c.results[0].Message)
}

func (s *summary) lists() {
	s.listHeading("Changed", len(s.Changes))
	for _, c := range head(s.Changes, s.most) {
		s.add("- " + s.changeLine(c))
	}
	s.listHeading("Not checked", len(s.notChecked))
	s.listFacts(head(s.notChecked, s.most))
	s.add("")
}

func (s *summary) listHeading(title string, count int) {
	if count > s.most {
		s.add(fmt.Sprintf("### %s (%d of %d)", title, s.most, count))
	} else if count > 0 {
		s.add("### " + title)
	}
}

func (s *summary) listFacts(facts []fact) {
	for _, f := range facts {
		s.add("- " + f.Label + ": " + code(f.Text))
	}
}

func (s *summary) changeLine(c Change) string {
	return code(c.Subject) + inBrackets(code(s.places([]string{c.Subject}))) + ", " + code(s.whenOf(c)) + ": " + code(c.Message)
}

// foldList folds a list, unless it is empty.
func foldList[T any](s *summary, title string, items []T, add func(T)) {
	if len(items) == 0 {
		return
	}
	s.fold(fmt.Sprintf("%s (%d)", title, len(items)), func() {
		for _, item := range head(items, summaryFolded) {
			add(item)
		}
		if len(items) > summaryFolded {
			s.add(fmt.Sprintf("\nAnd %d more in report.html.", len(items)-summaryFolded))
		}
	})
}

func (s *summary) folds() {
	foldList(s, "More failures", s.causes[min(1, len(s.causes)):], func(c cause) { s.failure("Also failed", c) })
	foldList(s, "Changes as diffs", s.Changes, func(c Change) {
		s.paragraph(s.changeLine(c))
		s.fencedAs("diff", c.Diff())
	})
	foldList(s, "More that was not checked", s.notChecked[min(s.most, len(s.notChecked)):], func(f fact) { s.listFacts([]fact{f}) })
	foldList(s, "Flakes", s.flakes(), func(f flake) {
		s.paragraph(code(f.result.Name) + ", " + code(f.when()))
		s.fenced(f.result.Message)
	})
	foldList(s, "Warnings", s.distinctWarnings(), func(w Warning) { s.add("- " + code(w.Stage) + ": " + code(w.Message)) })
	if len(s.groups)+len(s.Probes) > 0 {
		s.fold(fmt.Sprintf("Checks by stage (%d)", countRows(s.groups)), func() {
			s.grid()
			s.probes()
		})
	}
}

func (s *summary) grid() {
	groups, large := s.groups, countRows(s.groups) > summaryRows
	if large {
		groups, _ = listWhatWentWrong(groups, summaryRows)
	}
	heads := []string{"Check"}
	for _, c := range s.columns(len(s.Stages) > longHeadStages) {
		heads = append(heads, strings.TrimSpace(code(c.group)+" "+code(c.name)))
	}
	s.tableHead(heads)
	bold := strings.NewReplacer("FAIL", "**FAIL**")
	for _, g := range head(groups, summaryRows) {
		cells := []string{"**" + code(g.title) + "** " + plural(len(g.rows), "check")}
		for _, total := range g.totals() {
			cells = append(cells, bold.Replace(total.Mark))
		}
		s.tableRow(cells)
		for _, row := range g.listed {
			cells = []string{code(row.name)}
			for _, result := range row.cells {
				cells = append(cells, bold.Replace(mark(result)))
			}
			s.tableRow(cells)
		}
	}
	s.add("")
	if large {
		s.paragraph(fmt.Sprintf("Listed are at most %d groups, and %[1]d checks that went wrong. report.html has them all.", summaryRows))
	}
}

func (s *summary) probes() {
	if len(s.Probes) == 0 {
		return
	}
	s.tableHead([]string{"Probe", "What it saw"})
	for _, probe := range s.Probes {
		s.tableRow([]string{code(probe.Name), probe.tally()})
	}
}
