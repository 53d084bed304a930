package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// row is one check across the stages. A cell is nil where it has no result.
type row struct {
	resultKey
	subject string
	worst   Status
	cells   []*Result
}

func worstFirst(a, b row) int { return severity(b.worst) - severity(a.worst) }

// rows returns the grid in order of first appearance.
func (r *Report) rows() []row {
	var rows []row
	index := map[resultKey]int{}
	for n, stage := range r.Stages {
		for k := range stage.Results {
			result := &stage.Results[k]
			at, seen := index[result.key()]
			if !seen {
				at = len(rows)
				index[result.key()] = at
				rows = append(rows, row{resultKey: result.key(), worst: Passed, cells: make([]*Result, len(r.Stages))})
			}
			rows[at].subject, rows[at].worst = cmp.Or(rows[at].subject, result.Subject), worse(rows[at].worst, result.Status)
			// Where two results share a name, the better must not hide the worse.
			if other := rows[at].cells[n]; other == nil || severity(result.Status) > severity(other.Status) {
				rows[at].cells[n] = result
			}
		}
	}
	return rows
}

func severity(status Status) int {
	return slices.Index([]Status{Passed, Skipped, Waived, Flaked, Failed}, status)
}

func worse(a, b Status) Status {
	if a != b && severity(b) > severity(a) {
		return b
	}
	return a
}

// mark is a cell's text. Capitals are kept for the stage at which a failure began.
func mark(result *Result) string {
	switch {
	case result == nil:
		return "-"
	case result.CarriedFrom != "":
		return "carried"
	case result.Status == Passed:
		return "ok"
	case result.Status == Failed && result.Since == "":
		return "FAIL"
	case result.Status == Failed:
		return "fail"
	case result.Status == Skipped:
		return "skip"
	}
	return oneLine(string(result.Status))
}

// column heads a stage. No two have the same group and name.
type column struct {
	// group is the release that the step belongs to, with "rollback" on the way back.
	group string
	name  string
}

var (
	longHeads = strings.NewReplacer("kube-controller-manager", "controllers", "kubelet/", "", "drain/", "", "replace-node/", "",
		"/control-plane-", "-", "addons/", "", "emulated-version/", "raise-", "kube-", "")
	shortHeads = strings.NewReplacer("baseline", "base", "apiserver-", "api", "apiserver", "api", "controllers", "ctl",
		"scheduler", "sch", "control-plane-", "kadm", "control-plane", "kadm", "worker-", "w", "kubelet-", "cp")
)

func (r *Report) columns(short bool) []column {
	columns := make([]column, len(r.Stages))
	seen := map[column]int{}
	for n, stage := range r.Stages {
		id := parseStageID(oneLine(stage.ID))
		c := column{strings.TrimSpace(strings.TrimSuffix(id.rollback, "/") + " " + id.version), id.rest}
		if node, ok := strings.CutPrefix(id.rest, "kubelet/control-plane-"); ok {
			c.name = "kubelet-" + node
		}
		if c.name = longHeads.Replace(c.name); short {
			c.name = shortHeads.Replace(c.name)
		}
		c.name = elide(c.name, 20)
		if seen[c]++; seen[c] > 1 {
			c.name += fmt.Sprintf("#%d", seen[c])
		}
		columns[n] = c
	}
	return columns
}

// stageID is a stage's ID in parts: "rollback/", "1.34.3" and "kubelet/worker-1".
type stageID struct{ rollback, version, rest string }

func parseStageID(text string) stageID {
	id := stageID{rest: text}
	if rest, ok := strings.CutPrefix(text, "rollback/"); ok {
		id.rollback, id.rest = "rollback/", rest
	}
	if version, rest, ok := strings.Cut(id.rest, "/"); ok && strings.HasPrefix(version, "1.") {
		id.version, id.rest = version, rest
	}
	return id
}
