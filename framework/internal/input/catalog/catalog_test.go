package catalog

import "testing"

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
