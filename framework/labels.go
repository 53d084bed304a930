package framework

import (
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Labels that users filter by. Pass them to It or Describe.
var (
	// Conformance marks a spec that every correct cluster passes.
	Conformance = ginkgo.Label("conformance")
	// Regression marks a spec that guards against one known bug.
	Regression = ginkgo.Label("regression")
	// Disruptive marks a spec that restarts or changes something shared.
	Disruptive = ginkgo.Label("disruptive")
	// Slow marks a spec that takes tens of seconds.
	Slow = ginkgo.Label("slow")
)

// Capability is something that only some clusters can do.
type Capability string

// The capabilities. Each is also the label of the specs that need it.
const (
	// Kubelets means that pods really run, with networking and logs.
	Kubelets Capability = "needs-kubelet"
	// Restarts means that components may be restarted and nodes drained.
	Restarts Capability = "needs-restarts"
	// SeveralAPIServers means that APIServers returns more than one.
	SeveralAPIServers Capability = "needs-ha"
)

const sincePrefix = "since:"

// Needs skips a spec, with the reason, on a cluster that lacks the capability.
func Needs(c Capability) ginkgo.Labels { return ginkgo.Label(string(c)) }

// NeedsAddon has the add-on started when the spec is selected, and skips the
// spec, with the reason, where it cannot be.
func NeedsAddon(name string) ginkgo.Labels { return ginkgo.Label(control.LabelAddonPrefix + name) }

// Since skips a spec while any instance is, or emulates, a release older than version, such as "1.22".
func Since(version string) ginkgo.Labels {
	return ginkgo.Label(sincePrefix + skew.MustParse(version).String())
}

// DependsOn names the components whose behaviour a spec is about. Its pass is then carried over a step that changes none of
// them, nor the API server or an add-on. A spec without it runs at every stage, and so does a survival spec.
func DependsOn(components ...skew.Component) (labels ginkgo.Labels) {
	for _, component := range components {
		labels = append(labels, control.LabelDependsPrefix+string(component))
	}
	return labels
}

// Has reports whether the cluster has a capability.
func (f *Framework) Has(c Capability) bool { return f.lacks(c) == "" }

func (f *Framework) lacks(c Capability) string {
	switch {
	case c == Kubelets && !f.status.RealNodes:
		return "needs real kubelets, and this cluster's nodes are simulated"
	case c == Restarts && !f.status.Managed:
		return "needs to restart components or drain nodes, and skewwalk did not start this cluster"
	case c == SeveralAPIServers && len(f.status.APIServers) < 2:
		return "needs several API servers, and only one can be addressed here"
	}
	return ""
}

// unmet returns why a spec with this label cannot run, or "".
func (f *Framework) unmet(label string) string {
	if version, found := strings.CutPrefix(label, sincePrefix); found {
		if oldest := f.status.Acting().Oldest(); !oldest.AtLeast(skew.MustParse(version)) {
			return fmt.Sprintf("needs Kubernetes %s, and the oldest component runs %s", version, oldest)
		}
	}
	if name, found := strings.CutPrefix(label, control.LabelAddonPrefix); found {
		for _, a := range f.status.Addons {
			if a.Name == name {
				return a.Unavailable
			}
		}
		return fmt.Sprintf("needs the add-on %s, which this run did not start; name one with --addon", name)
	}
	return f.lacks(Capability(label))
}
