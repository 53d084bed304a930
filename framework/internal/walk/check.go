package walk

import (
	"context"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Check is anything that gives results at a stage. An error means that it could not find out.
type Check interface {
	// Baseline sets up what the check needs, before the user's entries are installed.
	Baseline(ctx context.Context, status control.Status) error
	// Stage returns the results of the stage that the cluster is at.
	Stage(ctx context.Context, status control.Status) ([]report.Result, error)
	// End is called once after the last stage, however the walk went.
	End(ctx context.Context) error
}

// Stateless gives a Check that has only stages its other methods.
type Stateless struct{}

// Baseline does nothing.
func (Stateless) Baseline(context.Context, control.Status) error { return nil }

// End does nothing.
func (Stateless) End(context.Context) error { return nil }

// StepObserver is a Check that also works during steps.
type StepObserver interface {
	// Around calls take once, and returns its error.
	Around(ctx context.Context, step skew.Step, take func() error) error
}

// EvidenceSource is a Check that can add to the judge's failures.
type EvidenceSource interface {
	Evidence(ctx context.Context, subject string) []report.Evidence
}

// SubjectSource is a Check that knows where the subjects of results come from.
type SubjectSource interface {
	Subjects() []report.Subject
}

type stepUnfinished struct{ error }

// StepUnfinished is the error of a check which finds that the step has left the
// cluster unable to work. It fails the step and ends the walk.
func StepUnfinished(cause error) error { return stepUnfinished{cause} }
