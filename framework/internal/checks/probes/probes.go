// Package probes samples the cluster, closely during steps and once a second
// between them, and records the outages for the judge.
package probes

import (
	"context"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// Config is what the check works with.
type Config struct {
	Plan   plan.Plan
	Addons []addon.Definition
	Log    *history.Log
}

// set is the probes of one cluster.
type set struct {
	Config
	client *kube.Clients
	probes []probe
	// skipped are the user's probes that this cluster cannot run.
	skipped []history.Samples
	// probers is nil where nodes are simulated.
	probers *probers
	// notSetUp does not stop the walk, but makes its verdict an error.
	notSetUp error
	// between is the sampling that has gone on since the last step.
	between *sampling
}

// New returns the check.
func New(config Config) walk.Check { return &set{Config: config} }

func (s *set) Baseline(ctx context.Context, status control.Status) error {
	if s.Plan.Probes.Off || !status.Managed || status.Next == nil {
		return nil
	}
	if s.notSetUp = s.setUp(ctx, status); s.notSetUp != nil {
		s.probes, s.skipped = nil, nil
	}
	return nil
}

// Around samples from a good sample before the step to a good sample after it.
func (s *set) Around(ctx context.Context, step skew.Step, take func() error) error {
	during := s.start(ctx, step, duringSteps)
	during.awaitFirstSamples(ctx)
	stepErr := take()
	during.end(ctx, stepErr)
	if ctx.Err() != nil {
		return stepErr
	}
	s.record(append(during.samples, s.skipped...))
	if stepErr == nil {
		s.between = s.start(ctx, step, betweenSteps)
		s.between.leaveOut(during.samples)
	}
	return stepErr
}

// Stage gives no result of its own: the judge does, from the history.
func (s *set) Stage(ctx context.Context, _ control.Status) ([]report.Result, error) {
	if s.between != nil {
		s.between.end(ctx, nil)
		s.record(s.between.samples)
		s.between = nil
	}
	return nil, nil
}

func (s *set) End(context.Context) error {
	if s.between != nil {
		s.between.stop()
	}
	return s.notSetUp
}

func (s *set) record(all []history.Samples) {
	for _, samples := range all {
		s.Log.Record(history.Event{Samples: &samples})
	}
}
