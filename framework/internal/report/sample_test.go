package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// hostile is text that would act, in one format or another, if it were not escaped.
const hostile = "</script></pre></title><img src=x onerror=\"document.title='run'\">]]> ``` | @someone [a](b)" +
	"\x1b[2J\x00\x07\r\u202e\xff\uFFFE\n::error::boom\n \t::stop-commands::x ##[error]"

// golden is the version 1 report in testdata, which has every field.
func golden(t *testing.T) *Report {
	t.Helper()
	r, err := Read(filepath.Join("testdata", "v1"))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// walk makes a finished run from rows such as "ppff", one letter a stage:
// passed, failed, skipped, flaked (k), waived, or absent (-).
func walk(suite string, rows ...string) *Report {
	letters := map[byte]Status{'p': Passed, 'f': Failed, 's': Skipped, 'k': Flaked, 'w': Waived}
	r := &Report{Provider: "local", Title: "a walk", Verdict: Pass, Finished: true}
	for n := range len(rows[0]) {
		stage := Stage{ID: fmt.Sprintf("1.34.3/drain/worker-%d", n), Step: "drain"}
		if n == 0 {
			stage = Stage{ID: "baseline", Step: "baseline"}
		}
		for k, row := range rows {
			if status, present := letters[row[n]]; present {
				result := Result{Suite: suite, Name: fmt.Sprintf("check %d", k), Status: status}
				if status != Passed {
					result.Message = fmt.Sprintf("message %d", k)
				}
				stage.Results = append(stage.Results, result)
			}
		}
		r.Stages = append(r.Stages, stage)
	}
	return r
}

// large has 5,000 checks at 8 stages. Only the last one fails.
func large() *Report {
	rows := strings.Fields(strings.Repeat("pppppppp ", 4999) + "pppfffff")
	return walk("workloads", rows...)
}

// allHostile has hostile text in every field that is not an enumeration.
func allHostile() *Report {
	const h = hostile
	result := Result{Suite: "::" + h, Name: "::" + h, Labels: []string{h}, Status: Failed, Message: h, Evidence: []Evidence{{h, h}}}
	return &Report{
		Provider: h, Verdict: Fail, Name: "::" + h, Title: h, Finished: true, Error: "::" + h, UnsupportedSkew: h,
		NotUpgraded: []string{h}, Limits: []string{h}, Planned: []string{h, h}, FirstFailure: &Failure{Reproduce: h},
		Stages: []Stage{{
			ID: "::" + h, Step: h, Description: h, Results: []Result{result},
			Versions: map[string][]string{h: {h}}, Addons: map[string]string{"a" + h: h},
		}},
		Warnings: []Warning{{"::", h}},
		Probes:   []Probe{{h, 1, []Outage{{Stage: h, Step: h, Cause: h}}}},
		Restarts: []Restart{{Name: h, Reason: h}},
		Changes:  []Change{{Stage: h, Step: h, Kind: h, Subject: h, Message: h, Before: h, After: h}},
	}
}

type writer interface{ Write(dir string) error }

func written(t *testing.T, w writer) string {
	t.Helper()
	dir := t.TempDir()
	if err := w.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func content(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func holding(t *testing.T, reportJSON string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, jsonFile), []byte(reportJSON), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func printed(r *Report) string {
	var out strings.Builder
	r.Print(&out, false)
	return out.String()
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.4000s", part, text)
		}
	}
}
