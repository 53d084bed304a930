// Package plan holds what a run is asked to do, from flags or from a file.
package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
)

// SchemaVersion is the version of plan files. A file without one has version 1.
const SchemaVersion = 1

// Auto leaves the choice of a provider or a source to skewwalk.
const Auto = "auto"

// Plan is plan.yaml. docs/reference/plans.md describes it. The tag flag:"GROUP NAME [VALUE]"
// gives a field its flag, in the commands that take that group.
type Plan struct {
	SchemaVersion int    `yaml:"schemaVersion"`
	Name          string `yaml:"name,omitempty" flag:"checks name NAME" help:"the run's name in reports"`

	Provider  string `yaml:"provider" flag:"walk provider NAME" help:"auto, kind or local (default auto, or $SKEWWALK_PROVIDER)" choices:"auto kind local"`
	Binaries  string `yaml:"binaries" flag:"binaries binaries SOURCE[,...]" help:"auto, official, conda, gomod or a folder (default auto, or $SKEWWALK_BINARIES)"`
	NodeImage string `yaml:"nodeImage" flag:"image node-image IMAGE" help:"auto, official, build or an image's name (default auto, or $SKEWWALK_NODE_IMAGE)"`

	From                 skew.Version       `yaml:"from,omitempty"`
	To                   List[skew.Version] `yaml:"to,omitempty"`
	Newest               bool               `yaml:"newest,omitempty" flag:"walk newest" help:"take the newest releases for a missing --from or --to"`
	Pin                  List[skew.Pin]     `yaml:"pin,omitempty"`
	ControlPlanes        int                `yaml:"controlPlanes" flag:"walk control-planes" help:"control-plane nodes (default 1)"`
	Workers              int                `yaml:"workers" flag:"walk workers" help:"worker nodes (default 2, or on local as many as your workloads need)"`
	Nodes                skew.NodePolicy    `yaml:"nodes" flag:"walk nodes WHEN" help:"when nodes follow: each-hop, last or never (default each-hop)" choices:"each-hop last never"`
	Strategy             skew.Strategy      `yaml:"strategy" flag:"walk strategy NAME" help:"in-place, kubeadm or emulated (default in-place)" choices:"in-place kubeadm emulated"`
	Platform             string             `yaml:"platform,omitempty" flag:"walk platform NAME" help:"upgrade nodes as eks, gke, aks, cluster-api, kubeadm or openshift does" choices:"eks gke aks cluster-api kubeadm openshift none"`
	NodeStrategy         string             `yaml:"nodeStrategy,omitempty" flag:"walk node-strategy NAME" help:"in-place or replace (default the platform's, else in-place)" choices:"in-place replace"`
	MaxSurge             *int               `yaml:"maxSurge,omitempty" flag:"walk max-surge N" help:"new workers to add before old ones go (default 1)"`
	MaxUnavailable       *int               `yaml:"maxUnavailable,omitempty" flag:"walk max-unavailable N" help:"old workers that may go before their successors come (default 0)"`
	NoDrain              bool               `yaml:"noDrain,omitempty" flag:"walk no-drain" help:"swap kubelets under running pods"`
	Rollback             bool               `yaml:"rollback,omitempty" flag:"walk rollback" help:"after the last target, walk back to the start"`
	AllowUnsupportedSkew bool               `yaml:"allowUnsupportedSkew,omitempty" flag:"walk allow-unsupported-skew" help:"run a plan that breaks the skew policy"`

	// WorkersGiven says that the user chose the number of workers.
	WorkersGiven bool         `yaml:"-"`
	NodeLabels   List[string] `yaml:"nodeLabels,omitempty" flag:"walk node-label [NODE/]KEY=VALUE" help:"label every worker, or one"`
	NodeTaints   List[string] `yaml:"nodeTaints,omitempty" flag:"walk node-taint [NODE/]KEY=VALUE:EFFECT" help:"taint every worker, or one"`

	clusters.Tuning `yaml:",inline"`
	Kind            KindOptions `yaml:"kind,omitempty"`

	LabelFilter   string            `yaml:"labelFilter,omitempty" flag:"specs label-filter EXPR" help:"select specs by Ginkgo's label syntax"`
	Focus         List[string]      `yaml:"focus,omitempty" flag:"specs focus RE" help:"select specs by name"`
	Skip          List[string]      `yaml:"skip,omitempty" flag:"specs skip RE" help:"leave specs out by name"`
	FlakeAttempts int               `yaml:"flakeAttempts,omitempty" flag:"checks flake-attempts" help:"try a failing spec or command up to N times; a later pass shows as flaked"`
	Addons        map[string]string `yaml:"addons,omitempty"`
	Defects       List[string]      `yaml:"defects,omitempty" flag:"checks defect NAME" help:""`

	// WorkDir is where commands run and where relative paths begin.
	WorkDir    string       `yaml:"workDir,omitempty"`
	LoadImages List[string] `yaml:"loadImages,omitempty" flag:"walk load-image IMAGE" help:"copy an image from your engine to the kind nodes"`
	Namespace  string       `yaml:"namespace,omitempty" flag:"checks namespace,n NAME" help:"the namespace of your manifests and charts"`
	// Snapshot is restored before the entries. NoFold keeps all of its nodes and replicas.
	Snapshot      string         `yaml:"snapshot,omitempty"`
	NoFold        bool           `yaml:"noFold,omitempty" flag:"walk no-fold" help:"keep every node and replica of a snapshot"`
	Apply         string         `yaml:"apply,omitempty" flag:"checks apply MODE" help:"apply -f, -k and --helm on the client or on the server (default client)" choices:"client server"`
	Sources       List[string]   `yaml:"sources,omitempty"`
	Offline       bool           `yaml:"offline,omitempty" flag:"checks offline" help:"fetch nothing: use the cache and --source"`
	Install       []Entry        `yaml:"install,omitempty"`
	Checks        List[string]   `yaml:"checks,omitempty" flag:"checks check COMMAND" help:"run a shell command at every stage"`
	Refuse        List[string]   `yaml:"refuse,omitempty"`
	Templates     Templates      `yaml:"templates,omitempty"`
	ChartUpgrades []ChartUpgrade `yaml:"chartUpgrades,omitempty"`
	Waivers       []Waiver       `yaml:"waivers,omitempty"`
	Probes        Probes         `yaml:"probes,omitempty"`
	Verify        VerifyOptions  `yaml:"verify,omitempty"`

	Dwell time.Duration `yaml:"dwell,omitempty" flag:"checks dwell" help:"stay at least D in each stage before judging it"`

	Strict         bool `yaml:"strict,omitempty" flag:"checks strict" help:"fail on changes, deprecations, and specs that flaked"`
	Exhaustive     bool `yaml:"exhaustive,omitempty" flag:"walk exhaustive" help:"ask every question at every stage, and carry no result over"`
	FailFast       bool `yaml:"failFast,omitempty" flag:"walk fail-fast" help:"stop after the first stage with a failure"`
	Explain        bool `yaml:"explain,omitempty" flag:"run explain" help:"if something fails, find out why by more walks"`
	AllowUnchecked bool `yaml:"allowUnchecked,omitempty" flag:"checks allow-unchecked" help:"do not exit 3 over what could not be checked"`
	FailOnSkip     bool `yaml:"failOnSkip,omitempty" flag:"checks fail-on-skip" help:"exit 1 if anything was skipped"`

	CheckTimeout time.Duration `yaml:"checkTimeout" flag:"checks check-timeout" help:"time for a --check or --setup command (default 5m)"`
	StepTimeout  time.Duration `yaml:"stepTimeout" flag:"walk step-timeout" help:"time for one step (default 10m)"`
	SuiteTimeout time.Duration `yaml:"suiteTimeout" flag:"checks suite-timeout" help:"time for one suite at one stage (default 20m)"`
	// ReadyTimeout and DrainTimeout default by provider.
	ReadyTimeout time.Duration `yaml:"readyTimeout,omitempty" flag:"checks ready-timeout" help:"time for your objects to get ready (default 30s on local, else 3m)"`
	DrainTimeout time.Duration `yaml:"drainTimeout,omitempty" flag:"walk drain-timeout" help:"time for one drain (default 20s on local, else 3m)"`
}

