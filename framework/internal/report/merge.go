package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const mergedKind = "merged"

// The verdicts that only a row of a merge can have.
const (
	// Missing is a folder with no report.
	Missing Verdict = "missing"
	// CutOff is a report that cannot be read, or whose run never ended.
	CutOff Verdict = "cut-off"
)

// Merged is a compatibility table: a row for each run, a column for each suite.
type Merged struct {
	SchemaVersion int         `json:"schemaVersion"`
	Kind          string      `json:"kind"`
	Verdict       Verdict     `json:"verdict"`
	Suites        []string    `json:"suites"`
	Runs          []MergedRun `json:"runs"`
}

// MergedRun is one row of a merge.
type MergedRun struct {
	Name     string  `json:"name"`
	Dir      string  `json:"dir"`
	Provider string  `json:"provider"`
	Verdict  Verdict `json:"verdict"`
	Seconds  float64 `json:"seconds"`
	// Summary says in a sentence how the run ended.
	Summary         string                 `json:"summary"`
	UnsupportedSkew string                 `json:"unsupportedSkew,omitempty"`
	Limits          []string               `json:"limits,omitempty"`
	FirstFailure    *Failure               `json:"firstFailure"`
	Suites          map[string]SuiteResult `json:"suites"`
}

// SuiteResult is how one suite fared in one run, over all stages.
type SuiteResult struct {
	// Status is the worst of its results. It is Skipped only if all of them are.
	Status       Status         `json:"status"`
	Counts       map[Status]int `json:"counts"`
	FirstFailure *Failure       `json:"firstFailure,omitempty"`
	// Carried counts the passes that are carried over, which Counts leaves out.
	Carried int `json:"carried,omitempty"`
}

// Merge reads the run in each folder. One that cannot be read becomes a row
// that says so.
func Merge(dirs []string) *Merged {
	m := &Merged{SchemaVersion: SchemaVersion, Kind: mergedKind, Verdict: Fail, Suites: []string{}, Runs: []MergedRun{}}
	names := uniqueNames{}
	for _, dir := range dirs {
		run := readRun(dir)
		run.Name = names.next("", run.Name)
		m.Runs = append(m.Runs, run)
		for suite := range run.Suites {
			m.Suites = append(m.Suites, suite)
		}
	}
	slices.Sort(m.Suites)
	m.Suites = slices.Compact(m.Suites)
	if m.OK() {
		m.Verdict = Pass
	}
	return m
}

func readRun(dir string) MergedRun {
	run := MergedRun{Name: filepath.Base(dir), Dir: dir, Verdict: CutOff, Suites: map[string]SuiteResult{}}
	r, err := Read(dir)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			run.Verdict = Missing
		}
		run.Summary = err.Error()
		return run
	}
	if r = r.settled(); r.Finished || r.Verdict == Interrupted {
		run.Verdict = r.Verdict
	}
	run.Name, run.Provider, run.Seconds = cmp.Or(r.Name, r.Title, run.Name), r.Provider, r.Seconds
	run.Summary = strings.TrimSpace(r.headline() + " " + r.Error)
	if len(r.Findings) > 0 && r.Findings[0].Kind != Changed {
		run.Summary += fmt.Sprintf(" %s: %s.", r.titleOf(r.Findings[0]), r.Findings[0].names(3))
	}
	run.UnsupportedSkew, run.Limits, run.FirstFailure = r.UnsupportedSkew, r.Limits, r.FirstFailure
	for _, stage := range r.Stages {
		for _, result := range stage.Results {
			run.Suites[result.Suite] = run.Suites[result.Suite].with(stage, result)
		}
	}
	return run
}

func (s SuiteResult) with(stage Stage, result Result) SuiteResult {
	if s.Counts == nil {
		s.Counts = map[Status]int{}
	}
	if result.CarriedFrom != "" {
		s.Carried++
		return s
	}
	s.Counts[result.Status]++
	order := []Status{Skipped, Passed, Waived, Flaked, Failed}
	if slices.Index(order, result.Status) > slices.Index(order, s.Status) {
		s.Status = result.Status
	}
	if result.Status == Failed && s.FirstFailure == nil {
		s.FirstFailure = &Failure{Stage: stage.ID, Step: stage.Step, Suite: result.Suite, Name: result.Name, Message: result.Message}
	}
	return s
}

