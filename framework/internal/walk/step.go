package walk

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// reach takes the step and enters the stage. A step that fails ends the walk,
// and is a finding unless the input or this machine is at fault.
func (s *stage) reach(ctx context.Context) error {
	name, doing, take := stepFinishes, "taking the step", s.takeStep
	if s.Step.Kind == skew.StepBaseline {
		name, doing, take = setUpFinishes, "installing", s.setUp
	}
	s.Progress.Live(doing)
	err := take(ctx)
	s.report.StepSeconds = s.Reporter.elapsed(time.Now()) - s.report.Start
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// After a failed step the versions may be unreadable, or may show how far it got.
	limit := 2 * time.Minute
	if err != nil {
		limit = 10 * time.Second
	}
	limited, cancel := await.Limit(ctx, limit)
	defer cancel()
	if err = cmp.Or(err, s.enter(limited)); err == nil {
		err = checkVersions(s.status.State(), s.State)
	}
	if err == nil || exit.Class(err) != exit.Failed {
		return err
	}
	s.endWalk(name, err)
	return nil
}

func (s *stage) setUp(ctx context.Context) error {
	return s.Driver.SetUp(ctx, s.Position, func(status control.Status) error {
		for _, check := range s.Checks {
			if err := check.Baseline(ctx, status); err != nil {
				return exit.Infrastructure(err)
			}
		}
		return nil
	})
}

func (s *stage) takeStep(ctx context.Context) error {
	take := func() error { return s.Driver.TakeStep(ctx, s.Position) }
	for _, check := range s.Checks {
		if observer, observes := check.(StepObserver); observes {
			inner := take
			take = func() error { return observer.Around(ctx, s.Step, inner) }
		}
	}
	return take()
}

func (s *stage) enter(ctx context.Context) (err error) {
	s.report.Versions = map[string][]string{}
	for _, component := range skew.Components() {
		s.report.Versions[string(component)] = []string{}
	}
	if s.status, err = s.Driver.Enter(ctx, s.Position); err != nil {
		return err
	}
	s.Reporter.Report.NotUpgraded = s.status.NotUpgraded
	for _, o := range s.status.Versions {
		s.report.Versions[string(o.Component)] = append(s.report.Versions[string(o.Component)], o.Version)
	}
	s.report.Addons = map[string]string{}
	for _, a := range s.status.Addons {
		if a.Unavailable == "" {
			s.report.Addons[a.Name] = strings.TrimSpace(string(a.Source) + " " + a.Release)
		}
	}
	return nil
}

// checkVersions makes sure that the checks run in the state that the stage names.
func checkVersions(observed, planned skew.State) error {
	for _, want := range planned {
		running := observed.Of(want.Component)
		if want.Node != "" {
			running = running.On(want.Node)
		}
		if len(running) == 0 && want.Component != skew.Proxy { // Without a network plugin it may have no pod yet.
			return fmt.Errorf("%s should run %s, and reports no version", want.Name(), want.Version)
		}
		for _, got := range running {
			if got.Version != want.Version {
				return fmt.Errorf("%s should run %s, and reports %s", got.Name(), want.Version, got.Version)
			}
		}
	}
	return nil
}
