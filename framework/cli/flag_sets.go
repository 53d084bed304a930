package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
)

// checkFlags defines what is checked, which is the same for run and verify.
func checkFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{cmd: cmd}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.file, "plan", "", "read the plan from `FILE`; flags change it")
	f.ownThingsFlags()
	f.add("addon", "NAME=SOURCE", "take an add-on from builtin, exec:COMMAND, manifest:PATH_OR_URL or existing", f.addAddon)
	f.tagged(groupSpecs, groupChecks)
	return f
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
	f.add("filename,f", "PATH", "install and check the manifests in a file, a folder, a URL, or - for standard input",
		manifests(func(e *plan.Entry) *plan.List[string] { return &e.Files }))
	f.add("kustomize,k", "DIR", "install and check a kustomization", manifests(func(e *plan.Entry) *plan.List[string] { return &e.Kustomize }))
	f.add("helm", "CHART", "install and check a chart: a folder, an archive, a URL, oci://... or REPO/NAME", func(p *plan.Plan, chart string) (err error) {
		if _, statErr := os.Stat(chart); statErr == nil {
			chart, err = fromHere(p, chart)
		}
		if f.chart != nil && (f.cmd.Flags().Changed("values") || f.cmd.Flags().Changed("set")) {
			return errors.New("--values and --set cannot say which chart they are for: put several charts in a plan's install list")
		}
		f.chart, p.Install = new(len(p.Install)), append(p.Install, plan.Entry{Source: plan.Source{Helm: &plan.Chart{Chart: chart}}})
		return err
	})
	f.add("values", "FILE", "values for the chart; a later file wins", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		f.values = append(f.values, path)
		return err
	})
	f.add("set", "KEY=VALUE", "a value for the chart, over its files", func(_ *plan.Plan, assignments string) error {
		f.sets = append(f.sets, assignments)
		return nil
	})
	f.add("gitops", "PATH", "install and check what Flux or Argo CD would apply from a folder", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		p.Install = append(p.Install, plan.Entry{Source: plan.Source{GitOps: path}})
		return err
	})
	f.add("bundle", "DIR", "install and check an operator bundle", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		p.Install = append(p.Install, plan.Entry{Source: plan.Source{Bundle: path}})
		return err
	})
	f.add("template", "FILE", "provision and bind an OpenShift Template through the broker", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		p.Templates.Files = append(p.Templates.Files, path)
		return err
	})
	f.addSource()
	f.add("refuse", "PATH", "manifests whose dry-run create the cluster must refuse at every stage", func(p *plan.Plan, path string) (err error) {
		path, err = fromHere(p, path)
		p.Refuse = append(p.Refuse, path)
		return err
	})
	f.add("setup", "COMMAND", "run a shell command once, at the baseline", func(p *plan.Plan, command string) error {
		p.Install = append(p.Install, plan.Entry{Source: plan.Source{Setup: command}})
		return nil
	})
}

// walkFlags defines checkFlags and the cluster and its route.
func walkFlags(cmd *cobra.Command) *planFlags {
	f := checkFlags(cmd)
	f.add("from", "V", "the starting version: 1.33, 1.33.4 or v1.33.4", func(p *plan.Plan, value string) (err error) {
		p.From, err = skew.Parse(value)
		return err
	})
	f.add("snapshot", "DIR", "walk a copy of the cluster that the command snapshot wrote there", func(p *plan.Plan, path string) (err error) {
		p.Snapshot, err = fromHere(p, path)
		return err
	})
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
	f.tagged(groupWalk, groupBinaries, groupImage)
	f.add("feature-gates", "NAME=BOOL,...", "feature gates for every component", func(p *plan.Plan, value string) error { return addSwitches(&p.FeatureGates, value) })
	f.add("runtime-config", "API=BOOL,...", "APIs to switch on the API servers", func(p *plan.Plan, value string) error { return addSwitches(&p.RuntimeConfig, value) })
	f.add("component-flag", "COMPONENT[@V]=FLAG", "an extra flag, such as kube-apiserver=--v=4; with @V, only at that release", addComponentFlag)
	return f
}

func (f *planFlags) addSource() {
	f.add("source", "URL=PATH_OR_URL", "read a Git, Helm or OCI source from a folder or a mirror", func(p *plan.Plan, text string) (err error) {
		if url, place, _ := strings.Cut(text, "="); place != "" && !download.IsRemote(place) {
			place, err = fromHere(p, place)
			text = url + "=" + place
		}
		p.Sources = append(p.Sources, text)
		return err
	})
}
