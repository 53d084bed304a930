package input

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/input/nodes"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/platform"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// fitNodes decides what each node gets and, where nodes are simulated, how many workers there are.
func (p *Prepared) fitNodes() error {
	settings, err := nodes.Parse(p.Plan.NodeLabels, p.Plan.NodeTaints)
	if err != nil {
		return err
	}
	topology := p.Plan.Route(false).Topology
	request := nodes.Request{Least: p.Plan.Workers, Most: p.Plan.Workers, Settings: settings}
	var objects []manifest.Object
	var controlPlanes []string
	if topology.SimulatedNodes {
		for _, e := range p.Entries {
			objects = append(objects, e.First.Objects...)
			objects = append(objects, e.Second.Objects...)
		}
	}
	if !topology.SimulatedNodes || topology.ControlPlaneNodes {
		controlPlanes = topology.ControlPlaneNames()
		for _, role := range platform.RoleKeys() { // No worker is to get them.
			request.Settings = append(slices.Clip(request.Settings), nodes.Setting{Key: role})
		}
	}
	for _, key := range p.labelsSetByCommands() { // Then no pool has them, and a new node comes without.
		request.Settings = append(slices.Clip(request.Settings), nodes.Setting{Key: key})
	}
	if topology.SimulatedNodes && !p.Plan.WorkersGiven {
		request.Most = plan.MaxWorkers
	}
	var workers []nodes.Node
	if p.Copy == nil || len(p.Copy.Workers) == 0 {
		workers = nodes.Fit(objects, request)
		p.GuessedLabels = labelKeys(workers)
	} else {
		workers = p.sourceWorkers()
	}
	p.Nodes, err = nodes.Apply(workers, controlPlanes, settings)
	if err != nil {
		return err
	}
	if len(p.Specs) > 0 && !slices.ContainsFunc(p.Nodes[:len(workers)], takesAnyPod) {
		return errors.New("every worker has a taint, and the suites' pods tolerate none: taint only some, as in worker-1/KEY=VALUE:EFFECT")
	}
	if p.Copy != nil && len(p.Copy.Workers) > 0 {
		p.Progress.Sayf("nodes: %d workers, with the shapes of the snapshot's", len(workers))
	} else if len(workers) > p.Plan.Workers || slices.ContainsFunc(workers, func(n nodes.Node) bool { return len(n.Details()) > 0 }) {
		p.Progress.Sayf("nodes: %d simulated workers, made to fit what your workloads ask for", len(workers))
	}
	p.Plan.Workers = len(workers)
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n nodes.Node) bool { return len(n.Details()) == 0 })
	for _, node := range p.Nodes {
		p.Progress.Sayf("  %s: %s", node.Name, textutil.Shorten(strings.Join(node.Details(), ", "), 500))
	}
	return nil
}

var (
	labelsNodes     = regexp.MustCompile(`\blabel\s+(-\S+\s+)*(no|nodes?)[ /][^\n;&|]*`)
	labelAssignment = regexp.MustCompile(`(-l|--selector)?\s+["']?([a-zA-Z0-9][\w./-]*)=`)
)

// labelsSetByCommands reads the commands' own texts, and not the scripts that they call.
func (p *Prepared) labelsSetByCommands() (keys []string) {
	commands := slices.Clone(p.Plan.Checks)
	for _, e := range p.Plan.Install {
		commands = append(commands, e.Setup)
	}
	for _, command := range labelsNodes.FindAllString(strings.Join(commands, "\n"), -1) {
		for _, match := range labelAssignment.FindAllStringSubmatch(command, -1) {
			if match[1] == "" && !isSetByCloud(match[2]) {
				keys = append(keys, match[2])
			}
		}
	}
	return keys
}

// isSetByCloud reports whether every kubelet or cloud sets a label.
func isSetByCloud(key string) bool {
	return strings.Contains(key, "kubernetes.io/") && !strings.HasPrefix(key, "node-role.")
}

func labelKeys(workers []nodes.Node) []string {
	keys := map[string]string{}
	for _, worker := range workers {
		maps.Copy(keys, worker.Labels)
	}
	maps.DeleteFunc(keys, func(key, _ string) bool { return isSetByCloud(key) })
	return slices.Sorted(maps.Keys(keys))
}

func takesAnyPod(node nodes.Node) bool {
	return !slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}

// sourceWorkers is the snapshot's, cut or filled up with plain ones to a number that the user has given.
func (p *Prepared) sourceWorkers() []nodes.Node {
	workers := slices.Clone(p.Copy.Workers)
	if !p.Plan.WorkersGiven {
		return workers
	}
	for _, name := range p.Plan.Route(false).Topology.WorkerNames()[min(len(workers), p.Plan.Workers):] {
		workers = append(workers, nodes.Node{Name: name})
	}
	return workers[:p.Plan.Workers]
}
