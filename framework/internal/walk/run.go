package walk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/probes"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/runs"
	"github.com/skewwalk/skewwalk/framework/internal/workloads"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const logCollectionLimit = time.Minute

// Outcome is a finished run.
type Outcome struct {
	Report *report.Report
	// Dir is the run's folder.
	Dir      string
	ExitCode int
	// Cause is the error behind the verdict "error".
	Cause error
	// Kept tells how to use the cluster, if it is still there.
	Kept string
}

type walker struct {
	*Prepared
	folder     folder
	run        runs.Run
	supervisor *supervisor.Handle
	report     *report.Report
	// status is the supervisor's at the current stage.
	status  control.Status
	stageID string

	session *workloads.Session
	kubectl map[skew.Version]string
	probes  *probes.Set
	// blind holds the errors of probes that could not sample.
	blind error
	// notes guards the report's warnings and limits, which checks add side by side.
	notes sync.Mutex
	// restartsSeen counts the supervisor's restarts that are in the report.
	restartsSeen int
}

// Run walks the stages. It returns an error only if there is no report.
func (p *Prepared) Run(ctx context.Context) (Outcome, error) {
	started := time.Now()
	var cause error
	if p.Plan.Provider == plan.Kind && p.kind.Engine.Name == "" {
		p.kind.Engine, cause = kind.DetectEngine(ctx)
	}
	if cause == nil {
		cause = p.Resolve(ctx)
	}
	if cause == nil {
		if err := p.Truncate(); err != nil {
			return Outcome{}, err
		}
	}
	folder, err := openFolder(p.Out, false)
	if err != nil {
		return Outcome{}, err
	}
	defer folder.close()
	w := &walker{Prepared: p, folder: folder, report: p.newReport(started)}
	if err := errors.Join(w.save(), w.savePlan()); err != nil {
		return Outcome{}, err
	}
	var kept string
	if cause == nil {
		kept, cause = w.withCluster(ctx, w.clusterConfig, w.walk)
	}
	outcome, err := w.finish(ctx, errors.Join(cause, w.blind))
	outcome.Kept = kept
	return outcome, err
}

func (p *Prepared) newReport(started time.Time) *report.Report {
	r := &report.Report{
		SchemaVersion: report.SchemaVersion, Provider: p.Plan.Provider, Verdict: report.Error,
		Name: p.Plan.Name, Title: p.Plan.Title(), Started: started, Planned: p.StageIDs(),
	}
	if p.Unsupported != nil {
		r.UnsupportedSkew = p.Unsupported.Error()
	}
	if p.Plan.Provider == plan.Local {
		r.Limits = append(r.Limits, "Nodes are simulated: no image ran, and no kubelet or kube-proxy was upgraded")
	}
	for _, defect := range p.Plan.Defects {
		r.Limits = append(r.Limits, "The simulated defect "+defect+" was switched on")
	}
	return r
}

func (w *walker) savePlan() error {
	text, err := w.Plan.Marshal()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.folder.dir, planFile), text, 0o644)
}

// withCluster runs work while a supervisor holds the cluster.
func (w *walker) withCluster(
	ctx context.Context, configure func(context.Context) (supervisor.Config, error), work func(context.Context) error,
) (kept string, err error) {
	engine := ""
	if w.Plan.Provider == plan.Kind {
		engine = w.kind.Engine.Name
	}
	var release func()
	if w.run, release, err = runs.Begin(w.cacheDir, engine); err != nil {
		return "", err
	}
	defer release()
	config, err := configure(ctx)
	if err != nil {
		return "", errors.Join(err, w.run.Forget())
	}
	if config.Existing == "" {
		w.Progress.Say("starting the cluster: " + w.Plan.Title())
	}
	if w.supervisor, err = supervisor.Launch(ctx, config, w.Progress.Say); err != nil {
		return "", fmt.Errorf("the baseline cluster did not start: %w", err)
	}
	err = w.watched(ctx, work)
	w.Progress.Live("")
	w.collectLogs(ctx)
	defer func() { err = errors.Join(err, w.session.ScrubLogs(w.folder.logs())) }()
	if w.Keep && ctx.Err() == nil {
		if kept, keepErr := w.keep(ctx); keepErr == nil {
			return kept, err
		}
	}
	return "", errors.Join(err, w.supervisor.Close(ctx))
}

// death is the cause with which work is cancelled when part of the cluster dies.
type death string

func (d death) Error() string { return string(d) }

// watched cancels work at once if a component, an add-on or the supervisor dies.
func (w *walker) watched(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if what, err := control.AwaitDeath.Do(ctx, w.supervisor.Client, control.None{}); err != nil {
			cancel(w.supervisor.Explain(err))
		} else {
			cancel(death(what))
		}
	}()
	return work(ctx)
}

func (w *walker) collectLogs(ctx context.Context) {
	limit := logCollectionLimit
	if ctx.Err() != nil {
		limit = 10 * time.Second
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	if _, err := control.CollectLogs.Do(ctx, w.supervisor.Client, control.None{}); err != nil {
		w.Progress.Sayf("some logs could not be collected: %v", err)
	}
}

func (w *walker) keep(ctx context.Context) (string, error) {
	status, err := control.GetStatus.Do(ctx, w.supervisor.Client, control.None{})
	if err == nil {
		_, err = control.Keep.Do(ctx, w.supervisor.Client, control.None{})
	}
	return fmt.Sprintf("The cluster is still running. \"skewwalk clean %s\" removes it.\n  export KUBECONFIG=%s\n  export %s=%s",
		w.run.ID, textutil.ShellQuote(status.Kubeconfig), control.EnvSocket, textutil.ShellQuote(w.run.Socket)), err
}
