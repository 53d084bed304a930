package walk

import (
	"cmp"
	"slices"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// addTimeline copies a stage's restarts and outages from the history into the report.
func (r *Reporter) addTimeline(stage report.Stage) {
	h := r.Log.All()
	for _, event := range h.Events {
		switch {
		case event.Stage != stage.ID:
		case event.Exit != nil:
			r.addRestart(event.Exit.Program, event.At, judge.DescribeExit(*event.Exit))
		case event.Samples != nil && !event.Samples.BetweenSteps:
			r.addSamples(stage, *event.Samples, h.Effects)
		}
	}
	for _, effect := range h.Effects {
		if effect.Stage == stage.ID && effect.Kind == history.Stops && effect.By == history.ByRequest {
			r.addRestart(skew.Instance{Component: skew.Component(effect.Program), Node: effect.Node}.Name(), effect.From, "restarted on purpose")
		}
	}
	slices.SortStableFunc(r.Report.Restarts, func(a, b report.Restart) int { return cmp.Compare(a.At, b.At) })
}

func (r *Reporter) addRestart(name string, at time.Time, reason string) {
	r.Report.Restarts = append(r.Report.Restarts, report.Restart{Name: name, At: r.elapsed(at), Reason: reason})
}

func (r *Reporter) addSamples(stage report.Stage, samples history.Samples, effects []history.Effect) {
	if samples.Count == 0 {
		return // An entry without outages would read as no downtime.
	}
	n := slices.IndexFunc(r.Report.Probes, func(p report.Probe) bool { return p.Name == samples.Probe })
	if n < 0 {
		n, r.Report.Probes = len(r.Report.Probes), append(r.Report.Probes, report.Probe{Name: samples.Probe})
	}
	probe := &r.Report.Probes[n]
	probe.Samples += samples.Count
	for _, interval := range samples.AllOutages(effects) {
		probe.Outages = append(probe.Outages, report.Outage{
			Stage: stage.ID, Step: stage.Step, Start: r.elapsed(interval.Start), Seconds: interval.End.Sub(interval.Start).Seconds(), Cause: interval.Cause,
		})
	}
}
