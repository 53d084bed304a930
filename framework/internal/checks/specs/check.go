// Package specs runs Ginkgo suites at every stage, each in processes of its own.
package specs

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
)

// Config is what the check works with.
type Config struct {
	Plan  plan.Plan
	Specs []catalog.Spec
	// Socket is the supervisor's. TempDir takes Ginkgo's reports.
	Socket, TempDir string
	LogDir          func(stageID string) string
	Progress        *progress.Printer
}

type check struct {
	walk.Stateless
	Config
}

// New returns the check.
func New(config Config) walk.Check { return check{Config: config} }

func (c check) Stage(ctx context.Context, status control.Status) ([]report.Result, error) {
	if len(c.Specs) == 0 {
		return nil, nil
	}
	var finished atomic.Int32
	runner := Runner{
		Specs: c.Specs, TempDir: c.TempDir, Timeout: c.Plan.SuiteTimeout, FlakeAttempts: c.Plan.FlakeAttempts, Shards: c.shards(status),
		Env: []string{control.EnvSocket + "=" + c.Socket, "KUBECONFIG=" + status.Kubeconfig},
		Finished: func(line string) {
			text := fmt.Sprintf("  [%d/%d] %s", finished.Add(1), len(c.Specs), line)
			if strings.HasPrefix(line, "passed") || strings.HasPrefix(line, "skipped") {
				c.Progress.Live(text)
			} else {
				c.Progress.Say(text)
			}
		},
	}
	if !status.Managed {
		runner.CleanUp = 30 * time.Second
	}
	logs := c.LogDir(status.StageID)
	results, err := runner.Run(ctx, logs)
	if err == nil && status.Next != nil {
		err = runner.BeforeStep(ctx, logs, results)
	}
	for n, result := range results {
		if result.Status == report.Flaked && c.Plan.Strict {
			results[n].Status, results[n].Message = report.Failed, "--strict is set, and it "+result.Message
		}
	}
	return results, err
}

// shards is how many processes share a suite. Real pods make a spec wait, so
// more of them overlap; with simulated ones, a few suites already fill the machine.
func (c check) shards(status control.Status) int {
	switch {
	case status.RealNodes:
		return 3
	case c.Specs[0].Suite != c.Specs[len(c.Specs)-1].Suite:
		return 2
	}
	return 5
}
