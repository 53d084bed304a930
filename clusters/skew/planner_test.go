package skew_test

import (
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// route has one control plane and one real worker. Each word of pins is a pin.
func route(t *testing.T, from, to, pins string, change func(*skew.Route)) skew.Route {
	t.Helper()
	r := skew.Route{Topology: skew.Topology{ControlPlanes: 1, Workers: 1}, From: skew.MustParse(from)}
	for word := range strings.FieldsSeq(to) {
		r.To = append(r.To, skew.MustParse(word))
	}
	for word := range strings.FieldsSeq(pins) {
		pin, err := skew.ParsePin(word)
		if err != nil {
			t.Fatal(err)
		}
		r.Pins = append(r.Pins, pin)
	}
	if change != nil {
		change(&r)
	}
	return r
}

func simulated(r *skew.Route) { r.Topology.SimulatedNodes = true }
func kubeadm(r *skew.Route)   { r.Strategy = skew.Kubeadm }
func never(r *skew.Route)     { r.Nodes = skew.NodesNever }

func TestStages(t *testing.T) {
	// In want, a word that ends in a slash begins the IDs after it.
	const plane = " kube-apiserver kube-controller-manager kube-scheduler "
	for name, c := range map[string]struct {
		route skew.Route
		want  string
	}{
		"no target":  {route(t, "1.34.3", "", "", nil), ""},
		"real nodes": {route(t, "1.33.4", "1.34.3", "", nil), "1.34.3/" + plane + "kubelet/control-plane-1 kubelet/worker-1 kube-proxy"},
		"a restart":  {route(t, "1.34.3", "1.34.3", "", simulated), "1.34.3/" + plane + "drain/worker-1"},
		"a skipped minor": {route(t, "1.32.1", "1.34.3", "", simulated),
			"1.33/" + plane + "drain/worker-1 1.34.3/" + plane + "drain/worker-1"},
		"a downgrade": {route(t, "1.34.3", "1.33.4", "", simulated),
			"1.33.4/ drain/worker-1 kube-scheduler kube-controller-manager kube-apiserver"},
		"two control planes": {route(t, "1.33.4", "1.34.3", "", func(r *skew.Route) { never(r); r.Topology.ControlPlanes = 2 }),
			"1.34.3/ kube-apiserver/control-plane-1 kube-apiserver/control-plane-2 kube-controller-manager kube-scheduler"},
		"a rollback": {route(t, "1.33.4", "1.34.3", "", func(r *skew.Route) { simulated(r); r.Rollback, r.Addons = true, true }),
			"1.34.3/" + plane + "drain/worker-1 addons rollback/1.33.4/ addons drain/worker-1 kube-scheduler kube-controller-manager kube-apiserver"},
		"kubeadm": {route(t, "1.33.4", "1.34.3", "", kubeadm), "1.34.3/ control-plane kubelet/control-plane-1 kubelet/worker-1"},
		"a node that must go first": {route(t, "1.33.4", "1.34.3", "worker-1/kubelet=1.30.3", nil),
			"1.33.4/ kubelet/worker-1 1.34.3/" + plane + "kubelet/control-plane-1 kubelet/worker-1 kube-proxy"},
	} {
		want, got, prefix := "baseline ", "", ""
		for word := range strings.FieldsSeq(c.want) {
			if strings.HasSuffix(word, "/") {
				prefix = word
			} else {
				want += prefix + word + " "
			}
		}
		walk, err := skew.Plan(c.route)
		for _, stage := range walk.Stages {
			got += stage.Step.ID() + " "
		}
		if got != want {
			t.Errorf("%s: error %v\n got %s\nwant %s", name, err, got, want)
		}
	}
}

func TestKubeadmMovesKubeProxyWithTheFirstControlPlaneUpTo127(t *testing.T) {
	for to, want := range map[string]string{"1.27.3": "control-plane-1", "1.28.0": "control-plane-3"} {
		r := route(t, "1.27.0", to, "", func(r *skew.Route) { kubeadm(r); r.Topology.ControlPlanes = 3 })
		r.From.Minor = r.To[0].Minor - 1
		walk, err := skew.Plan(r)
		got := ""
		for _, stage := range walk.Stages {
			for _, change := range stage.Step.Changes {
				if change.Component == skew.Proxy {
					got += stage.Step.Node
				}
			}
		}
		if got != want {
			t.Errorf("to %s: kube-proxy moves with %q (%v), want %s", to, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, r := range map[string]skew.Route{
		"kubelet may be at most 3 minors older":       route(t, "1.34.3", "", "kubelet=1.30.3", nil),
		"A legal route: --pin kubelet=1.31 ":          route(t, "1.34.3", "", "kubelet=1.30.3", nil),
		"kubelet before 1.25 may be at most 2 minors": route(t, "1.27.1", "", "kubelet=1.24.3", nil),
		"kube-scheduler must not be newer":            route(t, "1.33.4", "", "kube-scheduler=1.34.3", nil),
		"A legal route: --nodes last":                 route(t, "1.30", "1.34", "", never),
		"simulated nodes run no kubelet":              route(t, "1.34", "", "kubelet=1.33", simulated),
		"runs on control-plane-1, worker-1":           route(t, "1.34", "", "worker-9/kubelet=1.33", nil),
		"pinned twice":                                route(t, "1.34", "", "kubelet=1.33 kubelet=1.32", nil),
		"visit each release once":                     route(t, "1.33.4", "1.34.3 1.33.4 1.34.3", "", nil),
		"kubeadm does not downgrade":                  route(t, "1.34", "1.33", "", kubeadm),
		"--rollback needs a target":                   route(t, "1.34", "", "", func(r *skew.Route) { r.Rollback = true }),
		"use each-hop, last or never":                 route(t, "1.34", "", "", func(r *skew.Route) { r.Nodes = "soon" }),
	} {
		if _, err := skew.Plan(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
