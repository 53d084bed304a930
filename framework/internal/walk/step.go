package walk

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/probes"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
)

// setUpProbes does not stop the walk if they cannot be had: that makes its verdict an error.
func (w *walker) setUpProbes(ctx context.Context) error {
	if w.Plan.Probes.Off || len(w.Stages) < 2 {
		return nil
	}
	status, err := control.GetStatus.Do(ctx, w.supervisor.Client, control.None{})
	if err == nil {
		w.probes, w.blind = probes.SetUp(ctx, w.Plan, status)
	}
	return err
}

// takeStep takes a step while the probes sample.
func (w *walker) takeStep(ctx context.Context, stage *report.Stage, step skew.Step) error {
	take := func() error {
		// The supervisor keeps the step's own time, and can say why it ran out.
		ctx, cancel := await.Limit(ctx, w.Plan.StepTimeout+time.Minute)
		defer cancel()
		if step.Entry != "" {
			return w.session.Upgrade(ctx, step)
		}
		_, err := control.TakeStep.Do(ctx, w.supervisor.Client, step)
		return err
	}
	if w.probes == nil {
		return take()
	}
	findings, err := w.probes.Through(ctx, step, take)
	for _, finding := range findings {
		if ctx.Err() == nil {
			w.record(stage, finding)
		}
	}
	return err
}

func (w *walker) record(stage *report.Stage, finding probes.Finding) {
	stage.Results, w.blind = append(stage.Results, finding.Result), errors.Join(w.blind, finding.Err)
	if finding.Samples == 0 {
		return // An entry without outages would read as no downtime.
	}
	n := slices.IndexFunc(w.report.Probes, func(p report.Probe) bool { return p.Name == finding.Name })
	if n < 0 {
		n, w.report.Probes = len(w.report.Probes), append(w.report.Probes, report.Probe{Name: finding.Name})
	}
	probe := &w.report.Probes[n]
	probe.Samples += finding.Samples
	for _, interval := range finding.Outages {
		probe.Outages = append(probe.Outages, report.Outage{
			Stage: stage.ID, Step: stage.Step, Start: w.elapsed(interval.Start), Seconds: interval.End.Sub(interval.Start).Seconds(), Cause: interval.Cause,
		})
	}
}