// OK reports whether there are runs, and every one of them ended and passed.
func (m *Merged) OK() bool { return len(m.Runs) > 0 && m.passed() == len(m.Runs) }

func (m *Merged) passed() int {
	count := 0
	for _, run := range m.Runs {
		if run.Verdict == Pass {
			count++
		}
	}
	return count
}

func (m *Merged) headline() string {
	return fmt.Sprintf("%d of %s passed.", m.passed(), plural(len(m.Runs), "run"))
}

// cell is the text for one suite in the table.
func (r MergedRun) cell(suite string) string {
	result, ran := r.Suites[suite]
	if !ran {
		return mark(nil)
	}
	text := mark(&Result{Status: result.Status})
	if result.Status == Passed && r.Verdict != Pass && r.Verdict != Fail {
		text = "ok so far"
	}
	if skipped := result.Counts[Skipped]; skipped > 0 && result.Status != Skipped {
		text += fmt.Sprintf(" (%d skipped)", skipped)
	}
	if result.Carried > 0 {
		text += fmt.Sprintf(" (%d carried over)", result.Carried)
	}
	return text
}

func (r MergedRun) verdictText() string {
	text := strings.ToUpper(string(r.Verdict))
	if r.UnsupportedSkew != "" {
		text += " (unsupported skew)"
	}
	return text
}

// Write saves report.html, summary.md and report.json in dir, all or none.
func (m *Merged) Write(dir string) error {
	if _, err := Read(dir); err == nil {
		return fmt.Errorf("%s holds a run's own report, which the merge would replace: choose another output folder", dir)
	}
	if out, err := os.Stat(dir); err == nil {
		for _, run := range m.Runs {
			if in, err := os.Stat(run.Dir); err == nil && os.SameFile(in, out) {
				return fmt.Errorf("%s is one of the runs to merge: choose another output folder", dir)
			}
		}
	}
	return writeTogether(dir, output{htmlFile, m.writeHTML}, output{summaryFile, m.writeSummary}, output{jsonFile, asJSON(m)})
}

// table returns the head and the rows, with users' text passed through quote.
func (m *Merged) table(quote func(string) string) [][]string {
	table := [][]string{{"Run", "Verdict"}}
	for _, suite := range m.Suites {
		table[0] = append(table[0], quote(suite))
	}
	for _, run := range m.Runs {
		cells := []string{quote(run.Name), run.verdictText()}
		for _, suite := range m.Suites {
			cells = append(cells, run.cell(suite))
		}
		table = append(table, cells)
	}
	return table
}

// Print writes the table, why each run that did not pass did not, and the verdict.
func (m *Merged) Print(w io.Writer) {
	t := &terminal{}
	table := m.table(func(text string) string { return elide(oneLine(text), terminalNameSize) })
	widths := make([]int, len(table[0]))
	for _, cells := range table {
		for n, cell := range cells {
			widths[n] = max(widths[n], width(cell)+2)
		}
	}
	for _, cells := range table {
		line := ""
		for n, cell := range cells {
			line += pad(cell, widths[n])
		}
		t.line(line)
	}
	for _, run := range m.Runs {
		if run.Verdict != Pass {
			t.line("\n" + oneLine(run.Name) + ": " + run.verdictText())
			t.block(run.Summary, "  ")
		}
	}
	t.line("\n" + strings.ToUpper(string(m.Verdict)) + ": " + m.headline())
	t.flush(w)
}

func (m *Merged) writeSummary(w io.Writer) error {
	md := &markdown{}
	md.paragraph("## skewwalk: " + strings.ToUpper(string(m.Verdict)))
	md.paragraph(m.headline())
	table := m.table(code)
	md.tableHead(table[0])
	for _, cells := range table[1:] {
		md.tableRow(cells)
	}
	md.add("")
	for _, run := range m.Runs {
		if run.Verdict == Pass {
			continue
		}
		md.paragraph(fmt.Sprintf("### %s %s", run.verdictText(), code(run.Name)))
		text := run.Summary
		if run.FirstFailure != nil {
			text += "\n" + run.FirstFailure.Message
		}
		md.fenced(text)
	}
	return md.flush(w)
}
