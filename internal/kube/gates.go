package kube

import "regexp"

// FeatureGate is a gate as a running component reports it. The stage of one that is GA is empty.
type FeatureGate struct {
	Name, Stage string
	On          bool
}

var gateMetric = regexp.MustCompile(`(?m)^kubernetes_feature_enabled\{name="(\w+)",stage="(\w*)"\} ([01])$`)

// FeatureGates reads a metrics page. Components publish their gates from 1.26 on.
func FeatureGates(page string) []FeatureGate {
	var found []FeatureGate
	for _, match := range gateMetric.FindAllStringSubmatch(page, -1) {
		found = append(found, FeatureGate{Name: match[1], Stage: match[2], On: match[3] == "1"})
	}
	return found
}
