package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

type versionRow struct {
	Name  string
	Cells []versionCell
}

type versionCell struct {
	Text    string
	Changed bool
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
