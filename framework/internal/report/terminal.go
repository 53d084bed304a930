package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

const (
	terminalText = 4000
	// passingLines is the most that a passing run shows, in a terminal or outside a summary's folded parts.
	passingLines = 15
	// callersLines are those of them that say where the reports are.
	callersLines = 3
)

// Style is how Print writes.
type Style struct {
	Colour bool
	// Verbose adds the whole grid, and shortens no list.
	Verbose bool
}

// terminal gathers output. Users' text enters it only through printable.
type terminal struct {
	strings.Builder
	colour bool
	extent
}

// extent is how much a terminal shows. The files hold the rest.
type extent struct {
	// most bounds each list.
	most int
	// dense leaves out blank lines; terse gives each item one line.
	dense, terse bool
}

func (t *terminal) line(text string) { t.WriteString(strings.TrimRight(text, " ") + "\n") }

func (t *terminal) gap() {
	if !t.dense && t.Len() > 0 {
		t.line("")
	}
}

func (t *terminal) heading(status Status, title, rest string) {
	t.gap()
	t.line(t.paint(status, title) + " " + oneLine(rest))
}

func (t *terminal) block(text, indent string) {
	if t.terse {
		text = elide(oneLine(text), 300)
	}
	text = printable(textutil.Shorten(text, terminalText))
	if strings.TrimSpace(text) != "" {
		t.line(textutil.Indent(text, indent))
	}
}

func (t *terminal) list(title string, items []string) {
	if len(items) == 0 {
		return
	}
	note := ""
	if len(items) > t.most {
		note = fmt.Sprintf("%d of %d; report.html has them all", t.most, len(items))
	}
	t.heading(Skipped, title, note)
	for _, item := range head(items, t.most) {
		t.block(item, "  ")
	}
}

func (t *terminal) more(count int, noun string) {
	if count > 0 {
		t.line("  and " + plural(count, "more "+noun) + " in report.html")
	}
}

func (t *terminal) paint(status Status, text string) string {
	if !t.colour {
		return text
	}
	code := "33"
	switch status {
	case Passed:
		code = "32"
	case Failed:
		code = "1;31"
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// flush defuses the whole, since a command could be spread over several fields.
func (t *terminal) flush(w io.Writer) { _, _ = io.WriteString(w, defuse(t.String())) }

// Print writes the closing output of a run. That of a pass is shortened until it fits.
func (r *Report) Print(w io.Writer, style Style) {
	s := r.settled()
	extents := []extent{{most: 10}}
	switch {
	case style.Verbose:
		extents = []extent{{most: math.MaxInt}}
	case s.Verdict == Pass:
		extents = append(extents, extent{most: 10, dense: true})
		for most := 10; most > 0; most-- {
			extents = append(extents, extent{most: most, dense: true, terse: true})
		}
	}
	var t *terminal
	for _, e := range extents {
		t = &terminal{colour: style.Colour, extent: e}
		s.print(t, style.Verbose)
		if strings.Count(t.String(), "\n") <= passingLines-callersLines {
			break
		}
	}
	t.flush(w)
}

func (r *Report) print(t *terminal, verbose bool) {
	if verbose { // It comes first, or it would push the findings off the screen.
		r.printGrid(t, r.groups)
	}
	t.heading(r.verdictStatus(), strings.ToUpper(string(r.Verdict)), r.label())
	t.block(r.incomplete(), "")
	t.block(r.Error, "")
	if r.UnsupportedSkew != "" {
		t.line("Unsupported skew: " + oneLine(r.UnsupportedSkew))
	}
	r.printCauses(t, r.causes())
	if !verbose && r.Verdict != Pass {
		groups, beyond := listWhatWentWrong(r.groups, t.most)
		r.printGrid(t, groups)
		t.more(beyond, "row")
	}
	r.printChanges(t)
	r.printFlakes(t)
	var warnings, notChecked []string
	for _, warning := range r.distinctWarnings() {
		warnings = append(warnings, warning.Stage+": "+warning.Message)
	}
	t.list("Warnings:", warnings)
	if !verbose {
		r.printGroups(t)
	}
	for _, f := range slices.Concat(r.notReached(), r.notUpgraded(), r.skipFacts()) {
		notChecked = append(notChecked, f.String())
	}
	t.list("Not checked:", notChecked)
	r.printClosingLine(t)
}

func (r *Report) verdictStatus() Status {
	if r.Verdict == Pass {
		return Passed
	}
	return Failed
}

func (r *Report) printCauses(t *terminal, causes []cause) {
	for n, c := range head(causes, t.most) {
		title := "Also failed:"
		if n == 0 {
			title = "First failure:"
		}
		t.heading(Failed, title, c.when())
		t.line("  " + c.names() + inBrackets(r.places(c.subjects())))
		t.block(c.results[0].Message, "    ")
		if n == 0 {
			t.block(r.Explanation.Text(), "  ")
		}
		if n == 0 && r.FirstFailure.Reproduce != "" {
			t.line("  Again: " + printable(r.FirstFailure.Reproduce))
		}
	}
	t.more(len(causes)-t.most, "failure")
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func (r *Report) printChanges(t *terminal) {
	isFailure := r.isFailure()
	for n, c := range head(r.Changes, t.most) {
		if n == 0 || c.Stage != r.Changes[n-1].Stage {
			t.heading(Skipped, "Changed:", r.whenOf(c))
		}
		t.block(oneLine(c.Subject+": "+c.Message)+inBrackets(r.places([]string{c.Subject})), "  ")
		if !t.terse && !isFailure(c) {
			t.block(c.Diff(), "    ")
		}
	}
	t.more(len(r.Changes)-t.most, "change")
}

func (r *Report) printFlakes(t *terminal) {
	if t.terse { // The closing line has the first.
		return
	}
	for _, f := range head(r.flakes(), t.most) {
		t.heading(Flaked, "Flaked:", f.when())
		t.line("  " + elide(oneLine(f.result.Name), 300))
		t.block(f.result.Message, "    ")
	}
}

// printGroups counts the checks that ran at some stage.
func (r *Report) printGroups(t *terminal) {
	ran := func(result *Result) bool { return result != nil && result.Status != Skipped }
	var groups []string
	for _, g := range r.groups {
		count := 0
		for _, row := range g.rows {
			if slices.ContainsFunc(row.cells, ran) {
				count++
			}
		}
		if count > 0 {
			groups = append(groups, fmt.Sprintf("%s (%d)", g.title, count))
		}
	}
	if len(groups) > 0 {
		t.heading(Passed, "Checked:", firstFew(groups, 8))
	}
}

// printClosingLine has the limits, so that the last line of a log never overstates a pass.
func (r *Report) printClosingLine(t *terminal) {
	closing := t.paint(r.verdictStatus(), strings.ToUpper(string(r.Verdict))) + ": " + r.tally() + "." + r.flakesInALine()
	for _, limit := range r.Limits {
		closing += " " + strings.TrimSuffix(oneLine(limit), ".") + "."
	}
	t.gap()
	t.line(closing)
}
