package skew_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func emulatedRoute(from, to string) skew.Route {
	return skew.Route{
		Topology: skew.Topology{ControlPlanes: 1, Workers: 1, SimulatedNodes: true},
		From:     skew.MustParse(from), To: []skew.Version{skew.MustParse(to)}, Strategy: skew.Emulated,
	}
}

func TestEmulatedStages(t *testing.T) {
	const binaries = "baseline 1.34.3/kube-apiserver 1.34.3/kube-controller-manager 1.34.3/kube-scheduler "
	for rollback, want := range map[bool]string{
		false: binaries + "1.34.3/emulated-version/kube-apiserver 1.34.3/emulated-version/kube-controller-manager " +
			"1.34.3/emulated-version/kube-scheduler 1.34.3/drain/worker-1",
		true: binaries + "rollback/1.33.4/kube-scheduler rollback/1.33.4/kube-controller-manager rollback/1.33.4/kube-apiserver",
	} {
		route := emulatedRoute("1.33.4", "1.34.3")
		route.Rollback = rollback
		walk, err := skew.Plan(route)
		var ids []string
		for _, stage := range walk.Stages {
			ids = append(ids, stage.Step.ID())
		}
		if got := strings.Join(ids, " "); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestEmulationIsRefusedWithTheReason(t *testing.T) {
	for want, change := range map[string]func(*skew.Route){
		"1.31 cannot emulate 1.30":     func(r *skew.Route) { r.From = skew.MustParse("1.30.3") },
		"needs a target in a later":    func(r *skew.Route) { r.From = skew.MustParse("1.34.0") },
		"does not downgrade":           func(r *skew.Route) { r.From = skew.MustParse("1.35.0") },
		"end the route at 1.33":        func(r *skew.Route) { r.From, r.Rollback = skew.MustParse("1.32.3"), true },
		"to be upgraded after":         func(r *skew.Route) { r.After, r.Rollback = []string{"shop"}, true },
		"only kubelets and kube-proxy": func(r *skew.Route) { r.Pins = []skew.Pin{{Component: skew.Scheduler, Version: r.From}} },
	} {
		route := emulatedRoute("1.33.4", "1.34.3")
		change(&route)
		if _, err := skew.Plan(route); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The policy must hold for what the components emulate as it does for their binaries.
func TestRandomEmulatedRoutes(t *testing.T) {
	accepted := 0
	for seed := range uint64(600) {
		route := randomRoute(rand.New(rand.NewPCG(seed, 1)))
		route.Strategy, route.Pins, route.From.Minor = skew.Emulated, nil, route.From.Minor+6
		for n := range route.To {
			route.To[n].Minor += 6
		}
		walk, err := skew.Plan(route)
		if err != nil {
			continue
		}
		accepted++
		acting := slices.Clone(walk.Stages[0].State)
		for _, stage := range walk.Stages {
			for _, c := range stage.Step.Changes {
				n := slices.IndexFunc(acting, func(i skew.Instance) bool { return i.Component == c.Component && i.Node == c.Node })
				now := c.To
				if !stage.Step.Emulates.IsZero() {
					now = stage.Step.Emulates
				}
				controlPlane := c.Component != skew.Kubelet && c.Component != skew.Proxy
				if controlPlane && c.From != c.To && now.Minor != acting[n].Version.Minor {
					t.Fatalf("seed %d: %s changes the binary and the minor at once", seed, stage.Step.ID())
				}
				acting[n].Version = now
			}
			if !legal(acting, skew.InPlace) || !legal(stage.State, skew.InPlace) {
				t.Fatalf("seed %d: %s is illegal: %v", seed, stage.Step.ID(), acting)
			}
		}
		if !slices.Equal(acting, walk.Stages[len(walk.Stages)-1].State) {
			t.Fatalf("seed %d: the walk ends while emulating: %v", seed, acting)
		}
	}
	if accepted < 60 {
		t.Errorf("only %d routes were accepted", accepted)
	}
}
