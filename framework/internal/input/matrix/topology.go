package matrix

import (
	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// topology is a named way to walk.
type topology struct {
	name          string
	needsKubelets bool
	// wholeRange makes one walk of the range, and not one for each hop in it.
	wholeRange bool
	shape      func(*skew.Route)
}

func topologies() []topology {
	return []topology{
		{name: "single", shape: func(*skew.Route) {}},
		{name: "ha", shape: func(r *skew.Route) { r.Topology.ControlPlanes = 3 }},
		{name: "rollback", shape: func(r *skew.Route) { r.Rollback = true }},
		{name: "lagging-nodes", needsKubelets: true, shape: lagNodes},
		{name: "kubeadm", needsKubelets: true, shape: func(r *skew.Route) { r.Strategy = skew.Kubeadm }},
		{name: "emulated", shape: func(r *skew.Route) { r.Strategy = skew.Emulated }},
		{name: "multi-hop", wholeRange: true, shape: func(r *skew.Route) { r.Nodes = skew.NodesLast }},
	}
}

// Topologies returns the names that Request.Topologies takes.
func Topologies() []string {
	var names []string
	for _, t := range topologies() {
		names = append(names, t.name)
	}
	return names
}

// lagNodes holds the workers at the oldest release that the target allows.
func lagNodes(route *skew.Route) {
	route.Nodes = skew.NodesNever
	for minor := route.From.Minor - 1; minor >= skew.OldestMinor; minor-- {
		older := *route
		older.Pins = nil
		for _, node := range route.Topology.WorkerNames() {
			older.Pins = append(older.Pins, skew.Pin{Component: skew.Kubelet, Node: node, Version: series(minor)})
		}
		if _, err := skew.Plan(older); err != nil {
			return
		}
		*route = older
	}
}

func (t topology) routes(from, to skew.Version, provider clusters.Provider) []skew.Route {
	stops := []skew.Version{from}
	for minor := from.Minor + 1; minor < to.Minor; minor++ {
		stops = append(stops, series(minor))
	}
	if t.wholeRange {
		if len(stops) == 1 {
			return nil // One hop is what "single" walks.
		}
		stops = stops[:1]
	}
	stops = append(stops, to)
	var routes []skew.Route
	for n, target := range stops[1:] {
		route := skew.Route{
			Topology: skew.Topology{ControlPlanes: 1, Workers: 2, SimulatedNodes: !provider.RealNodes},
			From:     stops[n], To: []skew.Version{target},
		}
		t.shape(&route)
		routes = append(routes, route)
	}
	return routes
}

func series(minor int) skew.Version { return skew.Version{Minor: minor, Patch: skew.AnyPatch} }
