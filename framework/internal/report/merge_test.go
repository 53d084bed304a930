package report

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	named, unfinished := walk("gc", "ps"), walk("gc", "p")
	named.Name = "mine"
	unfinished.Verdict, unfinished.Finished = Error, false
	m := Merge([]string{
		written(t, named), written(t, golden(t)), written(t, unfinished), written(t, walk("gc", "ss")),
		holding(t, `{"schemaVersion": 1, "ver`), filepath.Join(t.TempDir(), "never-ran"),
	})
	var got []string
	for _, run := range m.Runs {
		got = append(got, string(run.Verdict)+": "+run.cell("gc"))
	}
	want := []string{"pass: ok (1 skipped)", "fail: waived", "cut-off: ok so far", "pass: skip", "cut-off: -", "missing: -"}
	if !slices.Equal(got, want) || m.OK() {
		t.Errorf("got %q, want %q; OK is %t", got, want, m.OK())
	}
	var out strings.Builder
	m.Print(&out)
	dir := written(t, m)
	for _, text := range []string{out.String(), content(t, dir, summaryFile), content(t, dir, htmlFile)} {
		wantAll(t, text, "mine", "a walk #2", "never-ran", "MISSING", "CUT-OFF", "2 of 6 runs passed", "workloads")
	}
	wantAll(t, content(t, dir, jsonFile), `"verdict": "missing"`)
	if err := m.Write(dir); err != nil {
		t.Errorf("merging again into the same folder: %v", err)
	}
}

func TestAMergeOfNothingIsNoPass(t *testing.T) {
	if Merge(nil).OK() {
		t.Error("OK")
	}
}

func TestAMergeNeverReplacesARun(t *testing.T) {
	whole, cutOff := written(t, golden(t)), holding(t, "{")
	for _, dir := range []string{whole, cutOff} {
		before := content(t, dir, jsonFile)
		if err := Merge([]string{cutOff}).Write(dir); err == nil || content(t, dir, jsonFile) != before {
			t.Errorf("the merge replaced a report; its error is %v", err)
		}
	}
}
