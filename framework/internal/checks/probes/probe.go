package probes

import (
	"context"
	"errors"
	"time"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/outage"
)

// pace is how closely the probes look.
type pace struct {
	// pause and timeout are the least that a probe uses.
	pause, timeout time.Duration
	between        bool
}

var (
	duringSteps = pace{}
	// Checks keep the machine busy between steps, and a slow answer is then no outage.
	betweenSteps = pace{pause: time.Second, timeout: requestTimeout, between: true}
)

// probe samples one thing.
type probe struct {
	name string
	// users says that the target is the user's, so its being down is a finding.
	users bool
	// start begins sampling, which ends with ctx.
	start func(ctx context.Context, pace pace) (recording, error)
}

// recording returns the records so far, one for each sampler.
type recording func(context.Context) ([]outage.Record, error)

// sampled returns a probe that calls each sample in a loop of its own.
func sampled(name string, pause, timeout time.Duration, samples ...func(context.Context) error) probe {
	return probe{name: name, start: func(ctx context.Context, pace pace) (recording, error) {
		recorders := make([]outage.Recorder, len(samples))
		for n, sample := range samples {
			go recorders[n].Sample(ctx, max(pause, pace.pause), max(timeout, pace.timeout), sample)
		}
		return func(context.Context) ([]outage.Record, error) {
			var records []outage.Record
			for n := range recorders {
				records = append(records, recorders[n].Record())
			}
			return records, nil
		}, nil
	}}
}

// awaitGood waits until no sampler is failing and, unless since is zero, each has had
// a good sample that began after it. It returns the last records that it could read.
func (r recording) awaitGood(ctx context.Context, since time.Time, limit time.Duration) (records []outage.Record, err error) {
	err = await.Within(ctx, limit, func(ctx context.Context) error {
		read, err := r(ctx)
		if err != nil {
			return err
		}
		records = read
		for _, record := range records {
			if record.Failing {
				return errors.New(record.Outages[len(record.Outages)-1].Cause)
			} else if !since.IsZero() && !record.LastGood.After(since) {
				return errors.New("no sample has finished")
			}
		}
		return nil
	})
	return records, err
}
