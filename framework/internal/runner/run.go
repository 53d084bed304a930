package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Run starts a cluster and walks the stages. It returns an error only if there is no report.
func Run(ctx context.Context, p *input.Prepared, inspectors ...Inspector) (Outcome, error) {
	started := time.Now()
	cause := p.FindEngine(ctx)
	if cause == nil && !p.Final {
		cause = p.Resolve(ctx)
	}
	if cause == nil {
		if err := p.Truncate(); err != nil {
			return Outcome{}, err
		}
	}
	folder, err := openFolder(p.Out, false)
	if err != nil {
		return Outcome{}, err
	}
	defer folder.close()
	s := newSession(p, folder, newReport(p, started), &history.Log{})
	s.key, s.reporter.Reproduce, s.inspectors = fields.Key(rand.Text()), s.reproduce, inspectors
	s.baseline = compare.NewBaseline(s.key)
	warning := input.VersionWarning(p.Plan.Versions()...)
	if warning != "" {
		s.reporter.Warn(warning)
	}
	if err := errors.Join(s.reporter.Save(), s.savePlan()); err != nil {
		return Outcome{}, err
	}
	var kept string
	if cause == nil {
		kept, cause = s.withCluster(ctx, s.clusterConfig, func(ctx context.Context) error { return s.walk(ctx, runDriver{s}) })
	}
	if cause == nil && ctx.Err() == nil {
		s.fillGaps(ctx)
	}
	outcome, err := s.finish(ctx, cause)
	outcome.Kept = kept
	return outcome, err
}

func (s *session) reproduce(stage string) string {
	return fmt.Sprintf("skewwalk run --plan %s --until %s --keep",
		textutil.ShellQuote(filepath.Join(s.folder.shown, PlanFile)), textutil.ShellQuote(stage))
}

// runDriver takes the planned steps.
type runDriver struct{ *session }

func (d runDriver) Stages() []walk.Planned {
	var all []walk.Planned
	for n, stage := range d.Walk.Stages {
		all = append(all, walk.Planned{Stage: observe.Stage{ID: stage.Step.ID(), Step: stage.Step}, State: stage.State})
		if n > 0 {
			all[n-1].Next = &stage.Step
		}
	}
	return all
}

func (d runDriver) TakeStep(ctx context.Context, stage observe.Stage) error {
	// The supervisor keeps the step's own time, and can say why it ran out.
	ctx, cancel := await.Limit(ctx, d.Plan.StepTimeout+time.Minute)
	defer cancel()
	if stage.Step.Entry != "" {
		return d.installation.Upgrade(ctx, stage.Step)
	}
	_, err := control.TakeStep.Do(ctx, d.supervisor.Client, stage.Step)
	return err
}
