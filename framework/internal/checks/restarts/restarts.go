// Package restarts starts each exec entry anew on a new API server, since many
// programs look for an API only when they start.
package restarts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
)

// leastUptime is how long a program must stay up, unless --dwell is longer.
const leastUptime = 3 * time.Second

type check struct {
	walk.Stateless
	*install.Installation
}

// New returns the check.
func New(installation *install.Installation) walk.Check { return check{Installation: installation} }

func (c check) Stage(ctx context.Context, status control.Status) ([]report.Result, error) {
	if !slices.ContainsFunc(status.Step.Changes, func(c skew.Change) bool { return c.Component == skew.APIServer }) {
		return nil, nil
	}
	programs := slices.DeleteFunc(slices.Clone(c.Entries), func(e input.Entry) bool { return e.Exec == "" })
	results := make([]report.Result, len(programs))
	var group errgroup.Group
	for n, e := range programs {
		group.Go(func() error {
			started := time.Now()
			failure, err := control.StartAgain.Do(ctx, c.Supervisor, control.Trial{Name: e.Name, Uptime: max(leastUptime, c.Plan.Dwell)})
			results[n] = report.Result{Suite: report.SuiteWorkloads, Name: e.Name + " can start again", Status: report.Passed, Seconds: time.Since(started).Seconds()}
			if failure != "" {
				results[n].Status = report.Failed
				results[n].Message = fmt.Sprintf("%s was running, but cannot start again on kube-apiserver %s: %s", e.Name, c.Server.Version, failure)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
