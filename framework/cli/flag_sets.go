package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
)

// checkFlags defines what is checked, which is the same for run and verify.
func checkFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{cmd: cmd}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.file, "plan", "", "read the plan from `FILE`; flags change it")
	f.text("name", "NAME", "the run's name in reports", func(p *plan.Plan) *string { return &p.Name })
	f.selectionFlags()
	f.ownThingsFlags()
	f.add("addon", "NAME=SOURCE", "take an add-on from builtin, exec:COMMAND, manifest:PATH_OR_URL or existing", f.addAddon)
	f.list("defect", "NAME", "switch a simulated bug on", func(p *plan.Plan) *plan.List[string] { return &p.Defects }).Hidden = true
	f.number("flake-attempts", "try a failing spec up to N times; a later pass shows as flaked", func(p *plan.Plan) *int { return &p.FlakeAttempts })
	f.toggle("fail-on-skip", "exit 1 if anything was skipped", func(p *plan.Plan) *bool { return &p.FailOnSkip })
	f.duration("suite-timeout", "time for one suite at one stage (default 20m)", func(p *plan.Plan) *time.Duration { return &p.SuiteTimeout })
	return f
}

func (f *planFlags) selectionFlags() {
	f.text("label-filter", "EXPR", "select specs by Ginkgo's label syntax", func(p *plan.Plan) *string { return &p.LabelFilter })
	f.list("focus", "RE", "select specs by name", func(p *plan.Plan) *plan.List[string] { return &p.Focus })
	f.list("skip", "RE", "leave specs out by name", func(p *plan.Plan) *plan.List[string] { return &p.Skip })
}

func (f *planFlags) ownThingsFlags() {
	manifests := func(at func(*plan.Entry) *plan.List[string]) func(*plan.Plan, string) error {
		return func(p *plan.Plan, path string) (err error) {
			if f.manifests == nil { // All share one entry, so that they install in a working order.
				f.manifests, p.Install = new(len(p.Install)), append(p.Install, plan.Entry{})
			}
			path, err = fromHere(p, path)
			*at(&p.Install[*f.manifests]) = append(*at(&p.Install[*f.manifests]), path)
			return err
		}
	}
	f.add("filename,f", "PATH", "install and check the manifests in a file, a folder, or - for standard input",
		manifests(func(e *plan.Entry) *plan.List[string] { return &e.Files }))
	f.add("kustomize,k", "DIR", "install and check a kustomization", manifests(func(e *plan.Entry) *plan.List[string] { return &e.Kustomize }))
	f.add("helm", "CHART", "install and check a chart, with your own helm", func(p *plan.Plan, chart string) (err error) {
		if _, statErr := os.Stat(chart); statErr == nil {
			chart, err = fromHere(p, chart)
		}
		if f.chart != nil && f.cmd.Flags().Changed("values") {
			return errors.New("--values cannot say which chart it is for: put several charts in a plan's install list")
		}
		f.chart, p.Install = new(len(p.Install)), append(p.Install, plan.Entry{Source: plan.Source{Helm: &plan.Chart{Chart: chart}}})
		return err
	})
	f.add("values", "FILE", "values for the chart", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		f.values = append(f.values, path)
		return err
	})
	f.add("setup", "COMMAND", "run a shell command once, at the baseline", func(p *plan.Plan, command string) error {
		p.Install = append(p.Install, plan.Entry{Source: plan.Source{Setup: command}})
		return nil
	})
	f.list("check", "COMMAND", "run a shell command at every stage", func(p *plan.Plan) *plan.List[string] { return &p.Checks })
	f.duration("check-timeout", "time for a --check or --setup command (default 5m)", func(p *plan.Plan) *time.Duration { return &p.CheckTimeout })
	f.duration("ready-timeout", "time for your objects to get ready (default 30s on local, else 3m)", func(p *plan.Plan) *time.Duration { return &p.ReadyTimeout })
	f.toggle("strict", "fail on deprecations", func(p *plan.Plan) *bool { return &p.Strict })
}

