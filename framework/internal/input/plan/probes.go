package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The built-in probes.
const (
	ProbeAPIServer  = "apiserver"
	ProbeWatch      = "watch"
	ProbeController = "controller"
	ProbeService    = "service"
	ProbeDNS        = "dns"
	ProbeDaemonSet  = "daemonset"
)

// Probes configures what samples during steps and between them.
type Probes struct {
	Off bool `yaml:"off,omitempty" flag:"walk no-probes" help:"do not run the probes"`
	// Budgets is, for a probe's name, how long it may be out in any one step.
	Budgets map[string]time.Duration `yaml:"budgets,omitempty"`
	HTTP    []HTTPProbe              `yaml:"http,omitempty"`
}

// HTTPProbe requests a Service from inside the cluster.
type HTTPProbe struct {
	Name      string `yaml:"name"`
	Service   string `yaml:"service"`
	Namespace string `yaml:"namespace,omitempty"`
	Port      int    `yaml:"port,omitempty"`
	Path      string `yaml:"path,omitempty"`
}

func (p *Plan) checkProbes() error {
	for n, probe := range p.Probes.HTTP {
		err := errors.Join(checkName("its name", probe.Name), checkName("its service", probe.Service),
			checkName("its namespace", cmp.Or(probe.Namespace, "default")))
		switch {
		case err != nil:
		case probe.Port < 0 || probe.Port > 65535:
			err = fmt.Errorf("%d is not a port", probe.Port)
		case probe.Path != "" && !strings.HasPrefix(probe.Path, "/"):
			err = errors.New("its path must begin with /")
		}
		if err != nil {
			return fmt.Errorf("HTTP probe %d: %w", n+1, err)
		}
	}
	return nil
}

// CheckNames checks the names of the user's probes and budgets, given those of the add-ons' probes.
func (p Probes) CheckNames(ofAddons []string) error {
	names := append([]string{ProbeAPIServer, ProbeWatch, ProbeController, ProbeService, ProbeDNS, ProbeDaemonSet}, ofAddons...)
	for _, own := range p.HTTP {
		if slices.Contains(names, own.Name) {
			return fmt.Errorf("the probe name %s is taken", own.Name)
		}
		names = append(names, own.Name)
	}
	for name, budget := range p.Budgets {
		if !slices.Contains(names, name) {
			return fmt.Errorf("a budget for the unknown probe %q: the probes are %s", name, strings.Join(names, ", "))
		} else if budget < 0 {
			return fmt.Errorf("the budget of the probe %s is negative", name)
		}
	}
	return nil
}