// Templates are OpenShift's, for the broker suite.
type Templates struct {
	Files      List[string] `yaml:"files,omitempty"`
	Parameters List[string] `yaml:"parameters,omitempty" flag:"checks template-param NAME=VALUE" help:"a parameter of your Templates"`
}

// KindOptions apply only to the kind provider.
type KindOptions struct {
	Patches     List[string] `yaml:"patches,omitempty"`
	NoCNI       bool         `yaml:"noCNI,omitempty"`
	NoKubeProxy bool         `yaml:"noKubeProxy,omitempty"`
}

// VerifyOptions apply only to the command verify.
type VerifyOptions struct {
	WatchNamespaces List[string] `yaml:"watchNamespaces,omitempty" flag:"verify watch-namespace NAME" help:"check what a namespace already holds, read-only"`
	AgentImage      string       `yaml:"agentImage,omitempty" flag:"verify agent-image IMAGE" help:"the agent's image, for suites; the cluster must be able to pull it"`
	StartPods       bool         `yaml:"startPods,omitempty" flag:"verify start-pods" help:"start a copy of each of your workloads, which runs its containers a second time"`
	Disruptive      bool         `yaml:"disruptive,omitempty" flag:"verify disruptive" help:"also run the specs that change shared objects"`
}

// Default returns a plan with every default set.
func Default() Plan {
	return Plan{
		SchemaVersion: SchemaVersion, Provider: Auto, Binaries: Auto, NodeImage: Auto,
		ControlPlanes: 1, Workers: 2, Nodes: skew.NodesEachHop, Strategy: skew.InPlace,
		CheckTimeout: 5 * time.Minute, StepTimeout: 10 * time.Minute, SuiteTimeout: 20 * time.Minute,
	}
}

