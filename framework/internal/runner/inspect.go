package runner

import (
	"context"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/commands"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
)

// Inspector looks at each stage after its checks. It adds nothing to the report.
type Inspector func(context.Context, Inspection)

// Inspection is the cluster at a stage.
type Inspection struct {
	control.Position
	session *session
	status  control.Status
}

// Metrics returns a running instance's metrics page.
func (i Inspection) Metrics(ctx context.Context, instance skew.Instance) (string, error) {
	return control.GetMetrics.Do(ctx, i.session.supervisor.Client, instance)
}

// CheckAgain runs the user's commands once more or, for any other suite, the specs.
func (i Inspection) CheckAgain(ctx context.Context, suite string) ([]report.Result, error) {
	if suite == report.SuiteChecks {
		return commands.New(i.session.installation).Stage(ctx, i.status)
	}
	return i.session.specs().Stage(ctx, i.status)
}

type inspecting struct {
	walk.Stateless
	session *session
}

func (i inspecting) Stage(ctx context.Context, status control.Status) ([]report.Result, error) {
	for _, inspect := range i.session.inspectors {
		inspect(ctx, Inspection{status.Position, i.session, status})
	}
	return nil, nil
}
