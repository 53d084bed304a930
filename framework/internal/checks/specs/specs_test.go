package specs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/skewwalk/skewwalk/framework/internal/report"
)

func TestEveryExpectedSpecNeedsAResult(t *testing.T) {
	it := func(name string, state types.SpecState, attempts int, message string) types.SpecReport {
		return types.SpecReport{LeafNodeType: types.NodeTypeIt, LeafNodeText: name, State: state, NumAttempts: attempts, Failure: types.Failure{Message: message}}
	}
	whole, err := json.Marshal([]types.Report{{SpecReports: types.SpecReports{
		it("passes", types.SpecStatePassed, 1, ""), it("flakes", types.SpecStatePassed, 2, ""), it("skips", types.SpecStateSkipped, 1, "no kubelet"),
		it("panics", types.SpecStatePanicked, 1, "panic"), it("hangs", types.SpecStateTimedout, 1, "late"), it("never reached", types.SpecStateSkipped, 0, ""),
	}}})
	if err != nil {
		t.Fatal(err)
	}
	var expected []Spec
	for _, name := range []string{"passes", "flakes", "skips", "panics", "hangs", "never reached", "absent"} {
		expected = append(expected, Spec{Name: name})
	}
	path := filepath.Join(t.TempDir(), "report.json")
	if _, err := readResults(path, expected); err == nil {
		t.Error("a missing report was accepted")
	}
	_ = os.WriteFile(path, whole[:len(whole)/2], 0o600)
	if _, err := readResults(path, expected); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Errorf("half a report: %v", err)
	}
	_ = os.WriteFile(path, whole, 0o600)
	results, err := readResults(path, expected)
	if err == nil || !strings.Contains(err.Error(), `["never reached" "absent"]`) {
		t.Errorf("the specs without a result: %v", err)
	}
	var got []report.Status
	for _, result := range results {
		got = append(got, result.Status)
	}
	if diff := cmp.Diff([]report.Status{report.Passed, report.Flaked, report.Skipped, report.Failed, report.Failed}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSplitKeepsOrderedSpecsTogetherAndSerialOnesApart(t *testing.T) {
	parallel, serial := split([]Spec{
		{Suite: "a", Name: "1"}, {Suite: "a", Name: "2", ordered: true}, {Suite: "a", Name: "3", ordered: true},
		{Suite: "a", Name: "4", serial: true}, {Suite: "b", Name: "5"},
	}, 2)
	got := map[string]string{}
	for _, b := range append(parallel, serial...) {
		for _, spec := range b.specs {
			got[b.name] += spec.Name
		}
	}
	if diff := cmp.Diff(map[string]string{"a-1": "1", "a-2": "23", "a-serial": "4", "b-1": "5"}, got); diff != "" || len(serial) != 1 {
		t.Error(diff)
	}
}

func TestFiltersMayUseAllOfGinkgosSyntax(t *testing.T) {
	all := []Spec{{Suite: "gc", Name: "x", Labels: []string{"gc", "addon:olm"}}, {Suite: "other", Name: "y", Labels: []string{"other"}}}
	for _, expression := range []string{"GC", "gc && !slow", "/^g.$/", "addon: containsAny {olm, broker}", "!(other, disruptive)", "addon:olm"} {
		if selected, err := Select(all, Filter{Labels: expression}); err != nil || len(selected) != 1 || selected[0].Name != "x" {
			t.Errorf("%q selects %v, %v", expression, selected, err)
		}
	}
	for expression, want := range map[string]bool{"gc && disruptive": true, "gc": false, "gc || !disruptive": false, "!(slow || disruptive)": false} {
		if got := AsksFor(expression, "disruptive"); got != want {
			t.Errorf("%q asks for disruptive specs: %t", expression, got)
		}
	}
}
