package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

// How much a terminal shows. The files hold the rest.
const (
	terminalRows     = 60
	terminalNameSize = 72
	terminalCauses   = 10
	terminalWarnings = 15
	terminalText     = 4000
	// longHeadStages is the most stages that get whole words as column heads.
	longHeadStages = 8
)

// terminal gathers output. Users' text enters it only through printable.
type terminal struct {
	strings.Builder
	colour bool
}

func (t *terminal) line(text string) { t.WriteString(strings.TrimRight(text, " ") + "\n") }

func (t *terminal) block(text, indent string) {
	if text = printable(textutil.Shorten(text, terminalText)); strings.TrimSpace(text) != "" {
		t.line(textutil.Indent(text, indent))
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

// Print writes the closing output of a run: the grid, warnings, failures and verdict.
func (r *Report) Print(w io.Writer, colour bool) {
	s, t := r.settled(), &terminal{colour: colour}
	s.printGrid(t)
	s.printWarnings(t)
	s.printChanges(t)
	s.printFlakes(t)
	s.printCauses(t, s.causes())
	s.printVerdict(t)
	t.flush(w)
}

func (r *Report) printGrid(t *terminal) {
	rows, note := mostTelling(r.rows(), terminalRows)
	if len(rows) > 0 {
		columns := r.columns(len(r.Stages) > longHeadStages)
		nameWidth, widths := gridWidths(rows, columns)
		t.line("")
		printHeads(t, columns, nameWidth, widths)
		for n, row := range rows {
			if n == 0 || row.suite != rows[n-1].suite {
				t.line(oneLine(row.suite))
			}
			text := pad(rowName(row), nameWidth)
			for k, cell := range row.cells {
				shown := mark(cell)
				gap := strings.Repeat(" ", widths[k]-width(shown))
				if cell != nil {
					shown = t.paint(cell.Status, shown)
				}
				text += shown + gap
			}
			t.line(text)
		}
	}
	if note != "" {
		t.line(note)
	}
}

func rowName(r row) string { return "  " + elide(oneLine(r.name), terminalNameSize) }

func gridWidths(rows []row, columns []column) (nameWidth int, widths []int) {
	const gap = 2
	for _, row := range rows {
		nameWidth = max(nameWidth, width(rowName(row))+gap)
	}
	groupWidth := 0
	for n, c := range columns {
		w := width(c.name) + gap
		for _, row := range rows {
			w = max(w, width(mark(row.cells[n]))+gap)
		}
		groupWidth += w
		if n == len(columns)-1 || columns[n+1].group != c.group {
			w += max(0, width(c.group)+gap-groupWidth)
			groupWidth = 0
		}
		widths = append(widths, w)
	}
	return nameWidth, widths
}

func printHeads(t *terminal, columns []column, nameWidth int, widths []int) {
	groups, names := "", pad("", nameWidth)
	for n, c := range columns {
		if n == 0 || c.group != columns[n-1].group {
			groups = pad(groups, width(names)) + c.group
		}
		names += pad(c.name, widths[n])
	}
	if slices.ContainsFunc(columns, func(c column) bool { return c.group != "" }) {
		t.line(groups)
	}
	t.line(names)
}

func (r *Report) printWarnings(t *terminal) {
	warnings := r.distinctWarnings()
	if len(warnings) > 0 {
		t.line("\n" + t.paint(Skipped, "Warnings:"))
	}
	for _, warning := range warnings[:min(len(warnings), terminalWarnings)] {
		t.block(warning.Stage+": "+warning.Message, "  ")
	}
	if more := len(warnings) - terminalWarnings; more > 0 {
		t.line(fmt.Sprintf("  and %d more in report.html", more))
	}
}

func (r *Report) printCauses(t *terminal, causes []cause) {
	for n, c := range causes[:min(len(causes), terminalCauses)] {
		title := "Also failed:"
		if n == 0 {
			title = "First failure:"
		}
		t.line("\n" + t.paint(Failed, title) + " " + oneLine(c.when()))
		t.line("  " + c.names())
		t.block(c.results[0].Message, "    ")
		if n == 0 {
			t.block(r.Explanation.Text(), "  ")
		}
		if n == 0 && r.FirstFailure.Reproduce != "" {
			t.line("  Again: " + printable(r.FirstFailure.Reproduce))
		}
	}
	if more := len(causes) - terminalCauses; more > 0 {
		t.line(fmt.Sprintf("\nand %s in report.html", plural(more, "more failure")))
	}
}

func (c cause) names() string {
	const most = 3
	var names []string
	for _, result := range c.results[:min(len(c.results), most)] {
		names = append(names, elide(oneLine(result.Name), 300))
	}
	if more := len(c.results) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, "; ")
}

func (r *Report) printVerdict(t *terminal) {
	t.line("")
	if why := r.incomplete(); why != "" {
		t.line(why)
	}
	t.block(r.Error, "")
	if r.UnsupportedSkew != "" {
		t.line("Unsupported skew: " + oneLine(r.UnsupportedSkew))
	}
	if len(r.NotUpgraded) > 0 {
		t.line("Not upgraded: " + oneLine(strings.Join(r.NotUpgraded, ", ")))
	}
	status := Failed
	if r.Verdict == Pass {
		status = Passed
	}
	closing := t.paint(status, strings.ToUpper(string(r.Verdict))) + ": " + r.tally() + "." + r.flakesInALine()
	for _, limit := range r.Limits {
		closing += " " + strings.TrimSuffix(oneLine(limit), ".") + "."
	}
	t.line(closing)
}
