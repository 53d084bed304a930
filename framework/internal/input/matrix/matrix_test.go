package matrix

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func request(from, to string) Request {
	return Request{From: skew.MustParse(from), To: skew.MustParse(to)}
}

// routeOf reads an entry back, as "make e2e" does.
func routeOf(t *testing.T, e Entry) skew.Route {
	t.Helper()
	planes, _ := strconv.Atoi(e.ControlPlanes) // The planner refuses 0.
	workers, _ := strconv.Atoi(e.Workers)
	route := skew.Route{
		Topology: skew.Topology{ControlPlanes: planes, Workers: workers, SimulatedNodes: e.Provider == "local"},
		From:     skew.MustParse(e.From), To: []skew.Version{skew.MustParse(e.To)},
		Nodes: skew.NodePolicy(e.Nodes), Strategy: skew.Strategy(e.Strategy), Rollback: e.Rollback == "true",
	}
	for word := range strings.FieldsSeq(e.Pin) {
		pin, err := skew.ParsePin(word)
		if err != nil {
			t.Fatal(err)
		}
		route.Pins = append(route.Pins, pin)
	}
	return route
}

func TestEveryEntryIsALegalPlanWithANameOfItsOwn(t *testing.T) {
	filtered := request("1.31.4", "1.34.3")
	filtered.Providers = []string{"kind", "kind"}
	filtered.LabelFilters = []string{"a && b", "a || b", "a || b", "", `/"é":*/`}
	safe := regexp.MustCompile(`^[a-z0-9.-]+$`)
	for jobs, r := range map[int]Request{137: request("1.17", "1.37"), 8: request("1.34.0", "1.34.3"), 76: filtered} {
		m, err := Build(r)
		if err != nil || len(m.Include) != jobs {
			t.Errorf("%+v: %d jobs, %v; want %d", r, len(m.Include), err, jobs)
		}
		seen := map[string]bool{}
		for _, e := range m.Include {
			if _, err := skew.Plan(routeOf(t, e)); err != nil || seen[e.Name] || !safe.MatchString(e.Name) {
				t.Errorf("%+v: %v", e, err)
			}
			seen[e.Name] = true
		}
	}
}

func TestLaggingNodesAreAsOldAsThePolicyAllows(t *testing.T) {
	for to, want := range map[int]int{26: 24, 27: 25, 28: 25, 34: 31} {
		m, err := Build(Request{From: series(to - 1), To: series(to), Topologies: []string{"lagging-nodes"}})
		if err != nil {
			t.Fatal(err)
		}
		if pins := routeOf(t, m.Include[0]).Pins; len(pins) != 2 || pins[0].Version.Minor != want {
			t.Errorf("to 1.%d: %v, want 1.%d", to, pins, want)
		}
	}
}

func TestBuildRefuses(t *testing.T) {
	from, to := series(17), series(37)
	for want, r := range map[string]Request{
		"411 jobs and GitHub takes 256": {From: from, To: to, LabelFilters: []string{"a", "b", "c"}},
		"use local, kind":               {From: from, To: to, Providers: []string{"auto"}},
		"use single, ha":                {From: from, To: to, Topologies: []string{"big"}},
		"is empty":                      {From: from, To: to, Providers: []string{"local"}, Topologies: []string{"kubeadm"}},
		"1.31 cannot emulate 1.30":      {From: series(30), To: to, Topologies: []string{"emulated"}},
		"give the older first":          {From: to, To: from},
		"needs a range":                 {From: from},
		"leaves the releases":           {From: series(16), To: to},
	} {
		if _, err := Build(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A field that the workflow forgot would run the default walk under another's name.
func TestTheNightlyWorkflowPassesOnEveryField(t *testing.T) {
	workflow, err := os.ReadFile("../../../../.github/workflows/nightly.yml")
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(Entry{})
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range regexp.MustCompile(`\w+`).FindAllString(string(encoded), -1) {
		variable := strings.ToUpper(regexp.MustCompile(`[A-Z]`).ReplaceAllString(field, "_$0"))
		if line := variable + ": ${{ matrix." + field + " }}"; !strings.Contains(string(workflow), line) {
			t.Errorf("no %q", line)
		}
	}
}
