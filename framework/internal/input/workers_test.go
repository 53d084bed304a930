package input

import (
	"slices"
	"testing"
)

func TestALabelThatACommandGivesToNodesIsNotThePools(t *testing.T) {
	for command, want := range map[string][]string{
		"kubectl label node worker-1 worker-2 disk=ssd":                                        {"disk"},
		"kubectl label --overwrite nodes -l pool=a 'example.com/a=b' c=d":                      {"example.com/a", "c"},
		"kubectl label ds node-exporter a=b; kubectl label no/a topology.kubernetes.io/zone=b": nil,
		"kubectl label pod web a=b && kubectl get node --field-selector c=d":                   nil,
	} {
		p := &Prepared{}
		p.Plan.Checks = []string{command}
		if got := p.labelsSetByCommands(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", command, got)
		}
	}
}
