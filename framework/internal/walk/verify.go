package walk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/release"
)

// The phases of verify.
const (
	PhaseBefore = "before"
	PhaseDuring = "during"
	PhaseAfter  = "after"
)

const unfinishedVerify = "The last phase of verify is still to come"

// Phase is one call of verify.
type Phase struct {
	Name                string
	Kubeconfig, Context string
}

type verifier struct {
	*walker
	phase  Phase
	target *target
	record verifyRecord
}

// Verify checks a cluster that something else upgrades, and adds one stage to
// the report in request.Out.
func Verify(ctx context.Context, request Request, phase Phase) (Outcome, error) {
	v := &verifier{walker: &walker{Prepared: &Prepared{Request: request}}, phase: phase}
	if err := v.readInput(ctx); err != nil {
		return Outcome{}, exit.Usage(err)
	}
	var err error
	if v.target, err = openTarget(ctx, phase); err != nil {
		return Outcome{}, err
	}
	v.Progress.Sayf("cluster: %s", v.target)
	if err := v.openRecord(); err != nil {
		return Outcome{}, err
	}
	defer v.folder.close()
	_, cause := v.withCluster(ctx, v.configure, v.work)
	v.report.Limits = slices.DeleteFunc(v.report.Limits, func(limit string) bool { return limit == unfinishedVerify })
	if phase.Name != PhaseAfter {
		v.limit(unfinishedVerify)
	}
	// A phase that broke off stays a gap in the report, whatever the later ones find.
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if cause != nil {
		v.record.Errors = append(v.record.Errors, fmt.Sprintf("in the phase %s: %v", phase.Name, cause))
	} else if len(v.record.Errors) > 0 {
		cause = errors.New(strings.Join(v.record.Errors, "\n"))
	}
	return v.finish(ctx, errors.Join(cause, v.record.save(v.folder.dir)))
}

func (v *verifier) readInput(ctx context.Context) (err error) {
	if !slices.Contains([]string{PhaseBefore, PhaseDuring, PhaseAfter}, v.phase.Name) {
		return fmt.Errorf("unknown phase %q: use before, during or after", v.phase.Name)
	}
	if v.Plan, err = planOfPhase(v.Plan, v.phase.Name, v.Out); err != nil {
		return err
	}
	if slices.ContainsFunc(v.Plan.Install, func(e plan.Entry) bool { return e.Exec != "" || e.Upgrade != nil }) {
		return errors.New("verify neither runs a process nor upgrades an entry, since nothing of it lasts between the phases")
	}
	if err := v.Prepared.readInput(ctx); err != nil {
		return err
	}
	if !v.Plan.Verify.Disruptive && !specs.AsksFor(v.Plan.LabelFilter, "disruptive") {
		v.specs = slices.DeleteFunc(v.specs, func(s specs.Spec) bool { return slices.Contains(s.Labels, "disruptive") })
	}
	if v.cacheDir, err = release.CacheDir(); err != nil {
		return err
	}
	v.store, err = release.NewStore(v.cacheDir, v.Plan.Binaries, v.Progress.Say)
	return err
}

func (v *verifier) openRecord() (err error) {
	first := v.phase.Name == PhaseBefore
	if v.record, err = recordOfPhase(v.Out, first, v.target.id); err != nil {
		return exit.Usage(err)
	}
	if v.folder, err = openFolder(v.Out, !first); err != nil {
		return err
	}
	if first {
		v.report = v.newReport(time.Now())
		v.report.Title = "existing cluster " + v.target.context
		v.limit("Nothing was sampled during the upgrade, and deprecated calls at run time were not looked for")
		err = v.savePlan()
	} else if v.report, err = report.Read(v.folder.dir); err == nil {
		if !v.report.Finished {
			v.record.Errors = append(v.record.Errors, "an earlier phase was cut off")
		}
		v.report.Finished, v.report.Verdict = false, report.Error
	}
	if err == nil {
		err = errors.Join(v.save(), v.record.save(v.folder.dir))
	}
	if err != nil {
		v.folder.close()
	}
	return err
}

func (v *verifier) configure(ctx context.Context) (supervisor.Config, error) {
	config := supervisor.Config{
		Run: v.run, Label: v.record.Label, StateDir: v.folder.state(), Existing: filepath.Join(v.run.Dir, "kubeconfig"),
		Cluster: clusters.Config{LogDir: v.folder.logs()},
	}
	if image := v.Plan.Verify.AgentImage; image != "" {
		config.AgentImages = map[string]string{addon.OldRelease: image, addon.NewRelease: image}
	}
	// A vendor's patch may not be a release, so any kubectl of the minor will do.
	if v.Plan.RunsCommands() {
		near, err := v.store.Resolve(ctx, v.target.version.Series(), release.Host())
		if err == nil {
			err = v.fetchKubectl(ctx, []skew.Version{near})
		}
		if v.kubectl = map[skew.Version]string{v.target.version: v.kubectl[near]}; err != nil {
			v.warn(v.position().StageID, fmt.Sprintf("no kubectl %s could be had, so commands use the one on your PATH", v.target.version.Series()))
		}
	}
	return config, v.target.writeKubeconfig(config.Existing)
}

func (v *verifier) position() control.Position {
	step := skew.Step{Kind: skew.StepExternal, Version: v.target.version}
	position := control.Position{StageID: step.ID(), Step: step, Next: &skew.Step{Kind: skew.StepExternal}}
	for n := 2; slices.Contains(v.report.Planned, position.StageID); n++ {
		position.StageID = fmt.Sprintf("%s/%d", step.ID(), n)
	}
	switch v.phase.Name {
	case PhaseBefore:
		position.Step.Kind = skew.StepBaseline
		position.StageID = position.Step.ID()
	case PhaseAfter:
		position.Next = nil
	}
	return position
}

func (v *verifier) work(ctx context.Context) (err error) {
	position := v.position()
	v.report.Planned, v.session = append(v.report.Planned, position.StageID), v.newSession()
	if v.phase.Name != PhaseBefore {
		// Without that file, the first phase was cut off before it created anything.
		if err := v.session.Restore(v.folder.state()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		err = v.resume(ctx, position)
	}
	if err == nil {
		if err = v.stage(ctx, position, nil); errors.Is(err, errWalkEnded) {
			err = nil
		}
	}
	err = errors.Join(err, v.session.Save(v.folder.state()))
	if v.phase.Name == PhaseAfter && ctx.Err() == nil {
		v.Progress.Say("removing what verify created")
		removal := errors.Join(v.session.Uninstall(ctx), v.target.removeLabelled(ctx, v.record.Label))
		v.record.Done, err = removal == nil, errors.Join(err, removal)
	}
	return err
}

func (v *verifier) resume(ctx context.Context, position control.Position) error {
	status, err := control.EnterStage.Do(ctx, v.supervisor.Client, position)
	if err != nil {
		return err
	}
	return errors.Join(v.session.Resume(ctx, status), v.startAddons(ctx, true))
}
