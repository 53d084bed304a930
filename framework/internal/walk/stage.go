package walk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/workloads"
	"github.com/skewwalk/skewwalk/internal/await"
)

// The results that end a walk.
const (
	stepFinishes   = "the step finishes"
	setUpFinishes  = "everything installs"
	nothingDies    = "the cluster keeps running"
	addonsDontFail = "add-ons do not crash"
)

// errWalkEnded says that a failed result has ended the walk.
var errWalkEnded = errors.New("the walk cannot go on")

func (w *walker) walk(ctx context.Context) error {
	w.session = w.newSession()
	for n, planned := range w.Stages {
		position := control.Position{StageID: planned.Step.ID(), Step: planned.Step}
		if n+1 < len(w.Stages) {
			position.Next = &w.Stages[n+1].Step
		}
		w.Progress.Sayf("stage %d of %d: %s", n+1, len(w.Stages), planned.Step)
		err := w.stage(ctx, position, planned.State)
		if errors.Is(err, errWalkEnded) || (err == nil && w.Plan.FailFast && w.report.FirstFailure != nil) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// stage takes a step, runs every check after it, and saves the report so far.
// planned is nil where the versions are someone else's choice.
func (w *walker) stage(ctx context.Context, position control.Position, planned skew.State) error {
	stage := report.Stage{ID: position.StageID, Step: string(position.Step.Kind), Description: position.Step.String(), Start: w.elapsed(time.Now())}
	w.stageID = stage.ID
	err := w.reach(ctx, &stage, position, planned)
	if err == nil {
		err = w.check(ctx, &stage, position)
	}
	if !errors.Is(err, errWalkEnded) || ctx.Err() != nil {
		err = w.confirmAlive(ctx, &stage, err)
	}
	w.scrub(&stage)
	w.waive(&stage, position.Step)
	stage.Seconds = w.elapsed(time.Now()) - stage.Start
	w.report.Stages = append(w.report.Stages, stage)
	w.Progress.Say("  " + tally(stage.Results))
	if saveErr := w.save(); saveErr != nil {
		return saveErr
	}
	return err
}

func (w *walker) reach(ctx context.Context, stage *report.Stage, position control.Position, planned skew.State) error {
	name, err := stepFinishes, error(nil)
	switch position.Step.Kind {
	case skew.StepBaseline:
		name, err = setUpFinishes, w.setUp(ctx, position)
	case skew.StepExternal:
	default:
		err = w.takeStep(ctx, stage, position.Step)
	}
	stage.StepSeconds = w.elapsed(time.Now()) - stage.Start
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
	enterErr := w.enter(limited, stage, position)
	if err == nil && enterErr == nil {
		err = checkVersions(w.status.State(), planned)
	} else if err == nil {
		err = enterErr
	}
	if err == nil || errors.Is(err, control.ErrUnreachable) || errors.As(err, &notAFinding{}) {
		return err
	}
	return w.endWalk(stage, name, err)
}

func (w *walker) endWalk(stage *report.Stage, name string, cause error) error {
	stage.Results = slices.Insert(stage.Results, 0, report.Result{
		Suite: report.SuiteWalk, Name: name, Status: report.Failed, Message: w.session.Scrub(cause.Error()), Seconds: stage.StepSeconds,
	})
	w.Progress.Sayf("  FAILED: %s: %s", name, stage.Results[0].Message)
	return errWalkEnded
}

func (w *walker) enter(ctx context.Context, stage *report.Stage, position control.Position) error {
	stage.Versions = map[string][]string{}
	for _, component := range skew.Components() {
		stage.Versions[string(component)] = []string{}
	}
	status, err := control.EnterStage.Do(ctx, w.supervisor.Client, position)
	if err != nil {
		return err
	}
	w.status, w.report.NotUpgraded = status, status.NotUpgraded
	for _, o := range status.Versions {
		stage.Versions[string(o.Component)] = append(stage.Versions[string(o.Component)], o.Version)
	}
	stage.Addons = map[string]string{}
	for _, a := range status.Addons {
		if a.Unavailable == "" {
			stage.Addons[a.Name] = strings.TrimSpace(string(a.Source) + " " + a.Release)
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

func (w *walker) check(ctx context.Context, stage *report.Stage, position control.Position) error {
	// The probes' results go last: a failed object or spec says more about a cause.
	probed := stage.Results
	defer func() { stage.Results = append(stage.Results, probed...) }()
	// The user's things come first, before a disruptive spec can muddy what they show.
	var err error
	if stage.Results, err = w.session.Check(ctx, w.status); errors.Is(err, workloads.ErrControllerStuck) {
		return w.endWalk(stage, stepFinishes, err)
	} else if err != nil {
		return err
	}
	return w.runSuites(ctx, stage, position)
}

func (w *walker) runSuites(ctx context.Context, stage *report.Stage, position control.Position) error {
	if len(w.specs) == 0 {
		return nil
	}
	var finished atomic.Int32
	runner := specs.Runner{
		Specs: w.specs, TempDir: w.run.Dir, Timeout: w.Plan.SuiteTimeout, FlakeAttempts: w.Plan.FlakeAttempts, Shards: w.shards(),
		Env: []string{control.EnvSocket + "=" + w.run.Socket, "KUBECONFIG=" + w.status.Kubeconfig},
		Finished: func(line string) {
			if strings.HasPrefix(line, "passed") || strings.HasPrefix(line, "skipped") {
				w.Progress.Live(fmt.Sprintf("  [%d/%d] %s", finished.Add(1), len(w.specs), line))
			} else {
				w.Progress.Sayf("  [%d/%d] %s", finished.Add(1), len(w.specs), line)
			}
		},
	}
	if !w.status.Managed {
		runner.CleanUp = 30 * time.Second
	}
	logs := w.folder.stageLogs(stage.ID)
	results, err := runner.Run(ctx, logs)
	if err == nil && position.Next != nil {
		err = runner.BeforeStep(ctx, logs, results)
	}
	stage.Results = append(stage.Results, results...)
	return err
}

// shards is how many processes share a suite. Real pods make a spec wait, so
// more of them overlap; with simulated ones, a few suites already fill the machine.
func (w *walker) shards() int {
	if !w.status.RealNodes && w.specs[0].Suite != w.specs[len(w.specs)-1].Suite {
		return 2
	} else if !w.status.RealNodes {
		return 5
	}
	return 3
}

// confirmAlive looks for a cause behind the stage's results: an interruption, a
// death, or an add-on's crash. It returns the error that stands.
func (w *walker) confirmAlive(ctx context.Context, stage *report.Stage, err error) error {
	cause := context.Cause(ctx)
	var status control.Status
	if cause == nil {
		if status, cause = control.GetStatus.Do(ctx, w.supervisor.Client, control.None{}); cause != nil {
			cause = w.supervisor.Explain(cause)
		} else if status.Died != "" {
			cause = death(status.Died)
		}
	}
	if cause == nil {
		w.noteRestarts(stage, status.Restarts)
		for _, warning := range status.Warnings {
			w.warn(stage.ID, warning)
		}
		return err
	}
	// What failed while the cluster or the run was going down says nothing about the upgrade.
	stage.Results = slices.DeleteFunc(stage.Results, func(r report.Result) bool { return r.Status == report.Failed })
	if errors.As(cause, new(death)) {
		return w.endWalk(stage, nothingDies, cause)
	}
	return cause
}

func (w *walker) noteRestarts(stage *report.Stage, restarts []control.Restart) {
	var crashes []string
	for _, restart := range restarts[w.restartsSeen:] {
		reason, _, _ := strings.Cut(restart.Reason, ". ")
		w.report.Restarts = append(w.report.Restarts, report.Restart{Name: restart.Name, At: w.elapsed(restart.At), Reason: reason})
		if restart.Crash {
			crashes = append(crashes, restart.Reason)
		}
	}
	w.restartsSeen = len(restarts)
	if len(crashes) > 0 {
		stage.Results = slices.Insert(stage.Results, 0, report.Result{
			Suite: report.SuiteWalk, Name: addonsDontFail, Status: report.Failed, Message: strings.Join(crashes, "\n"),
		})
	}
}

// scrub hides the user's Secrets in the logs that results quote.
func (w *walker) scrub(stage *report.Stage) {
	for n, result := range stage.Results {
		stage.Results[n].Message = w.session.Scrub(result.Message)
		for k, evidence := range result.Evidence {
			result.Evidence[k].Text = w.session.Scrub(evidence.Text)
		}
	}
}

func (w *walker) elapsed(at time.Time) float64 { return at.Sub(w.report.Started).Seconds() }

func tally(results []report.Result) string {
	counts := map[report.Status]int{}
	for _, result := range results {
		counts[result.Status]++
	}
	parts := []string{fmt.Sprintf("%d passed", counts[report.Passed])}
	for _, status := range []report.Status{report.Failed, report.Skipped, report.Flaked, report.Waived} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return "results: " + strings.Join(parts, ", ")
}
