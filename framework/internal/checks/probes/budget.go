package probes

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
)

// expected is the budget of an outage that the step is bound to cause. The
// probe must still recover, and the step has a timeout of its own.
const expected = time.Duration(math.MaxInt64)

// budget is how long a probe may be out during a step.
func (s *Set) budget(p probe, step skew.Step) time.Duration {
	if budget, set := s.plan.Probes.Budgets[p.name]; set {
		return budget
	}
	// A new kubelet may restart its node's containers, the static pods among them.
	onControlPlane := step.Kind == skew.StepKubelet && strings.HasPrefix(step.Node, "control-plane")
	serverRestarts := step.Kind == skew.StepAPIServer || step.Kind == skew.StepControlPlane || onControlPlane
	lone := s.plan.ControlPlanes == 1
	switch {
	case p.users:
		return 2 * time.Second
	case p.name == watch:
		return 0
	case p.name == service || p.name == daemonSet:
		return 15 * time.Second
	case p.name == dns:
		return 30 * time.Second
	case serverRestarts && lone:
		return expected
	case p.name == apiServer && step.Kind == skew.StepControlPlane: // kubeadm restarts etcd's members too.
		return 30 * time.Second
	case p.name == apiServer:
		return time.Second
	case p.name == controller && (serverRestarts || step.Kind == skew.StepControllerManager):
		return expected
	case p.name != controller && (step.Kind == skew.StepAddons || step.Kind == skew.StepKubelet): // An add-on has one pod.
		return expected
	}
	return 15 * time.Second
}

// Validate checks the plan's probe names.
func Validate(p plan.Plan) error {
	names := []string{apiServer, watch, controller, service, dns, daemonSet}
	for _, d := range fixtures.Addons() {
		if d.NewProbe != nil {
			names = append(names, d.Name)
		}
	}
	for _, own := range p.Probes.HTTP {
		if slices.Contains(names, own.Name) {
			return fmt.Errorf("the probe name %s is taken", own.Name)
		}
		names = append(names, own.Name)
	}
	for name, budget := range p.Probes.Budgets {
		if !slices.Contains(names, name) {
			return fmt.Errorf("a budget for the unknown probe %q: the probes are %s", name, strings.Join(names, ", "))
		} else if budget < 0 {
			return fmt.Errorf("the budget of the probe %s is negative", name)
		}
	}
	return nil
}
