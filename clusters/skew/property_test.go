package skew_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// legal states kubernetes.io/releases/version-skew-policy as a range of minors
// for each instance. It shares no code with the package.
func legal(state skew.State, strategy skew.Strategy) bool {
	minors := func(c skew.Component, node string) (found []int) {
		for _, i := range state {
			if i.Component == c && (node == "" || node == i.Node) {
				found = append(found, i.Version.Minor)
			}
		}
		return found
	}
	for _, i := range state {
		servers, minor, reach := minors(skew.APIServer, ""), i.Version.Minor, 3
		if minor < 25 {
			reach = 2
		}
		if strategy == skew.Kubeadm && (i.Component == skew.ControllerManager || i.Component == skew.Scheduler) {
			servers = minors(skew.APIServer, i.Node)
		}
		lo, hi := slices.Min(servers), slices.Max(servers)
		oldest, newest := hi-1, lo
		switch i.Component {
		case skew.APIServer:
			newest = hi
		case skew.Kubelet:
			oldest = hi - reach
		case skew.Proxy:
			kubelets := minors(skew.Kubelet, "")
			if strategy == skew.Kubeadm && minor <= 27 { // It moves with the first control plane.
				lo = hi
			}
			oldest, newest = max(hi, slices.Max(kubelets))-reach, min(lo, slices.Min(kubelets)+reach)
		}
		if minor < oldest || minor > newest {
			return false
		}
	}
	return true
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomRoute is well formed, but may break the policy. Its targets run one way.
func randomRoute(r *rand.Rand) skew.Route {
	near := func(minor int) skew.Version { return skew.Version{Minor: minor, Patch: pick(r, skew.AnyPatch, 0, 4)} }
	route := skew.Route{
		Topology: skew.Topology{ControlPlanes: pick(r, 1, 1, 2, 3), Workers: pick(r, 1, 2), SimulatedNodes: r.IntN(3) == 0, NoProxy: r.IntN(5) == 0},
		From:     near(23 + r.IntN(9)),
		Nodes:    pick(r, "", skew.NodesEachHop, skew.NodesLast, skew.NodesNever),
		NoDrain:  r.IntN(5) == 0, Addons: r.IntN(2) == 0, Before: pick(r, nil, []string{"a"}), After: pick(r, nil, []string{"b"}),
	}
	direction, minor := pick(r, 1, 1, -1), route.From.Minor
	targets := pick(r, 0, 1, 1, 1, 2)
	for range targets {
		minor += direction * (targets - 1 + r.IntN(4)) // Only a lone target may stay in the minor.
		route.To = append(route.To, near(minor))
	}
	route.Rollback = len(route.To) > 0 && r.IntN(3) == 0
	instances := route.Topology.At(route.From)
	if !route.Topology.SimulatedNodes && !route.Rollback && direction > 0 && r.IntN(3) == 0 {
		route.Strategy, instances = skew.Kubeadm, instances.Of(skew.Kubelet)
	}
	for range pick(r, 0, 0, 1, 1, 2, 3) {
		i := pick(r, instances...)
		pin := skew.Pin{Component: i.Component, Node: pick(r, "", i.Node), Version: near(route.From.Minor + pick(r, 1, 1, 0, -1, -1, -2, -3, -4))}
		if !slices.ContainsFunc(route.Pins, func(p skew.Pin) bool { return p.Component == pin.Component && p.Node == pin.Node }) {
			route.Pins = append(route.Pins, pin)
		}
	}
	return route
}

func TestRandomRoutes(t *testing.T) {
	accepted, refused, failures := 0, 0, 0
	for seed := uint64(0); seed < 2000 && failures < 8; seed++ {
		route := randomRoute(rand.New(rand.NewPCG(seed, 0)))
		walk, err := skew.Plan(route)
		var violation *skew.Violation
		switch {
		case err == nil:
			accepted++
			err = checkWalk(route, walk)
		case errors.As(err, &violation):
			refused++
			err = checkRefusal(route, violation)
		case strings.Contains(err.Error(), "kubeadm does not downgrade") && route.To[0].Compare(route.From) < 0:
			err = nil
		}
		if err != nil {
			failures++
			t.Errorf("seed %d: %v\n%+v", seed, err, route)
		}
	}
	if failures == 0 && (accepted < 400 || refused < 400) {
		t.Errorf("the generator is lopsided: %d accepted, %d refused", accepted, refused)
	}
}

func checkWalk(route skew.Route, walk skew.Walk) error {
	start, turn, ids := walk.Stages[0].State, walk.Stages[0].State, map[string]bool{}
	for n, stage := range walk.Stages {
		id := stage.Step.ID()
		if !legal(stage.State, route.Strategy) || ids[id] {
			return fmt.Errorf("stage %s is illegal or repeated: %v", id, stage.State)
		}
		ids[id] = true
		for _, c := range stage.Step.Changes {
			if !slices.Contains(walk.Stages[n-1].State, skew.Instance{Component: c.Component, Node: c.Node, Version: c.From}) {
				return fmt.Errorf("stage %s changes what did not run: %v", id, c)
			}
			if jump := c.To.Minor - c.From.Minor; c.Component == skew.APIServer && max(jump, -jump) > 1 {
				return fmt.Errorf("stage %s skips a minor", id)
			}
		}
		if !stage.Step.Rollback {
			turn = stage.State
		}
	}
	if last := walk.Stages[len(walk.Stages)-1].State; (route.Rollback || len(route.To) == 0) && !slices.Equal(last, start) {
		return fmt.Errorf("it ends at %v, not at its start", last)
	}
	if len(route.To) == 0 {
		return nil
	}
	for n, i := range turn {
		want := route.To[len(route.To)-1]
		// kubeadm moves kube-proxy with the control plane.
		if route.Nodes == skew.NodesNever && (i.Component == skew.Kubelet || i.Component == skew.Proxy && route.Strategy != skew.Kubeadm) {
			want = start[n].Version
		}
		if i.Version != want {
			return fmt.Errorf("%s ends at %s, not %s", i.Name(), i.Version, want)
		}
	}
	return nil
}

func checkRefusal(route skew.Route, violation *skew.Violation) error {
	forced := route
	forced.AllowUnsupported = true
	walk, err := skew.Plan(forced)
	if err != nil && strings.Contains(err.Error(), "twice") && violation.Stage == "baseline" {
		// Wild pins can make the way back meet a release twice, so judge the start alone.
		forced.To, forced.Rollback = nil, false
		walk, err = skew.Plan(forced)
	}
	if err != nil || walk.Unsupported == nil {
		return errors.Join(errors.New("allowing it does not give a marked walk"), err)
	}
	first := slices.IndexFunc(walk.Stages, func(s skew.Stage) bool { return !legal(s.State, route.Strategy) })
	if first < 0 || walk.Stages[first].Step.ID() != violation.Stage {
		return fmt.Errorf("the first illegal stage is number %d, yet: %w", first, violation)
	}
	if first > 0 && route.Nodes != skew.NodesNever {
		return fmt.Errorf("from a legal start the planner must find a way: %w", violation)
	}
	if violation.Remedy == "" {
		return fmt.Errorf("no remedy: %w", violation)
	}
	for advice := range strings.SplitSeq(violation.Remedy, "; or ") {
		mended := follow(route, advice)
		walk, err := skew.Plan(mended)
		if err == nil {
			err = checkWalk(mended, walk)
		}
		if err != nil {
			return fmt.Errorf("following %q: %w", advice, err)
		}
	}
	return nil
}

// follow changes a route as a user would who read the advice.
func follow(route skew.Route, advice string) skew.Route {
	if strings.Contains(advice, "--pin") {
		route.Pins = nil
	}
	words := strings.Fields(strings.ReplaceAll(advice, ",", " "))
	for n := 1; n < len(words); n++ {
		switch value := words[n]; words[n-1] {
		case "--pin":
			if pin, err := skew.ParsePin(value); err == nil {
				route.Pins = append(route.Pins, pin)
			}
		case "--nodes":
			route.Nodes = skew.NodePolicy(value)
		case "--from":
			route.From = skew.MustParse(value)
		case "--to":
			route.To = []skew.Version{skew.MustParse(value)}
		}
	}
	return route
}
