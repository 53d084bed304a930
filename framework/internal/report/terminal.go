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
	// screenLines is the same for any other run, but for an explanation.
	screenLines = 25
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
	// broken bounds the findings of that kind, others those of each other kind, and listed each list below them.
	broken, others, listed int
	// lines bounds a message. At 1, a message is also cut to the width of a screen or two.
	lines int
	dense bool
}

var wholeExtent = extent{broken: math.MaxInt, others: math.MaxInt, listed: math.MaxInt, lines: math.MaxInt}

// extents gives up first what matters least.
func extents() []extent {
	e := extent{broken: 10, others: 10, listed: 10, lines: 20}
	all := []extent{e}
	e.dense = true
	for _, cut := range []struct {
		bound *int
		to    int
	}{{&e.listed, 1}, {&e.lines, 4}, {&e.listed, 0}, {&e.lines, 1}, {&e.others, 1}, {&e.broken, 1}, {&e.others, 0}} {
		for *cut.bound > cut.to {
			all = append(all, e)
			*cut.bound--
		}
	}
	return append(all, e)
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
	lines := strings.Split(strings.TrimSpace(printable(textutil.Shorten(text, terminalText))), "\n")
	switch {
	case t.lines == 1:
		lines = []string{elide(oneLine(text), 240)}
	case t.lines > 0 && len(lines) > t.lines: // A log ends with its cause.
		lines = slices.Concat([]string{lines[0] + " ..."}, lines[len(lines)-t.lines+1:])
	}
	if lines[0] != "" {
		t.line(textutil.Indent(strings.Join(lines, "\n"), indent))
	}
}

func (t *terminal) list(title string, items []string) {
	note := ""
	switch {
	case len(items) == 0:
		return
	case t.listed == 0:
		note = fmt.Sprintf("%d, in report.html", len(items))
	case len(items) > t.listed:
		note = fmt.Sprintf("%d of %d; report.html has them all", t.listed, len(items))
	}
	t.heading(Skipped, title, note)
	for _, item := range head(items, t.listed) {
		t.block(item, "  ")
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

// flush escapes the whole, since a command could be spread over several fields.
func (t *terminal) flush(w io.Writer) { _, _ = io.WriteString(w, escapeCommands(t.String())) }

// Print writes the closing output of a run, shortened until it fits one screen.
func (r *Report) Print(w io.Writer, style Style) {
	s, room := r.settled(), screenLines-callersLines
	if s.Verdict == Pass && len(s.findingsOf(Unchecked)) == 0 {
		room = passingLines - callersLines
	}
	if s.Explanation != nil {
		room += strings.Count(s.Explanation.Text(), "\n") + 1
	}
	tries := extents()
	if style.Verbose {
		tries = []extent{wholeExtent}
	}
	content := screen{s, s.shownFindings(), nil, nil}
	for _, warning := range s.openWarnings() {
		content.warnings = append(content.warnings, warning.Stage+": "+warning.Message)
	}
	for _, f := range slices.Concat(s.notReached(), s.notUpgraded(), s.skipFacts()) {
		content.skips = append(content.skips, f.String())
	}
	var t *terminal
	for _, e := range tries {
		if t = (&terminal{colour: style.Colour, extent: e}); style.Verbose { // It comes first, or it would push the findings off the screen.
			s.printGrid(t, s.groups)
		}
		if content.print(t); strings.Count(t.String(), "\n") <= room {
			break
		}
	}
	t.flush(w)
}

// screen is what a terminal is to show of a report.
type screen struct {
	*Report
	findings        []Finding
	warnings, skips []string
}

func (s screen) print(t *terminal) {
	t.heading(s.verdictStatus(), strings.ToUpper(string(s.Verdict)), s.label()+": "+s.headline())
	t.line(s.covered())
	t.block(s.Error, "")
	if s.UnsupportedSkew != "" {
		t.line("Unsupported skew: " + oneLine(s.UnsupportedSkew))
	}
	shown, rest := map[FindingKind]int{}, map[FindingKind]int{}
	for n, f := range s.findings {
		most := t.others
		if f.Kind == Broken {
			most = t.broken
		}
		if shown[f.Kind] >= most && s.explanationOf(f) == nil {
			rest[f.Kind]++
			continue
		}
		shown[f.Kind]++
		s.printFinding(t, f, n == 0)
	}
	var more []string
	for _, kind := range findingKinds() {
		if rest[kind] > 0 {
			more = append(more, fmt.Sprintf("%d %s", rest[kind], kind))
		}
	}
	if len(more) > 0 {
		t.heading(Skipped, "More findings, in report.html:", strings.Join(more, ", "))
	}
	s.printFlakes(t)
	t.list("Warnings:", s.warnings)
	t.list("Skipped:", s.skips)
	s.printClosingLine(t)
}

func (r *Report) printFinding(t *terminal, f Finding, isFirst bool) {
	f.Remedy = r.shownRemedy(f)
	status, names := Failed, min(t.lines+1, 3)
	if f.Kind == Unchecked || f.Kind == Changed {
		status = Skipped
	}
	if t.extent == wholeExtent {
		names = math.MaxInt
	}
	t.heading(status, oneLine(r.titleOf(f))+":", f.names(names)+inBrackets(fewThatFit(f.Places, names)))
	if t.lines == 1 {
		t.line("  " + strings.TrimSpace(strings.TrimSuffix(elide(oneLine(f.Message), 240), ".")+". "+oneLine(f.Remedy)))
	} else {
		t.block(f.Message, "  ")
		t.block(f.diff(), "    ")
		t.block(f.Remedy, "  Remedy: ")
	}
	e := r.explanationOf(f)
	if text := e.Text(); text != "" {
		t.line(textutil.Indent(printable(text), "  "))
	}
	if again := r.reproduce(f); isFirst && again != "" && (e == nil || e.Command != again) {
		t.line("  Again: " + printable(again))
	}
}

func (r *Report) verdictStatus() Status {
	if r.Verdict == Pass {
		return Passed
	}
	return Failed
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func (r *Report) printFlakes(t *terminal) {
	if t.lines == 1 { // The closing line has the first.
		return
	}
	for _, f := range head(r.flakes(), t.listed) {
		t.heading(Flaked, "Flaked:", f.when())
		t.line("  " + elide(oneLine(f.result.Name), 300))
		t.block(f.result.Message, "    ")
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
