// Package walk is the loop of every run: step, check, record, judge. It knows
// the cluster only as a Driver, and what is checked only as a list of Checks.
package walk

import (
	"context"
	"errors"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Driver brings a cluster to each stage. One takes the steps itself, and one
// finds what someone else has done.
type Driver interface {
	// Stages lists the stages to walk now.
	Stages() []Planned
	// SetUp reaches the baseline, and TakeStep any later stage.
	SetUp(ctx context.Context, stage observe.Stage) error
	TakeStep(ctx context.Context, stage observe.Stage) error
	// Enter returns what runs at the stage.
	Enter(ctx context.Context, stage observe.Stage) (Running, error)
	// View lets the user's objects come to rest, and reads them.
	View(ctx context.Context) (*observe.View, error)
	// Sync adds to the history what the cluster's API shows.
	Sync(ctx context.Context) error
	// Collect adds to the history what the supervisor has seen. It returns a Death, if there was one.
	Collect(ctx context.Context) error
	// Subjects says where the subjects of results come from.
	Subjects() []report.Subject
	// LearnSecrets finds the Secrets that programs have made, before anything that may quote them is shown.
	LearnSecrets(ctx context.Context)
	// CheckMachine says why this machine may be the cause of a failure, if it may.
	CheckMachine() error
}

// Running is what was read from the cluster's instances.
type Running struct {
	State skew.State
	// Versions and Addons are as a report has them.
	Versions    map[string][]string
	Addons      map[string]string
	NotUpgraded []string
	// DeprecationsUnseen says why the use of a deprecated API could go unnoticed, if it could.
	DeprecationsUnseen string
}

// Options are what the plan says of judging.
type Options struct {
	Dwell                                    time.Duration
	Strict, FailFast, FailOnSkip, Exhaustive bool
	Waivers                                  []Waiver
}

// Planned is a stage to come.
type Planned struct {
	observe.Stage
	// State is nil where the versions are someone else's choice.
	State skew.State
}

// Death says that a component, a node or an add-on has stopped for good. It is
// also the cause with which to cancel the walk.
type Death struct {
	Text string
	// Cause is zero unless a program of the user's has died.
	Cause refusal.Cause
}

func (d Death) Error() string { return d.Text }

// Walk is one pass through a driver's stages.
type Walk struct {
	Driver   Driver
	Checks   []observe.Check
	Baseline *compare.Baseline
	Reporter *Reporter
	Progress *progress.Printer
}

// Run walks the stages. An error means that the report's results are not the whole truth.
func (w *Walk) Run(ctx context.Context) error {
	errs := []error{w.stages(ctx)}
	for _, check := range w.Checks {
		if observer, observes := check.(StepObserver); observes {
			errs = append(errs, observer.End())
		}
	}
	return errors.Join(errs...)
}

func (w *Walk) stages(ctx context.Context) error {
	all := w.Driver.Stages()
	for n, planned := range all {
		if planned.State != nil {
			w.Progress.Sayf("stage %d of %d: %s", n+1, len(all), planned.Step)
		}
		s := &stage{Walk: w, Planned: planned}
		if err := s.run(ctx); err != nil {
			return err
		}
		if s.ending != nil || w.Reporter.FailFast && w.Reporter.Report.FirstFailure != nil {
			break
		}
	}
	return nil
}
