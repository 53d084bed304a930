package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/availability"
	"github.com/skewwalk/skewwalk/framework/internal/checks/changes"
	"github.com/skewwalk/skewwalk/framework/internal/checks/commands"
	"github.com/skewwalk/skewwalk/framework/internal/checks/objects"
	"github.com/skewwalk/skewwalk/framework/internal/checks/probes"
	"github.com/skewwalk/skewwalk/framework/internal/checks/refusals"
	"github.com/skewwalk/skewwalk/framework/internal/checks/restarts"
	"github.com/skewwalk/skewwalk/framework/internal/checks/sources"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/framework/internal/checks/versions"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/await"
)

// leastUptime is how long a program that is started again must stay up, unless --dwell is longer.
const leastUptime = 3 * time.Second

// checks are those of a run that need more than a stage's view.
type checks struct {
	refusals refusals.Check
	sources  sources.Check
	changes  *changes.Check
	probes   *probes.Check
}

func (s *session) newChecks() checks {
	c := checks{
		refusals: refusals.New(s.Refused), sources: sources.Check{Unresolved: s.Skipped}, changes: &changes.Check{Pages: s.metricsPages},
		probes: &probes.Check{Config: probes.Config{Plan: s.Plan, Addons: s.Fixtures.Addons, Log: s.reporter.Log}},
	}
	for _, e := range s.Entries {
		for _, object := range e.Second.Objects {
			c.changes.Upcoming = append(c.changes.Upcoming, object.Unstructured)
		}
	}
	return c
}

// allChecks lists what runs at each stage. None needs another's turn, but the user's things
// come before a disruptive spec can disturb them, and the probes sample until the end.
func (s *session) allChecks() []observe.Check {
	return []observe.Check{
		s.restarts(),
		objects.Check{Updater: s.installation, StartPods: s.Plan.Verify.StartPods},
		availability.Check{Platform: s.Plan.Imitated(), NoRoom: cmp.Or(s.Copy, &snapshot.Copy{}).NoRoom},
		versions.Check{},
		s.checks.sources,
		s.checks.refusals,
		s.checks.changes,
		s.commands(),
		s.specs(),
		versions.Check{BeforeUpgrade: true},
		inspecting{s},
		s.checks.probes,
	}
}

// setUpChecks comes before the user's things, whose admission rules might refuse what the checks need.
func (s *session) setUpChecks(ctx context.Context, stage observe.Stage) error {
	status, err := control.GetStatus.Do(ctx, s.supervisor.Client, control.None{})
	if err != nil {
		return err
	}
	if status.Managed && stage.Next != nil && s.Plan.HasOwnThings() {
		s.checks.changes.ReadEarlyMetrics(ctx)
	}
	status.Next = stage.Next
	s.checks.probes.SetUp(ctx, status)
	return nil
}

func (s *session) restarts() restarts.Check {
	check := restarts.Check{StartAgain: func(ctx context.Context, name string) (string, error) {
		return control.StartAgain.Do(ctx, s.supervisor.Client, control.Trial{Name: name, Uptime: max(leastUptime, s.Plan.Dwell)})
	}}
	for _, e := range s.Entries {
		if e.Exec != "" {
			check.Programs = append(check.Programs, e.Name)
		}
	}
	return check
}

func (s *session) commands() commands.Check {
	return commands.Check{Lines: s.Plan.Checks, Attempts: s.Plan.FlakeAttempts, FirstTests: map[string][]observe.Question{}, Run: func(ctx context.Context, line, name string) (commands.Ran, error) {
		ran, err := s.installation.Run(ctx, install.Command{Line: line, Name: name, Settles: true})
		return commands.Ran(ran), err
	}}
}

func (s *session) specs() specs.Check {
	return specs.Check{
		Plan: s.Plan, Specs: s.Specs, Socket: s.run.Socket, TempDir: s.run.Dir, LogDir: s.stageLogs, Progress: s.Progress,
		Templates: s.Templates, Kubeconfig: func() string { return s.installation.Status.Kubeconfig },
	}
}

// metricsPages reads, of someone else's cluster, only the API server.
func (s *session) metricsPages(ctx context.Context) (map[skew.Component][]string, error) {
	instances := skew.State{{Component: skew.APIServer}}
	if s.Plan.StartsCluster() {
		instances = s.installation.Status.State().Of(metrics.Components()...)
	}
	pages, errs := make([]string, len(instances)), make([]error, len(instances))
	await.Each(ctx, instances, func(n int, i skew.Instance) {
		pages[n], errs[n] = control.GetMetrics.Do(ctx, s.supervisor.Client, skew.Instance{Component: i.Component, Node: i.Node})
	})
	all := map[skew.Component][]string{}
	for n, i := range instances {
		all[i.Component] = append(all[i.Component], pages[n])
	}
	return all, cmp.Or(errs...)
}
