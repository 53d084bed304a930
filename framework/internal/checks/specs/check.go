// Package specs runs Ginkgo suites at every stage, each in processes of its own.
package specs

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// Check is the check.
type Check struct {
	Plan plan.Plan
	// Kubeconfig returns the cluster's.
	Kubeconfig func() string
	Specs      []catalog.Spec
	Templates  []addon.Template
	// Socket is the supervisor's. TempDir takes Ginkgo's reports.
	Socket, TempDir string
	LogDir          func(stageID string) string
	Progress        *progress.Printer
}

// Observe runs every spec whose pass is not carried over.
func (c Check) Observe(ctx context.Context, view *observe.View) ([]observe.Observation, error) {
	if len(c.Specs) == 0 {
		return nil, nil
	}
	due, carried := c.due(view)
	var finished atomic.Int32
	runner := Runner{
		Specs: due, TempDir: c.TempDir, Timeout: c.Plan.SuiteTimeout, FlakeAttempts: c.Plan.FlakeAttempts, Shards: c.shards(view.RealNodes),
		Env: []string{control.EnvSocket + "=" + c.Socket, "KUBECONFIG=" + c.Kubeconfig()},
		Finished: func(line string) {
			text := fmt.Sprintf("  [%d/%d] %s", finished.Add(1), len(due), line)
			if strings.HasPrefix(line, "passed") || strings.HasPrefix(line, "skipped") {
				c.Progress.Live(text)
			} else {
				c.Progress.Say(text)
			}
		},
	}
	if len(c.Templates) > 0 {
		file := filepath.Join(c.TempDir, "templates.json")
		if err := textfile.SaveState(file, c.Templates); err != nil {
			return nil, err
		}
		runner.Env = append(runner.Env, addon.EnvTemplates+"="+file)
	}
	if !view.Managed {
		runner.CleanUp = 30 * time.Second
	}
	logs := c.LogDir(view.ID)
	results, err := runner.Run(ctx, logs)
	if err == nil && view.Next != nil {
		err = runner.BeforeStep(ctx, logs, results)
	}
	results = append(results, carried...)
	sortAs(c.Specs, results)
	return results, err
}

// due leaves out only specs that say what they depend on. A survival spec looks for disturbances, and so always runs.
func (c Check) due(view *observe.View) (due []catalog.Spec, carried []observe.Observation) {
	for _, spec := range c.Specs {
		var dependsOn []skew.Component
		for _, label := range spec.Labels {
			if component, found := strings.CutPrefix(label, control.LabelDependsPrefix); found {
				dependsOn = append(dependsOn, skew.Component(component))
			}
		}
		o, carries := view.Carry(observe.Question{Suite: spec.Suite, Name: spec.Name}, dependsOn...)
		if o.Labels = spec.Labels; carries && len(dependsOn) > 0 && !slices.Contains(spec.Labels, control.LabelSurvival) {
			carried = append(carried, o)
		} else {
			due = append(due, spec)
		}
	}
	return due, carried
}

func sortAs(specs []catalog.Spec, results []observe.Observation) {
	position := func(result observe.Observation) int {
		return slices.IndexFunc(specs, func(s catalog.Spec) bool { return s.Suite == result.Suite && s.Name == result.Name })
	}
	slices.SortFunc(results, func(a, b observe.Observation) int { return position(a) - position(b) })
}

// shards is how many processes share a suite. Real pods make a spec wait, so
// more of them overlap; with simulated ones, a few suites already fill the machine.
func (c Check) shards(realNodes bool) int {
	switch {
	case realNodes:
		return 3
	case c.Specs[0].Suite != c.Specs[len(c.Specs)-1].Suite:
		return 2
	}
	return 5
}
