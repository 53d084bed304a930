package explain

import (
	"fmt"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

func TestTheShortestRouteComesFirst(t *testing.T) {
	const server = "1.34.0/kube-apiserver"
	for _, c := range []struct {
		change             func(*plan.Plan)
		suite, name, stage string
		want               string
	}{
		{func(*plan.Plan) {}, "checks", "a", server, "[that check alone, from 1.33.4 up to " + server + "]"},
		{func(p *plan.Plan) { p.Checks = []string{"a", "b"} }, "checks", "a", server, "from 1.33.4 up to " + server + " as planned"},
		{func(p *plan.Plan) { p.Checks = nil }, "gc", "one (or two)", server, "from 1.33.4 up to " + server + " as planned"},
		{
			func(p *plan.Plan) { p.From, p.To = skew.MustParse("1.32.3"), []skew.Version{oldRelease, newRelease} },
			"checks", "a", server, "from 1.33.4 up to " + server + " as planned",
		},
		{
			func(p *plan.Plan) { p.Provider, p.Strategy = "kind", skew.Kubeadm },
			"checks", "a", "1.34.0/control-plane", "up to 1.34.0/kube-scheduler as planned, up to 1.34.0/control-plane",
		},
	} {
		p := plan.Default()
		p.Provider, p.From, p.To, p.Checks = "local", oldRelease, []skew.Version{newRelease}, []string{"a"}
		c.change(&p)
		specs := []catalog.Spec{{Suite: "gc", Name: "one (or two)"}, {Suite: "gc", Name: "one (or two) more"}}
		prepared := &input.Prepared{Request: input.Request{Plan: p, Catalog: specs}}
		routes, err := walker{plan: prepared, followed: report.Failure{Suite: c.suite, Name: c.name, Stage: c.stage}}.routes(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var titles []string
		for _, r := range routes {
			titles = append(titles, r.title)
		}
		mustSay(t, &report.Explanation{Lines: []string{fmt.Sprint(titles)}}, "", c.want)
	}
}

func TestAPatchTakesThePlaceOfItsTarget(t *testing.T) {
	targets := []skew.Version{oldRelease, newRelease, skew.MustParse("1.34.3"), skew.MustParse("1.35.1")}
	got := fmt.Sprint(withPatch(targets, newRelease, skew.MustParse("1.34.3")))
	if got != "[1.33.4 1.34.3 1.35.1]" {
		t.Error(got)
	}
}
