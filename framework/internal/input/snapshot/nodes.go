package snapshot

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/nodes"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// passingTaint matches the taints that tell of a node's state at the moment.
var passingTaint = regexp.MustCompile(`^(node\.(cloudprovider\.)?kubernetes\.io/|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler|karpenter\.sh/disrupt)`)

// ownLabel matches the labels that a real kubelet sets for itself.
var ownLabel = regexp.MustCompile(`^(beta\.)?kubernetes\.io/(hostname|os|arch)$`)

// fitNodes keeps a few nodes of each shape, which share the capacity of all.
func (c *Copy) fitNodes(options Options) error {
	source := slices.Clone(c.Nodes)
	for n, node := range source {
		source[n].Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return passingTaint.MatchString(t.Key) })
	}
	if options.RealNodes { // The cluster has control-plane nodes of its own.
		source = slices.DeleteFunc(source, func(node Node) bool { _, is := node.Labels["node-role.kubernetes.io/control-plane"]; return is })
	}
	shapes, most := shapesOf(source), mostReplicas
	if options.Whole {
		most = len(source)
	}
	for _, shape := range shapes {
		kept := shape[:min(len(shape), most)]
		for _, node := range kept {
			c.Workers = append(c.Workers, node.worker(len(c.Workers)+1, (len(shape)+len(kept)-1)/len(kept), options))
		}
	}
	if len(c.Workers) > options.MostNodes {
		return fmt.Errorf("its %d nodes, of %d shapes, would take %d workers, and the most is %d: leave --no-fold out, or remove nodes from %s",
			len(source), len(shapes), len(c.Workers), options.MostNodes, indexFile)
	}
	if len(c.Workers) < len(source) {
		c.Notes = append(c.Notes, fmt.Sprintf("The snapshot's %d nodes were folded into %d of the same shapes; --no-fold keeps them", len(source), len(c.Workers)))
	}
	return nil
}

// shapesOf groups nodes that differ only in what names a single node, and in a little memory or disk.
func shapesOf(all []Node) [][]Node {
	const fewValues = 8 // Zones and pools have no more, even where each has one node.
	values := map[string]map[string]bool{}
	for _, node := range all {
		for key, value := range node.Labels {
			if values[key] == nil {
				values[key] = map[string]bool{}
			}
			values[key][value] = true
		}
	}
	var shapes [][]Node
	position := map[string]int{}
	for _, node := range all {
		labels := maps.Clone(node.Labels)
		maps.DeleteFunc(labels, func(key, value string) bool {
			return key == corev1.LabelHostname || value == node.Name || len(values[key]) > max(fewValues, len(all)/2)
		})
		sizes := map[corev1.ResourceName]int64{}
		for name, quantity := range node.Capacity {
			sizes[name] = quantity.Value()
			if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
				sizes[name] >>= 30
			}
		}
		var taints []string
		for _, taint := range node.Taints {
			taints = append(taints, taint.ToString())
		}
		key := fmt.Sprint(labels, taints, sizes)
		if _, known := position[key]; !known {
			position[key], shapes = len(shapes), append(shapes, nil)
		}
		shapes[position[key]] = append(shapes[position[key]], node)
	}
	return shapes
}

func (n Node) worker(number, standsFor int, options Options) nodes.Node {
	worker := nodes.Node{Name: fmt.Sprint("worker-", number), Labels: maps.Clone(n.Labels), Taints: n.Taints}
	if options.RealNodes {
		maps.DeleteFunc(worker.Labels, func(key, _ string) bool { return ownLabel.MatchString(key) })
		return worker
	}
	worker.Capacity = corev1.ResourceList{}
	for name, quantity := range n.Capacity {
		total := quantity.DeepCopy()
		total.Mul(int64(standsFor))
		worker.Capacity[name] = total
	}
	return worker
}

// OldKubelets says which of the source's kubelets a control plane of a version would leave outside the skew policy, or is "".
func (i Index) OldKubelets(server skew.Version) string {
	var names []string
	var rule string
	for _, node := range i.Nodes {
		version, err := skew.ParseReported(node.Kubelet)
		breach := skew.Check(skew.State{{Component: skew.APIServer, Version: server}, {Component: skew.Kubelet, Node: node.Name, Version: version}})
		if err == nil && breach != nil {
			names, rule = append(names, fmt.Sprintf("%s (%s)", node.Name, version)), breach.Rule
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("Under kube-apiserver %s, the source's kubelets on %s would leave the skew policy: %s",
		server, textutil.Shorten(strings.Join(names, ", "), 300), rule)
}