// ServerSide is the value of Apply that is not the default.
const ServerSide = "server"

// Fetching returns where the inputs are fetched from.
func (p Plan) Fetching(cacheDir string) (*download.Sources, error) {
	sources := &download.Sources{Offline: p.Offline, CacheDir: cacheDir}
	if real, err := filepath.EvalSymlinks(cacheDir); err == nil {
		sources.CacheDir = real
	}
	for _, text := range p.Sources {
		mirror, err := download.ParseMirror(text, p.WorkDir)
		if err != nil {
			return nil, err
		}
		sources.Mirrors = append(sources.Mirrors, mirror)
	}
	return sources, nil
}

// HasOwnThings reports whether the user brought anything to check.
func (p Plan) HasOwnThings() bool {
	return len(p.Checks)+len(p.Refuse)+len(p.Templates.Files)+len(p.Verify.WatchNamespaces) > 0 || p.Snapshot != "" ||
		slices.ContainsFunc(p.Install, func(e Entry) bool { return e.HasObjects() })
}

// RunsCommands reports whether the plan has a check or a set-up command.
func (p Plan) RunsCommands() bool {
	return len(p.Checks) > 0 || slices.ContainsFunc(p.Install, func(e Entry) bool { return e.Setup != "" })
}

// RunsOwnPrograms reports whether anything of the user's may call the API.
func (p Plan) RunsOwnPrograms() bool {
	return len(p.Install)+len(p.Checks) > 0 || p.Snapshot != "" ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Addons)), func(source string) bool { return source != "builtin" })
}

// ServesWebhooks reports whether any exec entry does.
func (p Plan) ServesWebhooks() bool {
	return slices.ContainsFunc(p.Install, func(e Entry) bool { return len(e.Serves) > 0 })
}

// FiltersSuites reports whether a filter asks for specs.
func (p Plan) FiltersSuites() bool { return p.LabelFilter != "" || len(p.Focus) > 0 }

// WantsSuites reports whether Ginkgo suites take part.
func (p Plan) WantsSuites() bool { return !p.HasOwnThings() || p.FiltersSuites() }

// Capabilities returns what the provider can do. It must be chosen.
func (p Plan) Capabilities() clusters.Provider {
	provider, _ := clusters.ProviderNamed(p.Provider)
	return provider
}

// StartsCluster reports whether the cluster is skewwalk's own.
func (p Plan) StartsCluster() bool { return p.Provider == Auto || p.Capabilities().Managed }

// Route returns what the planner needs. The provider must be chosen.
func (p Plan) Route(builtinAddons bool) skew.Route {
	route := skew.Route{
		Topology: skew.Topology{
			ControlPlanes: p.ControlPlanes, Workers: p.Workers, SimulatedNodes: !p.Capabilities().RealNodes, NoProxy: p.Kind.NoKubeProxy,
			ControlPlaneNodes: p.Imitated().Roles,
		},
		From: p.From, To: p.To, Pins: p.Pin, Nodes: p.Nodes, Strategy: p.Strategy, NoDrain: p.NoDrain,
		Replace: p.Imitated().Replace, Rollback: p.Rollback, Addons: builtinAddons, AllowUnsupported: p.AllowUnsupportedSkew,
	}
	for _, entry := range p.Install {
		if entry.Upgrade != nil && entry.Upgrade.When == Before {
			route.Before = append(route.Before, entry.Name)
		} else if entry.Upgrade != nil {
			route.After = append(route.After, entry.Name)
		}
	}
	for _, upgrade := range p.ChartUpgrades {
		switch upgrade.When {
		case Before:
			route.Before = append(route.Before, upgrade.Entry)
		case After:
			route.After = append(route.After, upgrade.Entry)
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
	add(p.Strategy == skew.Kubeadm, "by kubeadm")
	add(p.Strategy == skew.Emulated, "emulating first")
	add(p.Nodes != skew.NodesEachHop, "nodes %s", p.Nodes)
	add(p.Imitated().Name != "", "as %s", p.Platform)
	add(p.NodeStrategy == replace, "replacing nodes")
	add(p.NoDrain, "no drain")
	add(p.Rollback, "and back")
	add(p.LabelFilter != "", "%s", p.LabelFilter)
	return strings.Join(append([]string{title}, details...), ", ")
}
