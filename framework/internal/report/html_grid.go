package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type gridView struct {
	Columns  []columnView
	Versions []versionRow
	Groups   []groupView
	Labels   []string
	Statuses []Status
	PageSize int
	// Large says that only the groups and what went wrong show at first.
	Large bool
}

type columnView struct{ Group, Name, ID string }

type groupView struct {
	Title, Size string
	Totals      []cell
	Rows        []rowView
}

type rowView struct {
	name string
	// labels has one on each line.
	labels string
	hidden bool
	cells  []cell
}

// gridBuilder gives each finding one detail, and each reason for a skip one.
type gridBuilder struct {
	*runPage
	report  *Report
	details map[*Result]int
	skips   map[string]int
	labels  map[string]bool
}

// addGrid fills the grid, and returns the detail that each failure opens.
func (p *runPage) addGrid(r *Report) map[*Result]int {
	b := gridBuilder{p, r, map[*Result]int{}, map[string]int{}, map[string]bool{}}
	for _, s := range r.skips() {
		b.skips[s.reason] = p.addDetail(detail{
			Status: Skipped, Title: plural(len(s.checks), "check") + " for this reason", Where: firstFew(s.checks, 20), Message: s.reason,
		})
	}
	grid := gridView{Versions: r.versionRows(), Statuses: statuses(), PageSize: htmlRows, Large: countRows(r.groups) > htmlRows}
	for n, c := range r.columns(false) {
		grid.Columns = append(grid.Columns, columnView{c.group, c.name, r.Stages[n].ID})
	}
	groups := r.groups
	if grid.Large {
		groups, _ = listWhatWentWrong(groups, htmlRows)
	}
	for _, g := range groups {
		view, rows := groupView{Title: g.title, Size: plural(len(g.rows), "check"), Totals: g.totals()}, g.rows
		if grid.Large {
			rows = joinPasses(rows)
			slices.SortStableFunc(rows, worstFirst) // The listed ones are now the first.
		}
		for n, row := range rows {
			view.Rows = append(view.Rows, rowView{row.name, b.labelsOf(row), n >= len(g.listed), b.cellsOf(row)})
		}
		grid.Groups = append(grid.Groups, view)
	}
	delete(b.labels, "")
	grid.Labels = slices.Sorted(maps.Keys(b.labels))
	p.Grid = grid
	return b.details
}

// joinPasses makes one row of an object's checks that passed and have nothing
// to say, since a browser takes long over tens of thousands of rows.
func joinPasses(rows []row) []row {
	var joined []row
	at, counts := map[string]int{}, map[string]int{}
	for _, r := range rows {
		if r.subject == "" || slices.ContainsFunc(r.cells, hasDetail) {
			joined = append(joined, r)
			continue
		}
		counts[r.subject]++
		if counts[r.subject] == 1 {
			r.cells = slices.Clone(r.cells)
			at[r.subject], joined = len(joined), append(joined, r)
			continue
		}
		first := &joined[at[r.subject]]
		first.name = fmt.Sprintf("%s: %d checks", r.subject, counts[r.subject])
		for n, result := range r.cells {
			if result != nil && (first.cells[n] == nil || first.cells[n].CarriedFrom == "") {
				first.cells[n] = result
			}
		}
	}
	return joined
}

func hasDetail(result *Result) bool {
	return result != nil && (result.Status != Passed || result.Message != "" || len(result.Evidence) > 0)
}

func (b gridBuilder) labelsOf(r row) string {
	labels := []string{r.suite}
	for _, result := range r.cells {
		if result != nil {
			labels = append(labels, result.Labels...)
		}
	}
	for n, label := range labels {
		labels[n] = oneLine(label)
		b.labels[labels[n]] = true
	}
	slices.Sort(labels)
	return strings.Join(slices.Compact(labels), "\n")
}

func (b gridBuilder) cellsOf(r row) []cell {
	cells := make([]cell, len(r.cells))
	var previous *Result
	for n, result := range r.cells {
		cells[n].Mark = mark(result)
		if result == nil {
			continue
		}
		cells[n].Status = result.Status
		switch {
		case result.Status == Skipped:
			cells[n].Detail = b.skips[result.Message]
		case previous != nil && sameFinding(previous, result) && hasDetail(result):
			cells[n].Detail, b.details[result] = b.details[previous], b.details[previous]
		case hasDetail(result):
			b.details[result] = b.addDetail(b.detailOf(&b.report.Stages[n], result))
			cells[n].Detail = b.details[result]
		}
		previous = result
	}
	return cells
}

func sameFinding(earlier, later *Result) bool {
	return earlier.Status == later.Status && earlier.Message == later.Message && slices.Equal(earlier.Evidence, later.Evidence)
}

func (b gridBuilder) detailOf(stage *Stage, result *Result) detail {
	where := "First seen at " + stage.describe()
	if result.Since != "" {
		where = "At " + stage.describe() + "; failing since " + result.Since
	}
	where += inBrackets(b.report.subject(result.Subject).Place())
	return detail{Status: result.Status, Title: result.Name, Where: where, Message: result.Message, Evidence: result.Evidence}
}