// walkFlags defines checkFlags and the cluster and its route.
func walkFlags(cmd *cobra.Command) *planFlags {
	f := checkFlags(cmd)
	field(f, "from", "V", "the starting version: 1.33, 1.33.4 or v1.33.4", skew.Parse, func(p *plan.Plan) *skew.Version { return &p.From })
	replaced := false
	f.add("to", "V[,V...]", "the targets; minors between them are filled in", func(p *plan.Plan, value string) error {
		targets, err := parseAll(value, skew.Parse)
		if err == nil && len(targets) == 0 { // An unset variable must not turn a walk into one stage.
			return errors.New("it names no version; for one stage, leave the flag out")
		}
		if !replaced { // The first --to replaces a plan file's targets.
			p.To, replaced = nil, true
		}
		p.To = append(p.To, targets...)
		return err
	})
	f.add("pin", "[NODE/]COMPONENT=V", "start a component at a version of its own", func(p *plan.Plan, value string) error {
		pins, err := parseAll(value, skew.ParsePin)
		p.Pin = append(p.Pin, pins...)
		return err
	})
	f.text("provider", "NAME", "auto, kind or local (default auto, or $SKEWWALK_PROVIDER)",
		func(p *plan.Plan) *string { return &p.Provider }, plan.Auto, plan.Kind, plan.Local)
	f.sourceFlags()
	f.number("control-planes", "control-plane nodes (default 1)", func(p *plan.Plan) *int { return &p.ControlPlanes })
	f.number("workers", "worker nodes (default 2)", func(p *plan.Plan) *int { return &p.Workers })
	f.text("nodes", "WHEN", "when nodes follow: each-hop, last or never (default each-hop)",
		func(p *plan.Plan) *string { return (*string)(&p.Nodes) }, "each-hop", "last", "never")
	f.text("strategy", "NAME", "in-place or kubeadm (default in-place)", func(p *plan.Plan) *string { return (*string)(&p.Strategy) }, "in-place", "kubeadm")
	f.toggle("no-drain", "swap kubelets under running pods", func(p *plan.Plan) *bool { return &p.NoDrain })
	f.toggle("rollback", "after the last target, walk back to the start", func(p *plan.Plan) *bool { return &p.Rollback })
	f.toggle("allow-unsupported-skew", "run a plan that breaks the skew policy", func(p *plan.Plan) *bool { return &p.AllowUnsupportedSkew })
	f.add("feature-gates", "NAME=BOOL,...", "feature gates for every component", func(p *plan.Plan, value string) error { return addSwitches(&p.FeatureGates, value) })
	f.add("runtime-config", "API=BOOL,...", "APIs to switch on the API servers", func(p *plan.Plan, value string) error { return addSwitches(&p.RuntimeConfig, value) })
	f.add("component-flag", "COMPONENT=FLAG", "an extra flag, such as kube-apiserver=--v=4", addComponentFlag)
	f.list("load-image", "IMAGE", "copy an image from your engine to the kind nodes", func(p *plan.Plan) *plan.List[string] { return &p.LoadImages })
	f.toggle("no-probes", "do not sample during steps", func(p *plan.Plan) *bool { return &p.Probes.Off })
	f.toggle("fail-fast", "stop after the first stage with a failure", func(p *plan.Plan) *bool { return &p.FailFast })
	f.duration("step-timeout", "time for one step (default 10m)", func(p *plan.Plan) *time.Duration { return &p.StepTimeout })
	f.duration("drain-timeout", "time for one drain (default 20s on local, else 3m)", func(p *plan.Plan) *time.Duration { return &p.DrainTimeout })
	return f
}

func (f *planFlags) binariesFlag() {
	f.text("binaries", "SOURCE[,...]", "auto, official, conda, gomod or a folder (default auto, or $SKEWWALK_BINARIES)", func(p *plan.Plan) *string { return &p.Binaries })
}

func (f *planFlags) sourceFlags() {
	f.binariesFlag()
	f.text("node-image", "IMAGE", "auto, official, build or an image's name (default auto, or $SKEWWALK_NODE_IMAGE)", func(p *plan.Plan) *string { return &p.NodeImage })
}
