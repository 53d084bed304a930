// Package nodes says which labels, taints and capacity the workers get: those
// that the user sets and, for simulated nodes, those that the workloads ask for.
package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Node is what one node gets beyond what its provider gives it.
type Node struct {
	Name     string
	Labels   map[string]string
	Taints   []corev1.Taint
	Capacity corev1.ResourceList
}

// Details lists what the node gets, such as "disk=ssd"; it is empty for a plain node.
func (n Node) Details() []string {
	var details []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		details = append(details, key+"="+n.Labels[key])
	}
	for _, taint := range n.Taints {
		details = append(details, "taint "+taint.ToString())
	}
	for _, name := range slices.Sorted(maps.Keys(n.Capacity)) {
		details = append(details, fmt.Sprintf("%s of %s", new(n.Capacity[name]), name))
	}
	return details
}

// Setting is one --node-label or --node-taint.
type Setting struct {
	// Node is "" for every worker.
	Node, Key, Value string
	// Effect is "" for a label.
	Effect corev1.TaintEffect
}

// Parse reads the user's labels and taints.
func Parse(labels, taints []string) ([]Setting, error) {
	var settings []Setting
	for n, text := range slices.Concat(labels, taints) {
		parse := ParseLabel
		if n >= len(labels) {
			parse = ParseTaint
		}
		setting, err := parse(text)
		if err != nil {
			return nil, err
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// ParseLabel reads [NODE/]KEY=VALUE.
func ParseLabel(text string) (Setting, error) {
	if !strings.Contains(text, "=") {
		return Setting{}, fmt.Errorf("the node label %q: write [NODE/]KEY=VALUE", text)
	}
	s, err := parse(text)
	if err != nil {
		return Setting{}, fmt.Errorf("the node label %q: %w", text, err)
	}
	return s, nil
}

// ParseTaint reads [NODE/]KEY[=VALUE]:EFFECT.
func ParseTaint(text string) (Setting, error) {
	pair, effect, _ := strings.Cut(text, ":")
	if !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return Setting{}, fmt.Errorf("the node taint %q: write [NODE/]KEY=VALUE:EFFECT, with NoSchedule, PreferNoSchedule or NoExecute", text)
	}
	s, err := parse(pair)
	if err != nil {
		return Setting{}, fmt.Errorf("the node taint %q: %w", text, err)
	}
	s.Effect = corev1.TaintEffect(effect)
	return s, nil
}

// nodeName tells a node from a key's prefix, which ends in a slash too.
var nodeName = regexp.MustCompile(`^(worker|control-plane)-?\d*$`)

func parse(pair string) (Setting, error) {
	var s Setting
	s.Key, s.Value, _ = strings.Cut(pair, "=")
	first, rest, hasSlash := strings.Cut(s.Key, "/")
	if hasSlash && nodeName.MatchString(first) {
		s.Node, s.Key = first, rest
	}
	problems := slices.Concat(validation.IsQualifiedName(s.Key), validation.IsValidLabelValue(s.Value))
	if len(problems) > 0 {
		return Setting{}, errors.New(problems[0])
	}
	return s, nil
}

// Apply lays the user's settings over the workers. others names the remaining nodes.
func Apply(workers []Node, others []string, settings []Setting) ([]Node, error) {
	all := slices.Clone(workers)
	for _, name := range others {
		all = append(all, Node{Name: name})
	}
	// A setting for one node wins over one for all, in either order.
	settings = slices.Clone(settings)
	slices.SortStableFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Node, b.Node) })
	for _, s := range settings {
		targets := all[:len(workers)]
		if s.Node != "" {
			n := slices.IndexFunc(all, func(node Node) bool { return node.Name == s.Node })
			if n < 0 {
				return nil, fmt.Errorf("there is no node %s for %s: the workers are %s to %s", s.Node, s.Key, all[0].Name, all[len(workers)-1].Name)
			}
			targets = all[n : n+1]
		}
		for n := range targets {
			targets[n].set(s)
		}
	}
	return all, nil
}

func (n *Node) set(s Setting) {
	if s.Effect != "" {
		n.Taints = WithTaint(n.Taints, corev1.Taint{Key: s.Key, Value: s.Value, Effect: s.Effect})
		return
	}
	labels := map[string]string{}
	maps.Copy(labels, n.Labels)
	labels[s.Key], n.Labels = s.Value, labels
}

// WithTaint adds a taint, in place of one with its key and effect.
func WithTaint(taints []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	return append(slices.DeleteFunc(taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) }), taint)
}
