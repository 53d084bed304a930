package report

import (
	"io"
	"strings"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

const (
	// summaryLimit leaves room for the closing note under GitHub's 1 MiB.
	summaryLimit = 1<<20 - 1<<10
	summaryText  = 4000
)

// markdown gathers whole blocks, so that the limit never cuts one open. Users'
// text enters it only as code, where GitHub makes no link, image or mention.
type markdown struct {
	strings.Builder
	full bool
	// shown counts the lines that a reader sees before opening anything.
	shown int
}

func (m *markdown) add(block string) {
	m.full = m.full || m.Len()+len(block) >= summaryLimit
	if !m.full {
		m.WriteString(block + "\n")
		m.shown += strings.Count(block, "\n") + 1
	}
}

// fold hides what fill adds behind a title, which must hold none of the user's text.
func (m *markdown) fold(title string, fill func()) {
	shown := m.shown
	m.paragraph("<details><summary>" + title + "</summary>")
	if m.full {
		return
	}
	fill()
	m.WriteString("\n</details>\n")
	m.shown = shown + 1
}

func (m *markdown) paragraph(text string) { m.add(text + "\n") }

func (m *markdown) fenced(text string) { m.fencedAs("text", text) }

func (m *markdown) fencedAs(language, text string) {
	text = strings.TrimRight(printable(textutil.Shorten(text, summaryText)), "\n")
	if text != "" {
		fence := strings.Repeat("`", max(3, longestBackticks(text)+1))
		m.paragraph(fence + language + "\n" + text + "\n" + fence)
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
	text = elide(oneLine(text), 1000)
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
