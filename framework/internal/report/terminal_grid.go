package report

import (
	"slices"
	"strings"
)

const (
	terminalNameSize = 72
	// longHeadStages is the most stages that get whole words as column heads.
	longHeadStages = 8
)

// printGrid shows the listed rows, each group's beneath its title.
func (r *Report) printGrid(t *terminal, groups []group) {
	var rows []row
	for _, g := range groups {
		rows = append(rows, g.listed...)
	}
	if len(rows) == 0 {
		return
	}
	columns := r.columns(len(r.Stages) > longHeadStages)
	nameWidth, widths := gridWidths(rows, columns)
	t.gap()
	printHeads(t, columns, nameWidth, widths)
	for _, g := range groups {
		if len(g.listed) > 0 {
			t.line(elide(g.title, 200))
		}
		for _, row := range g.listed {
			t.line(pad(rowName(row), nameWidth) + t.marks(row, widths))
		}
	}
}

func (t *terminal) marks(r row, widths []int) string {
	var text strings.Builder
	for n, cell := range r.cells {
		shown := mark(cell)
		gap := strings.Repeat(" ", widths[n]-width(shown))
		if cell != nil {
			shown = t.paint(cell.Status, shown)
		}
		text.WriteString(shown + gap)
	}
	return text.String()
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
