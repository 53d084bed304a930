package probes

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/outage"
)

// walkOneStage takes a step and stays in its stage, and returns the judge's verdict.
// The clock in these tests is synctest's, so no real time passes.
func walkOneStage(t *testing.T, p probe, step func(*history.Log), stage func()) (judge.Verdict, history.History) {
	s := &Check{Config: Config{Log: &history.Log{}}, probes: []probe{p}}
	if err := s.Around(t.Context(), skew.Step{}, func() error { step(s.Log); return nil }); err != nil {
		t.Fatal(err)
	}
	stage()
	if _, err := s.Observe(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	return judge.Stage(s.Log.All(), ""), s.Log.All()
}

func switchable(name string, down *atomic.Bool) probe {
	return sampled(name, apiPause, time.Second, func(context.Context) error {
		if down.Load() {
			return errors.New("refused")
		}
		return nil
	})
}

func TestAnOutageCountsUnlessWhatTheProbeNeedsWasStopped(t *testing.T) {
	server := history.Effect{Kind: history.Stops, Program: history.APIServer}
	oneOfSeveral := history.Effect{Kind: history.Stops, Program: history.APIServer, Others: true}
	stops := func(program string) history.Effect { return history.Effect{Kind: history.Stops, Program: program} }
	for name, c := range map[string]struct {
		probe    string
		effect   history.Effect
		out      time.Duration
		recovers bool
		want     report.Status
	}{
		"a lone server's restart":        {plan.ProbeAPIServer, server, 30 * time.Second, true, report.Passed},
		"the same with several":          {plan.ProbeAPIServer, oneOfSeveral, 2 * time.Second, true, report.Failed},
		"a short outage with several":    {plan.ProbeAPIServer, oneOfSeveral, 300 * time.Millisecond, true, report.Passed},
		"an outage in another step":      {plan.ProbeAPIServer, stops("kube-scheduler"), 2 * time.Second, true, report.Failed},
		"an outage that does not end":    {plan.ProbeAPIServer, server, time.Second, false, report.Failed},
		"the broker's node is drained":   {"broker", stops("broker"), time.Minute, true, report.Passed},
		"another add-on's node is, only": {"broker", stops("olm"), time.Minute, true, report.Failed},
	} {
		synctest.Test(t, func(t *testing.T) {
			var down atomic.Bool
			verdict, h := walkOneStage(t, switchable(c.probe, &down), func(log *history.Log) {
				defer log.Begin(c.effect)()
				down.Store(true)
				time.Sleep(c.out)
				down.Store(!c.recovers)
			}, func() {})
			outages := h.Events[0].Samples.Outages
			if verdict.Results[0].Status != c.want || verdict.Results[0].Unchecked || len(outages) != 1 {
				t.Fatalf("%s: %+v, %v", name, verdict, outages)
			}
			if length := outages[0].End.Sub(outages[0].Start); c.recovers && (length-c.out).Abs() > apiPause {
				t.Errorf("%s: an outage of %s was recorded as %s", name, c.out, length)
			}
		})
	}
}

// A starting API server accepts connections, and holds them until it can answer.
func TestARequestThatWaitsForAStoppedServerIsAnOutage(t *testing.T) {
	const held = 3 * time.Second
	for name, c := range map[string]struct {
		effect history.Effect
		own    bool
		out    time.Duration
		want   report.Status
	}{
		"the default budget":   {history.Effect{Program: history.APIServer}, false, held, report.Passed},
		"the user's budget":    {history.Effect{Program: history.APIServer}, true, held, report.Failed},
		"slow, with several":   {history.Effect{Program: history.APIServer, Others: true}, true, 0, report.Passed},
		"slow in another step": {history.Effect{Program: "kube-scheduler"}, true, 0, report.Passed},
	} {
		synctest.Test(t, func(t *testing.T) {
			var starting atomic.Bool
			started := make(chan struct{})
			s := &Check{Config: Config{Log: &history.Log{}}}
			if c.own {
				s.Plan.Probes.Budgets = map[string]time.Duration{plan.ProbeAPIServer: time.Second}
			}
			s.probes = []probe{sampled(plan.ProbeAPIServer, apiPause, apiTimeout, func(context.Context) error {
				if starting.Load() {
					<-started
				}
				return nil
			})}
			err := s.Around(t.Context(), skew.Step{}, func() error {
				c.effect.Kind = history.Stops
				defer s.Log.Begin(c.effect)()
				starting.Store(true)
				time.Sleep(held)
				close(started)
				return nil
			})
			var out time.Duration
			for _, interval := range s.Log.All().Events[0].Samples.AllOutages(s.Log.All().Effects) {
				out += interval.End.Sub(interval.Start)
			}
			result := judge.Stage(s.Log.All(), "").Results[0]
			if err = errors.Join(err, s.End()); err != nil || result.Status != c.want || (out-c.out).Abs() > apiPause {
				t.Errorf("%s: out for %s: %+v, %v", name, out, result, err)
			}
		})
	}
}

func TestTheControllerMayWorkThroughADrainsPodsFirst(t *testing.T) {
	for name, c := range map[string]struct {
		step  skew.Step
		takes time.Duration
		want  report.Status
	}{
		"slow in a drain":     {skew.Step{Drain: true}, 10 * time.Second, report.Passed},
		"stuck in a drain":    {skew.Step{Drain: true}, time.Hour, report.Failed},
		"slow in other steps": {skew.Step{}, 10 * time.Second, report.Failed},
	} {
		synctest.Test(t, func(t *testing.T) {
			var takes atomic.Int64
			s := &Check{Config: Config{Log: &history.Log{}}}
			s.probes = []probe{sampled(plan.ProbeController, apiPause, reactionLimit, func(ctx context.Context) error {
				select {
				case <-time.After(time.Duration(takes.Load())):
				case <-ctx.Done():
				}
				return ctx.Err()
			})}
			err := s.Around(t.Context(), c.step, func() error { takes.Store(int64(c.takes)); time.Sleep(time.Minute); takes.Store(0); return nil })
			_, observeErr := s.Observe(t.Context(), nil)
			if result := judge.Stage(s.Log.All(), "").Results[0]; result.Status != c.want || errors.Join(err, observeErr) != nil {
				t.Errorf("%s: %+v, %v, %v", name, result, err, observeErr)
			}
		})
	}
}

func TestAnOutageBetweenStepsFailsItsStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		verdict, _ := walkOneStage(t, switchable(plan.ProbeAPIServer, &down), func(*history.Log) {}, func() {
			down.Store(true)
			time.Sleep(5 * time.Second)
			down.Store(false)
		})
		if result := verdict.Results[0]; result.Status != report.Failed || !strings.Contains(result.Message, "after the step had finished") {
			t.Errorf("%+v", verdict)
		}
	})
}

func TestAProbeThatCannotSampleIsUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		down.Store(true)
		verdict, _ := walkOneStage(t, switchable(plan.ProbeDNS, &down), func(*history.Log) {}, func() {})
		if !verdict.Results[0].Unchecked || verdict.Results[0].Status != report.Skipped {
			t.Errorf("%+v", verdict)
		}
	})
}

func TestTheWatchMayRelistButNotSkip(t *testing.T) {
	for relisted, wantOutages := range map[int64]int{0: 1, 2: 0} {
		l := &writeLog{written: map[int64]time.Time{1: {}, 2: {}, 3: {}}, seen: map[int64]bool{1: true, 3: true}}
		l.update(func() { l.reached, l.relisted = 3, relisted })
		if record := l.recorder.Record(); record.Samples != 3 || len(record.Outages) != wantOutages {
			t.Errorf("relisted at %d: %+v", relisted, record)
		}
	}
}

func TestAStalledWatchFailsItsStepUnlessItCatchesUp(t *testing.T) {
	for stall, want := range map[time.Duration]report.Status{recoveryLimit - time.Second: report.Passed, recoveryLimit + time.Second: report.Failed} {
		synctest.Test(t, func(t *testing.T) {
			l := &writeLog{written: map[int64]time.Time{}, seen: map[int64]bool{}}
			write := func(number int64) { l.update(func() { l.written[number] = time.Now() }) }
			deliver := func(number int64) { l.update(func() { l.seen[number], l.reached = true, number }) }
			write(1)
			deliver(1)
			p := probe{name: plan.ProbeWatch, start: func(context.Context, pace) (recording, error) { return l.records, nil }}
			verdict, _ := walkOneStage(t, p, func(*history.Log) {
				time.AfterFunc(time.Millisecond, func() { write(2) })
				time.AfterFunc(stall, func() { deliver(2) })
			}, func() {})
			if verdict.Results[0].Status != want || verdict.Results[0].Unchecked {
				t.Errorf("a stall of %s: %+v", stall, verdict)
			}
		})
	}
}

func TestASlowGoodSampleIsNoOutage(t *testing.T) {
	var recorder outage.Recorder
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	recorder.Add(at(0), at(3), nil)
	recorder.Add(at(3), at(4), errors.New("reset"))
	recorder.Add(at(5), at(8), nil)
	if got := recorder.Record().Outages; len(got) != 1 || got[0].End.Sub(got[0].Start) != time.Second {
		t.Errorf("got %v", got)
	}
}

func TestASlowFirstSampleIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var samples atomic.Int64
		p := sampled(plan.ProbeAPIServer, apiPause, 2*time.Second, func(ctx context.Context) error {
			if samples.Add(1) == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		if verdict, _ := walkOneStage(t, p, func(*history.Log) {}, func() {}); verdict.Results[0].Status != report.Passed {
			t.Errorf("%+v", verdict)
		}
	})
}
