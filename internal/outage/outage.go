// Package outage turns samples into the intervals in which they failed. Judging
// them is left to whoever knows what was going on at the time.
package outage

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Interval runs from a sample's failure, or from its start if it timed out, to
// the start of the next good sample.
type Interval struct {
	Start, End time.Time
	Cause      string
}

// Record is what one sampler has seen.
type Record struct {
	Samples int
	Outages []Interval
	// Waits are the good samples that were slow. A sampler on another machine does not send them.
	Waits []Interval `json:"-"`
	// Failing says that the last outage has not ended.
	Failing bool
	// LastGood is when the last good sample began.
	LastGood time.Time
}

// slow is far above an answer's usual time, and far below the time that a server takes to start.
const slow = 250 * time.Millisecond

// Recorder collects samples. It is safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	record Record
}

// Add records one sample.
func (r *Recorder) Add(began, ended time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := &r.record
	record.Samples++
	if err != nil && !record.Failing {
		start := ended // Until it failed, a slow request was only slow.
		if errors.Is(err, context.DeadlineExceeded) {
			start = began
		}
		record.Outages = append(record.Outages, Interval{Start: start, Cause: err.Error()})
	}
	switch {
	case err != nil:
		record.Outages[len(record.Outages)-1].End = ended
	case record.Failing && began.After(record.Outages[len(record.Outages)-1].End): // A good sample that is slow is no outage either.
		record.Outages[len(record.Outages)-1].End = began
	}
	if err == nil {
		record.LastGood = began
	}
	if err == nil && ended.Sub(began) > slow {
		record.Waits = append(record.Waits, Interval{Start: began, End: ended})
	}
	record.Failing = err != nil
}

// Record returns what has been seen so far.
func (r *Recorder) Record() Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.record
	record.Outages, record.Waits = slices.Clone(record.Outages), slices.Clip(record.Waits)
	return record
}

// Sample calls sample, with a pause between calls, until ctx ends. A call that
// takes longer than timeout has failed.
func (r *Recorder) Sample(ctx context.Context, pause, timeout time.Duration, sample func(context.Context) error) {
	for {
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := sample(limited)
		cancel()
		if ctx.Err() != nil {
			return
		}
		r.Add(began, time.Now(), err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Union merges overlapping intervals, keeping the first cause of each.
func Union(intervals []Interval) []Interval {
	var merged []Interval
	for _, next := range slices.SortedFunc(slices.Values(intervals), func(a, b Interval) int { return a.Start.Compare(b.Start) }) {
		if last := len(merged) - 1; last < 0 || next.Start.After(merged[last].End) {
			merged = append(merged, next)
		} else if next.End.After(merged[last].End) {
			merged[last].End = next.End
		}
	}
	return merged
}

// Remote is the records of a sampler on another machine, by probe, with that
// machine's clock.
type Remote struct {
	Now     time.Time
	Records map[string]Record
}
