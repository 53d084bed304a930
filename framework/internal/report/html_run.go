package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

type runPage struct {
	page
	Error      string
	Facts      []Evidence
	Causes     []causeView
	MoreCauses int
	Changes    []changeView
	Warnings   []Warning
	Columns    []columnView
	Versions   []versionRow
	Rows       []rowView
	PageSize   int
	Labels     []string
	Statuses   []Status
	Timeline   timeline
}

type causeView struct {
	When, Names, Message, Reproduce string
	Why                             string
	Detail                          int
}

type columnView struct{ Group, Name, ID string }

type versionRow struct {
	Name  string
	Cells []versionCell
}

type versionCell struct {
	Text    string
	Changed bool
}

type rowView struct {
	Suite, Name string
	// Labels is a JSON list, since a label may hold any separator.
	Labels string
	Hidden bool
	Cells  []cell
}

func (r *Report) writeHTML(w io.Writer) error {
	p := runPage{
		page:  page{Title: r.label(), Verdict: r.Verdict, Headline: r.headline(), Tally: r.tally()},
		Error: r.Error, Facts: r.facts(), Warnings: r.distinctWarnings(), Versions: r.versionRows(),
		PageSize: htmlRows, Statuses: statuses(), Timeline: r.timeline(), Changes: r.changeViews(),
	}
	for n, c := range r.columns(false) {
		p.Columns = append(p.Columns, columnView{c.group, c.name, r.Stages[n].ID})
	}
	details, err := p.addRows(r)
	if err != nil {
		return err
	}
	causes := r.causes()
	p.MoreCauses = max(0, len(causes)-htmlCauses)
	for n, c := range causes[:min(len(causes), htmlCauses)] {
		view := causeView{When: c.when(), Names: c.names(), Message: c.results[0].Message, Detail: details[c.results[0]]}
		if n == 0 {
			view.Reproduce, view.Why = r.FirstFailure.Reproduce, r.Explanation.Text()
		}
		p.Causes = append(p.Causes, view)
	}
	return render(w, "run", p)
}

// addRows fills the grid, and returns the detail that each result opens.
func (p *runPage) addRows(r *Report) (map[*Result]int, error) {
	rows := r.rows()
	if len(rows) > htmlRows { // What went wrong must be among the rows that show.
		slices.SortStableFunc(rows, func(a, b row) int { return severity(b.worst()) - severity(a.worst()) })
	}
	details, allLabels := map[*Result]int{}, map[string]bool{}
	for n, row := range rows {
		view := rowView{Suite: row.suite, Name: row.name, Hidden: n >= htmlRows}
		labels := []string{row.suite}
		var previous *Result
		for k, result := range row.cells {
			c := cell{Mark: mark(result)}
			if result != nil {
				labels = append(labels, result.Labels...)
				if previous != nil && sameFinding(previous, result) {
					c.Detail = details[previous]
				} else if result.Status != Passed || result.Message != "" || len(result.Evidence) > 0 {
					c.Detail = p.addDetail(detailOf(&r.Stages[k], result))
				}
				c.Status, details[result], previous = result.Status, c.Detail, result
			}
			view.Cells = append(view.Cells, c)
		}
		for k, label := range labels {
			labels[k] = oneLine(label)
			allLabels[labels[k]] = true
		}
		slices.Sort(labels)
		encoded, err := json.Marshal(slices.Compact(labels))
		if err != nil {
			return nil, err
		}
		view.Labels = string(encoded)
		p.Rows = append(p.Rows, view)
	}
	delete(allLabels, "")
	p.Labels = slices.Sorted(maps.Keys(allLabels))
	return details, nil
}

func sameFinding(earlier, later *Result) bool {
	return earlier.Status == later.Status && earlier.Message == later.Message && slices.Equal(earlier.Evidence, later.Evidence)
}

func detailOf(stage *Stage, result *Result) detail {
	where := "First seen at " + stage.describe()
	if result.Since != "" {
		where = "At " + stage.describe() + "; failing since " + result.Since
	}
	return detail{Status: result.Status, Title: result.Name, Where: where, Message: result.Message, Evidence: result.Evidence}
}

// versionRows lists the components in upgrade order, then whatever else ran.
func (r *Report) versionRows() []versionRow {
	running := make([]map[string]string, len(r.Stages))
	all := map[string]bool{}
	for n, stage := range r.Stages {
		running[n] = map[string]string{}
		maps.Copy(running[n], stage.Addons)
		for component, versions := range stage.Versions {
			if len(versions) > 0 {
				running[n][component] = describeVersions(versions)
			}
		}
		for name := range running[n] {
			all[name] = true
		}
	}
	var names []string
	for _, component := range skew.Components() {
		if name := string(component); all[name] {
			names = append(names, name)
			delete(all, name)
		}
	}
	var rows []versionRow
	for _, name := range append(names, slices.Sorted(maps.Keys(all))...) {
		row := versionRow{Name: name}
		for n := range running {
			row.Cells = append(row.Cells, versionCell{running[n][name], n > 0 && running[n][name] != running[n-1][name]})
		}
		rows = append(rows, row)
	}
	return rows
}

// describeVersions counts the instances of a mix, so that each node's step shows.
func describeVersions(versions []string) string {
	counts := map[string]int{}
	for _, version := range versions {
		counts[version]++
	}
	distinct := slices.Sorted(maps.Keys(counts))
	if len(distinct) > 1 {
		for n, version := range distinct {
			distinct[n] = fmt.Sprintf("%d×%s", counts[version], version)
		}
	}
	return strings.Join(distinct, " ")
}
