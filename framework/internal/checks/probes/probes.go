// Package probes samples the cluster during steps, and judges the outages
// afterwards against budgets.
package probes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/outage"
)

// The built-in probes.
const (
	apiServer  = "apiserver"
	watch      = "watch"
	controller = "controller"
	service    = "service"
	dns        = "dns"
	daemonSet  = "daemonset"
)

const (
	// patience is how long a probe gets to succeed before a step, and again after it.
	patience = 90 * time.Second
	// usersPatience is shorter before a step, since the user's Service may be down for good.
	usersPatience = 20 * time.Second
)

// probe samples one thing through one step at a time.
type probe struct {
	name string
	// users says that the target is the user's, so its being down is a finding.
	users bool
	// start begins sampling, which ends with ctx.
	start func(ctx context.Context) (recording, error)
}

// recording returns the records so far, one for each sampler.
type recording func(context.Context) ([]outage.Record, error)

// sampled returns a probe that calls each sample in a loop of its own.
func sampled(name string, pause, timeout time.Duration, samples ...func(context.Context) error) probe {
	return probe{name: name, start: func(ctx context.Context) (recording, error) {
		recorders := make([]outage.Recorder, len(samples))
		for n, sample := range samples {
			go recorders[n].Sample(ctx, pause, timeout, sample)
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

// awaitGood waits until every sampler has had a good sample that began after
// since. It returns the last records that it could read.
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
			} else if !record.LastGood.After(since) {
				return errors.New("no sample has finished")
			}
		}
		return nil
	})
	return records, err
}

// Finding is what one probe saw during one step.
type Finding struct {
	Name    string
	Samples int
	Outages []outage.Interval
	Result  report.Result
	// Err says that the probe could not sample, so nothing is known.
	Err error
}

// Through runs a step while every probe samples, from a good sample before it
// to a good sample after it. It returns the step's error.
func (s *Set) Through(ctx context.Context, step skew.Step, take func() error) ([]Finding, error) {
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	findings := make([]Finding, len(s.probes))
	recordings := make([]recording, len(s.probes))
	s.each(func(n int, p probe) { findings[n], recordings[n] = begin(sampling, p) })

	began := time.Now()
	stepErr := take()
	ended, limit := time.Now(), patience
	if stepErr != nil {
		limit = time.Second
	}
	s.each(func(n int, p probe) {
		if recordings[n] == nil {
			return
		}
		records, err := recordings[n].awaitGood(sampling, ended, limit)
		findings[n].collect(records, began)
		switch stillOut := slices.ContainsFunc(records, func(r outage.Record) bool { return r.Failing }); {
		case stepErr != nil:
			findings[n].Result.Status, findings[n].Result.Message = report.Skipped, "the step did not finish"
		case stillOut:
			findings[n].Result.Status = report.Failed
			findings[n].Result.Message = fmt.Sprintf("The %s probe has not recovered from the step: %v", p.name, err)
		case err != nil:
			findings[n].blind(err)
		default:
			findings[n].judge(s.budget(p, step))
		}
	})
	s.pause(ctx)
	return append(findings, s.skipped...), stepErr
}

func (s *Set) each(action func(n int, p probe)) {
	var group sync.WaitGroup
	for n, p := range s.probes {
		group.Go(func() { action(n, p) })
	}
	group.Wait()
}

func newFinding(name string) Finding {
	return Finding{Name: name, Result: report.Result{Suite: report.SuiteProbes, Name: "the " + name + " probe stays within its budget"}}
}

func begin(ctx context.Context, p probe) (Finding, recording) {
	finding, limit := newFinding(p.name), patience
	if p.users {
		limit = usersPatience
	}
	records, err := p.start(ctx)
	if err == nil {
		var seen []outage.Record
		if seen, err = records.awaitGood(ctx, time.Time{}, limit); err == nil {
			return finding, records
		}
		if p.users && len(seen) > 0 {
			finding.Result.Status, finding.Result.Message = report.Failed, fmt.Sprintf("The %s probe was failing before the step: %v", p.name, err)
			return finding, nil
		}
	}
	finding.blind(err)
	return finding, nil
}

func (f *Finding) blind(cause error) {
	f.Err = fmt.Errorf("the %s probe could not sample: %w", f.Name, cause)
	f.Result.Status, f.Result.Message = report.Skipped, f.Err.Error()
}

// collect keeps what happened from began on.
func (f *Finding) collect(records []outage.Record, began time.Time) {
	var all []outage.Interval
	for _, record := range records {
		f.Samples += record.Samples
		for _, interval := range record.Outages {
			if interval.Start.Before(began) {
				interval.Start = began
			}
			if interval.End.After(began) {
				all = append(all, interval)
			}
		}
	}
	f.Outages = outage.Union(all)
}

func (f *Finding) judge(budget time.Duration) {
	var total time.Duration
	var lines []string
	for _, interval := range f.Outages {
		length := interval.End.Sub(interval.Start)
		total, lines = total+length, append(lines, fmt.Sprintf("%s: %s", length.Round(time.Millisecond), interval.Cause))
	}
	f.Result.Status = report.Passed
	if total > budget || (budget == 0 && len(f.Outages) > 0) {
		f.Result.Status = report.Failed
		f.Result.Message = fmt.Sprintf("The %s probe was out for %s during the step, and its budget is %s.\n%s",
			f.Name, total.Round(time.Millisecond), budget, strings.Join(lines[:min(len(lines), 10)], "\n"))
	}
}
