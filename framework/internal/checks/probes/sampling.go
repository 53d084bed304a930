package probes

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/internal/outage"
)

const (
	// recoveryLimit is how long a probe gets to succeed before a step, and again after it.
	recoveryLimit = 90 * time.Second
	// usersLimit is shorter, outside of steps, since the user's Service may be down for good.
	usersLimit = 20 * time.Second
)

// sampling is all probes at work through one step, or from its end to the next.
type sampling struct {
	pace
	probes []probe
	// samples and recordings go with probes. A probe that is not sampling has no recording.
	samples    []history.Samples
	recordings []recording
	began      time.Time
	stop       func()
}

func (s *Check) start(ctx context.Context, step skew.Step, pace pace) *sampling {
	ctx, stop := context.WithCancel(ctx)
	g := &sampling{
		pace: pace, probes: s.probes, samples: make([]history.Samples, len(s.probes)), recordings: make([]recording, len(s.probes)),
		began: time.Now(), stop: stop,
	}
	if s.probers != nil {
		s.probers.sampling = false
	}
	g.each(func(n int, p probe) {
		g.samples[n] = s.expectations(p, step, pace)
		own := pace
		if p.name == plan.ProbeController && (step.Drain || pace.between) {
			own.timeout = queuedReactionLimit
		}
		var err error
		if g.recordings[n], err = p.start(ctx, own); err != nil {
			g.samples[n].Error = err.Error()
		}
	})
	return g
}

func (g *sampling) each(action func(n int, p probe)) {
	var group sync.WaitGroup
	for n, p := range g.probes {
		group.Go(func() { action(n, p) })
	}
	group.Wait()
}

// awaitFirstSamples makes sure that the step is not blamed for what was out before it.
func (g *sampling) awaitFirstSamples(ctx context.Context) {
	g.each(func(n int, p probe) {
		if g.recordings[n] == nil {
			return
		}
		limit := recoveryLimit
		if p.users {
			limit = usersLimit
		}
		seen, err := g.recordings[n].awaitGood(ctx, time.Unix(0, 0), limit)
		switch {
		case err == nil:
		case p.users && len(seen) > 0:
			g.samples[n].FailingBefore, g.recordings[n] = err.Error(), nil
		default:
			g.samples[n].Error, g.recordings[n] = err.Error(), nil
		}
	})
	g.began = time.Now()
}

// leaveOut drops the probes that the step left failing, whose results say so already.
func (g *sampling) leaveOut(during []history.Samples) {
	for n, samples := range during {
		if samples.FailingBefore+samples.FailingAfter+samples.Error != "" {
			g.recordings[n], g.samples[n].Error = nil, ""
		}
	}
}

// end waits for the probes to recover, and stops them.
func (g *sampling) end(ctx context.Context, stepErr error) {
	defer g.stop()
	since := time.Now()
	if g.between { // The next step waits for a fresh sample.
		since = time.Time{}
	}
	g.each(func(n int, p probe) {
		if g.recordings[n] == nil {
			return
		}
		limit := recoveryLimit
		if stepErr != nil {
			limit = time.Second
		} else if g.between && p.users {
			limit = usersLimit
		}
		records, err := g.recordings[n].awaitGood(ctx, since, limit)
		samples := &g.samples[n]
		samples.Count, samples.Outages = g.outagesIn(records)
		if len(samples.Needs) > 0 && !g.between {
			for _, record := range records {
				samples.Waits = append(samples.Waits, record.Waits...)
			}
			samples.Waits = outage.Union(samples.Waits)
		}
		switch {
		case stepErr != nil:
			samples.Skipped = "the step did not finish"
		case slices.ContainsFunc(records, func(r outage.Record) bool { return r.Failing }):
			samples.FailingAfter = err.Error()
		case err != nil:
			samples.Error = err.Error()
		}
	})
}

// outagesIn keeps what happened since the sampling began.
func (g *sampling) outagesIn(records []outage.Record) (samples int, _ []outage.Interval) {
	var all []outage.Interval
	for _, record := range records {
		samples += record.Samples
		for _, interval := range record.Outages {
			if interval.Start.Before(g.began) {
				interval.Start = g.began
			}
			if interval.End.After(g.began) {
				all = append(all, interval)
			}
		}
	}
	return samples, outage.Union(all)
}
