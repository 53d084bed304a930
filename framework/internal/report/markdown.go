package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

const (
	// summaryLimit leaves room for the closing note under GitHub's 1 MiB.
	summaryLimit    = 1<<20 - 1<<10
	summaryRows     = 150
	summaryCauses   = 25
	summaryWarnings = 50
	summaryText     = 4000
)

// markdown gathers whole blocks, so that the limit never cuts one open. Users'
// text enters it only as code, where GitHub makes no link, image or mention.
type markdown struct {
	strings.Builder
	full bool
}

func (m *markdown) add(block string) {
	if m.full = m.full || m.Len()+len(block) >= summaryLimit; !m.full {
		m.WriteString(block + "\n")
	}
}

func (m *markdown) paragraph(text string) { m.add(text + "\n") }

func (m *markdown) fenced(text string) {
	if text = strings.TrimRight(printable(textutil.Shorten(text, summaryText)), "\n"); text != "" {
		fence := strings.Repeat("`", max(3, longestBackticks(text)+1))
		m.paragraph(fence + "text\n" + text + "\n" + fence)
	}
}

func (m *markdown) tableHead(cells []string) {
	m.tableRow(cells)
	m.add(strings.Repeat("|---", len(cells)) + "|")
}

func (m *markdown) tableRow(cells []string) {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	m.add(line)
}

func (m *markdown) flush(w io.Writer) error {
	if m.full {
		m.WriteString("\nCut short to fit GitHub's limit. report.html has everything.\n")
	}
	_, err := io.WriteString(w, m.String())
	return err
}

func code(text string) string {
	text = elide(oneLine(text), 500)
	if text == "" {
		return ""
	}
	ticks := strings.Repeat("`", longestBackticks(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func longestBackticks(text string) int {
	longest, run := 0, 0
	for _, c := range text {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

func (r *Report) label() string { return cmp.Or(r.Name, r.Title, r.Provider) }

func (r *Report) writeSummary(w io.Writer) error {
	m := &markdown{}
	m.paragraph(fmt.Sprintf("## skewwalk: %s %s", strings.ToUpper(string(r.Verdict)), code(r.label())))
	m.paragraph(strings.TrimSpace(r.incomplete() + " " + r.tally() + "."))
	m.fenced(r.Error)
	for _, fact := range r.facts() {
		m.add(fmt.Sprintf("- %s: %s", fact.Title, code(fact.Text)))
	}
	m.add("")
	r.summariseFailures(m)
	r.summariseFlakes(m)
	r.summariseChanges(m)
	r.summariseGrid(m)
	r.summariseProbes(m)
	warnings := r.distinctWarnings()
	if len(warnings) > 0 {
		m.paragraph("### Warnings")
	}
	for _, warning := range warnings[:min(len(warnings), summaryWarnings)] {
		m.add(fmt.Sprintf("- %s: %s", code(warning.Stage), code(warning.Message)))
	}
	if more := len(warnings) - summaryWarnings; more > 0 {
		m.add(fmt.Sprintf("- and %d more in report.html", more))
	}
	return m.flush(w)
}

// facts is what a reader needs in order to know how far the verdict reaches.
func (r *Report) facts() []Evidence {
	var facts []Evidence
	add := func(title, text string) {
		if text != "" {
			facts = append(facts, Evidence{title, text})
		}
	}
	if r.Name != "" {
		add("Plan", r.Title)
	}
	add("Provider", r.Provider)
	add("Unsupported skew", r.UnsupportedSkew)
	add("Not upgraded", strings.Join(r.NotUpgraded, ", "))
	if len(r.Planned) > len(r.Stages) {
		add("Not reached", strings.Join(r.Planned[len(r.Stages):], ", "))
	}
	for _, limit := range r.Limits {
		add("Limit", limit)
	}
	return facts
}

func (r *Report) summariseFailures(m *markdown) {
	causes := r.causes()
	for n, c := range causes[:min(len(causes), summaryCauses)] {
		title := "Also failed"
		if n == 0 {
			title = "First failure"
		}
		m.paragraph(fmt.Sprintf("### %s: %s", title, code(c.when())))
		m.paragraph(code(c.names()))
		m.fenced(c.results[0].Message)
		if n == 0 && r.Explanation != nil {
			m.paragraph("Why:")
			m.fenced(r.Explanation.Text())
		}
		if n == 0 && r.FirstFailure.Reproduce != "" {
			m.paragraph("Again:")
			m.fenced(r.FirstFailure.Reproduce)
		}
	}
	if more := len(causes) - summaryCauses; more > 0 {
		m.paragraph(fmt.Sprintf("And %s in report.html.", plural(more, "more failure")))
	}
}

func (r *Report) summariseGrid(m *markdown) {
	rows, note := mostTelling(r.rows(), summaryRows)
	if len(rows) > 0 {
		m.paragraph("### Checks by stage")
		heads := []string{"Suite", "Check"}
		for _, c := range r.columns(len(r.Stages) > longHeadStages) {
			heads = append(heads, strings.TrimSpace(code(c.group)+" "+code(c.name)))
		}
		m.tableHead(heads)
		for _, row := range rows {
			cells := []string{code(row.suite), code(row.name)}
			for _, cell := range row.cells {
				cells = append(cells, strings.Replace(mark(cell), "FAIL", "**FAIL**", 1))
			}
			m.tableRow(cells)
		}
		m.add("")
	}
	if note != "" {
		m.paragraph(note)
	}
}

func (r *Report) summariseProbes(m *markdown) {
	if len(r.Probes) == 0 {
		return
	}
	m.paragraph("### Probes")
	m.tableHead([]string{"Probe", "What it saw"})
	for _, probe := range r.Probes {
		m.tableRow([]string{code(probe.Name), probe.tally()})
	}
	m.add("")
}

func (p Probe) tally() string {
	total := 0.0
	for _, outage := range p.Outages {
		total += outage.Seconds
	}
	switch {
	case p.Samples == 0:
		return "no samples, so nothing is known"
	case len(p.Outages) == 0:
		return "no outage in " + plural(p.Samples, "sample")
	}
	return fmt.Sprintf("%s, %s in all, in %s", plural(len(p.Outages), "outage"), duration(total), plural(p.Samples, "sample"))
}
