// Package plan holds what a run is asked to do, from flags or from a file.
package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// SchemaVersion is the version of plan files. A file without one has version 1.
const SchemaVersion = 1

// The providers. Existing is what verify reports.
const (
	Auto     = "auto"
	Kind     = "kind"
	Local    = "local"
	Existing = "existing"
)

// OldestOnKind is the oldest minor that the kind provider runs.
const OldestOnKind = 24

// Plan is plan.yaml. docs/plans.md describes each field.
type Plan struct {
	SchemaVersion int    `yaml:"schemaVersion"`
	Name          string `yaml:"name,omitempty"`

	Provider  string `yaml:"provider"`
	Binaries  string `yaml:"binaries"`
	NodeImage string `yaml:"nodeImage"`

	From                 skew.Version       `yaml:"from,omitempty"`
	To                   List[skew.Version] `yaml:"to,omitempty"`
	Pin                  List[skew.Pin]     `yaml:"pin,omitempty"`
	ControlPlanes        int                `yaml:"controlPlanes"`
	Workers              int                `yaml:"workers"`
	Nodes                skew.NodePolicy    `yaml:"nodes"`
	Strategy             skew.Strategy      `yaml:"strategy"`
	NoDrain              bool               `yaml:"noDrain,omitempty"`
	Rollback             bool               `yaml:"rollback,omitempty"`
	AllowUnsupportedSkew bool               `yaml:"allowUnsupportedSkew,omitempty"`

	clusters.Tuning `yaml:",inline"`
	Kind            KindOptions `yaml:"kind,omitempty"`

	LabelFilter   string            `yaml:"labelFilter,omitempty"`
	Focus         List[string]      `yaml:"focus,omitempty"`
	Skip          List[string]      `yaml:"skip,omitempty"`
	FlakeAttempts int               `yaml:"flakeAttempts,omitempty"`
	Addons        map[string]string `yaml:"addons,omitempty"`
	Defects       List[string]      `yaml:"defects,omitempty"`

	// WorkDir is where commands run and where relative paths begin.
	WorkDir    string        `yaml:"workDir,omitempty"`
	LoadImages List[string]  `yaml:"loadImages,omitempty"`
	Install    []Entry       `yaml:"install,omitempty"`
	Checks     List[string]  `yaml:"checks,omitempty"`
	Waivers    []Waiver      `yaml:"waivers,omitempty"`
	Probes     Probes        `yaml:"probes,omitempty"`
	Verify     VerifyOptions `yaml:"verify,omitempty"`

	Strict     bool `yaml:"strict,omitempty"`
	FailFast   bool `yaml:"failFast,omitempty"`
	FailOnSkip bool `yaml:"failOnSkip,omitempty"`

	CheckTimeout time.Duration `yaml:"checkTimeout"`
	StepTimeout  time.Duration `yaml:"stepTimeout"`
	SuiteTimeout time.Duration `yaml:"suiteTimeout"`
	// ReadyTimeout and DrainTimeout default by provider.
	ReadyTimeout time.Duration `yaml:"readyTimeout,omitempty"`
	DrainTimeout time.Duration `yaml:"drainTimeout,omitempty"`
}

// KindOptions apply only to the kind provider.
type KindOptions struct {
	Patches     List[string] `yaml:"patches,omitempty"`
	NoCNI       bool         `yaml:"noCNI,omitempty"`
	NoKubeProxy bool         `yaml:"noKubeProxy,omitempty"`
}

// VerifyOptions apply only to the command verify.
type VerifyOptions struct {
	WatchNamespaces List[string] `yaml:"watchNamespaces,omitempty"`
	AgentImage      string       `yaml:"agentImage,omitempty"`
	Disruptive      bool         `yaml:"disruptive,omitempty"`
}

// Probes configures what samples during steps.
type Probes struct {
	Off bool `yaml:"off,omitempty"`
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

// Default returns a plan with every default set.
func Default() Plan {
	return Plan{
		SchemaVersion: SchemaVersion, Provider: Auto, Binaries: Auto, NodeImage: Auto,
		ControlPlanes: 1, Workers: 2, Nodes: skew.NodesEachHop, Strategy: skew.InPlace,
		CheckTimeout: 5 * time.Minute, StepTimeout: 10 * time.Minute, SuiteTimeout: 20 * time.Minute,
	}
}

// HasOwnThings reports whether the user brought anything to check.
func (p Plan) HasOwnThings() bool {
	return len(p.Checks)+len(p.Verify.WatchNamespaces) > 0 || slices.ContainsFunc(p.Install, func(e Entry) bool { return e.HasObjects() })
}

// RunsCommands reports whether the plan has a check or a set-up command.
func (p Plan) RunsCommands() bool {
	return len(p.Checks) > 0 || slices.ContainsFunc(p.Install, func(e Entry) bool { return e.Setup != "" })
}

// RunsOwnPrograms reports whether anything of the user's may call the API.
func (p Plan) RunsOwnPrograms() bool {
	return len(p.Install)+len(p.Checks) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Addons)), func(source string) bool { return source != "builtin" })
}

// WantsSuites reports whether Ginkgo suites take part.
func (p Plan) WantsSuites() bool { return !p.HasOwnThings() || p.LabelFilter != "" || len(p.Focus) > 0 }

// Route returns what the planner needs. The provider must be chosen.
func (p Plan) Route(builtinAddons bool) skew.Route {
	route := skew.Route{
		Topology: skew.Topology{
			ControlPlanes: p.ControlPlanes, Workers: p.Workers, SimulatedNodes: p.Provider == Local, NoProxy: p.Kind.NoKubeProxy,
		},
		From: p.From, To: p.To, Pins: p.Pin, Nodes: p.Nodes, Strategy: p.Strategy, NoDrain: p.NoDrain,
		Rollback: p.Rollback, Addons: builtinAddons, AllowUnsupported: p.AllowUnsupportedSkew,
	}
	for _, entry := range p.Install {
		if entry.Upgrade != nil && entry.Upgrade.When == Before {
			route.Before = append(route.Before, entry.Name)
		} else if entry.Upgrade != nil {
			route.After = append(route.After, entry.Name)
		}
	}
	return route
}

// Title describes the plan in a line.
func (p Plan) Title() string {
	title := p.Provider + " " + p.From.String()
	if len(p.To) > 0 {
		title += " -> " + p.To[len(p.To)-1].String()
	}
	var details []string
	add := func(when bool, format string, args ...any) {
		if when {
			details = append(details, fmt.Sprintf(format, args...))
		}
	}
	add(p.ControlPlanes > 1, "%d control planes", p.ControlPlanes)
	add(len(p.Pin) > 0, "pinned %v", p.Pin)
	add(p.Strategy != skew.InPlace, "by %s", p.Strategy)
	add(p.Nodes != skew.NodesEachHop, "nodes %s", p.Nodes)
	add(p.NoDrain, "no drain")
	add(p.Rollback, "and back")
	add(p.LabelFilter != "", "%s", p.LabelFilter)
	return strings.Join(append([]string{title}, details...), ", ")
}
