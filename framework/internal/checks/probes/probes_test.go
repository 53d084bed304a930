package probes

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/outage"
)

// The clock in these tests is synctest's, so no real time passes.
func TestOutagesAreJudgedByTopology(t *testing.T) {
	for name, c := range map[string]struct {
		controlPlanes int
		step          skew.StepKind
		out           time.Duration
		recovers      bool
		want          report.Status
	}{
		"a lone server's restart":    {1, skew.StepAPIServer, 30 * time.Second, true, report.Passed},
		"the same under HA":          {3, skew.StepAPIServer, 2 * time.Second, true, report.Failed},
		"a blip under HA":            {3, skew.StepAPIServer, 300 * time.Millisecond, true, report.Passed},
		"an outage in another step":  {1, skew.StepScheduler, 2 * time.Second, true, report.Failed},
		"an outage that has not end": {1, skew.StepAPIServer, time.Second, false, report.Failed},
	} {
		synctest.Test(t, func(t *testing.T) {
			var down atomic.Bool
			s := &Set{plan: plan.Plan{ControlPlanes: c.controlPlanes}, probes: []probe{sampled(apiServer, apiPause, time.Second, func(context.Context) error {
				if down.Load() {
					return errors.New("refused")
				}
				return nil
			})}}
			findings, _ := s.Through(t.Context(), skew.Step{Kind: c.step}, func() error {
				down.Store(true)
				time.Sleep(c.out)
				down.Store(!c.recovers)
				return nil
			})
			f := findings[0]
			if f.Result.Status != c.want || f.Err != nil || len(f.Outages) != 1 {
				t.Fatalf("%s: %+v", name, f)
			}
			if length := f.Outages[0].End.Sub(f.Outages[0].Start); c.recovers && (length-c.out).Abs() > apiPause {
				t.Errorf("%s: an outage of %s was recorded as %s", name, c.out, length)
			}
		})
	}
}

func TestAProbeThatCannotSampleIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Set{probes: []probe{sampled(dns, apiPause, time.Second, func(context.Context) error { return errors.New("never") })}}
		if findings, _ := s.Through(t.Context(), skew.Step{}, func() error { return nil }); findings[0].Err == nil || findings[0].Result.Status == report.Passed {
			t.Errorf("%+v", findings[0])
		}
	})
}

func TestTheWatchMayRelistButNotSkip(t *testing.T) {
	for relisted, wantOutages := range map[int64]int{0: 1, 2: 0} {
		l := &ledger{written: map[int64]time.Time{1: {}, 2: {}, 3: {}}, seen: map[int64]bool{1: true, 3: true}}
		l.update(func() { l.reached, l.relisted = 3, relisted })
		if record := l.recorder.Record(); record.Samples != 3 || len(record.Outages) != wantOutages {
			t.Errorf("relisted at %d: %+v", relisted, record)
		}
	}
}

func TestAStalledWatchFailsItsStepUnlessItCatchesUp(t *testing.T) {
	for stall, want := range map[time.Duration]report.Status{patience - time.Second: report.Passed, patience + time.Second: report.Failed} {
		synctest.Test(t, func(t *testing.T) {
			l := &ledger{written: map[int64]time.Time{}, seen: map[int64]bool{}}
			write := func(number int64) { l.update(func() { l.written[number] = time.Now() }) }
			deliver := func(number int64) { l.update(func() { l.seen[number], l.reached = true, number }) }
			write(1)
			deliver(1)
			s := &Set{probes: []probe{{name: watch, start: func(context.Context) (recording, error) { return l.records, nil }}}}
			findings, _ := s.Through(t.Context(), skew.Step{Kind: skew.StepAPIServer}, func() error {
				time.AfterFunc(time.Millisecond, func() { write(2) })
				time.AfterFunc(stall, func() { deliver(2) })
				return nil
			})
			if f := findings[0]; f.Result.Status != want || f.Err != nil {
				t.Errorf("a stall of %s: %+v", stall, f)
			}
		})
	}
}

func TestAnOutageLastsUntilTheServerAnswersAgain(t *testing.T) {
	var recorder outage.Recorder
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	recorder.Add(at(0), at(1), errors.New("reset"))
	recorder.Add(at(1), at(4), nil)
	if got := recorder.Record().Outages; len(got) != 1 || got[0].End.Sub(got[0].Start) != 3*time.Second {
		t.Errorf("a request that a starting server held for 3 s gave %v", got)
	}
}
