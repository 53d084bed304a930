package walk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/workloads"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

func (w *walker) fetchKubectl(ctx context.Context, versions []skew.Version) (err error) {
	if w.Plan.RunsCommands() {
		w.kubectl, err = w.fetch(ctx, versions, release.Host(), "kubectl")
	}
	return err
}

func (w *walker) newSession() *workloads.Session {
	return w.inputs.NewSession(workloads.Config{
		Plan: w.Plan, Supervisor: w.supervisor.Client, TempDir: w.run.Dir,
		ReadyTimeout: cmp.Or(w.Plan.ReadyTimeout, w.byProvider(30*time.Second, 3*time.Minute)),
		Kubectl:      func(v skew.Version) string { return w.kubectl[v] },
		LogDir:       w.folder.stageLogs, Say: w.Progress.Say, Limit: w.limit,
		Warn: func(message string) { w.warn(w.stageID, message) },
	})
}

// setUp installs everything at the baseline: the add-ons before the user's
// things, which may use them, unless those are what brings the network.
func (w *walker) setUp(ctx context.Context, position control.Position) error {
	install := func() error { return w.install(ctx, position) }
	addons := func() error { return w.startAddons(ctx, false) }
	// Probes come before the user's things, whose admission rules might refuse them.
	probes := func() error { return w.setUpProbes(ctx) }
	actions := []func() error{addons, probes, install}
	if w.Plan.Kind.NoCNI || w.Plan.Kind.NoKubeProxy {
		actions = []func() error{install, addons, probes}
	}
	for _, action := range actions {
		if err := action(); err != nil {
			return err
		}
	}
	return w.startAddons(ctx, true)
}

func (w *walker) install(ctx context.Context, position control.Position) error {
	status, err := control.EnterStage.Do(ctx, w.supervisor.Client, position)
	if err != nil {
		return err
	}
	for _, image := range w.Plan.LoadImages {
		if !status.RealNodes {
			w.warn(position.StageID, "the image "+image+" was not loaded: simulated nodes run none")
		} else if _, err := control.LoadImage.Do(ctx, w.supervisor.Client, image); err != nil {
			return notAFinding{exit.Usage(err)}
		}
	}
	if err = w.session.Install(ctx, status); errors.Is(err, workloads.ErrUnusable) {
		return notAFinding{exit.Usage(err)}
	}
	return err
}

// notAFinding is an error that says nothing about the cluster or the upgrade.
type notAFinding struct{ error }

func (e notAFinding) Unwrap() error { return e.error }

// limit records something that the run could not check.
func (w *walker) limit(text string) {
	w.notes.Lock()
	defer w.notes.Unlock()
	if !slices.Contains(w.report.Limits, text) {
		w.report.Limits = append(w.report.Limits, text)
	}
}
