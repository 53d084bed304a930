package runner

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
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/await"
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

// verifyDriver finds what someone else has done to the cluster since the last phase.
type verifyDriver struct {
	*session
	phase  Phase
	target *target
	record verifyRecord
	stage  observe.Stage
}

// Verify checks a cluster that something else upgrades, and adds one stage to
// the report in request.Out.
func Verify(ctx context.Context, request input.Request, phase Phase) (Outcome, error) {
	p, err := readVerifyInput(ctx, request, phase)
	if errors.Is(err, download.ErrUnreachable) {
		return Outcome{}, err
	}
	if err != nil {
		return Outcome{}, exit.Usage(err)
	}
	v := &verifyDriver{phase: phase}
	if v.target, err = await.Interruptibly(ctx, func() (*target, error) { return openTarget(ctx, phase) }); err != nil {
		return Outcome{}, err
	}
	p.Progress.Sayf("cluster: %s", v.target)
	if err := v.open(p); err != nil {
		return Outcome{}, err
	}
	defer v.folder.close()
	_, cause := v.withCluster(ctx, v.configure, v.work)
	r := v.reporter.Report
	r.Limits = slices.DeleteFunc(r.Limits, func(limit string) bool { return limit == unfinishedVerify })
	if phase.Name != PhaseAfter && !v.record.Done {
		v.reporter.Limit(unfinishedVerify)
	}
	// A phase that broke off stays a gap in the report, whatever the later ones find.
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if cause != nil {
		v.record.Errors = append(v.record.Errors, fmt.Sprintf("in the phase %s: %s", phase.Name, v.Secrets.Scrub(cause.Error())))
	} else if len(v.record.Errors) > 0 {
		cause = errors.New(strings.Join(v.record.Errors, "\n"))
	}
	return v.finish(ctx, errors.Join(cause, v.record.save(v.folder.dir)))
}

func readVerifyInput(ctx context.Context, request input.Request, phase Phase) (_ *input.Prepared, err error) {
	if !slices.Contains([]string{PhaseBefore, PhaseDuring, PhaseAfter}, phase.Name) {
		return nil, fmt.Errorf("unknown phase %q: use before, during or after", phase.Name)
	}
	if request.Plan, err = planOfPhase(request.Plan, phase.Name, request.Out, request.Secrets); err != nil {
		return nil, err
	}
	if phase.Name == PhaseBefore && !request.Plan.HasOwnThings() && !request.Plan.FiltersSuites() {
		return nil, errors.New("nothing is named to be checked. --watch-namespace checks what the cluster holds, read-only; " +
			"-f, -k, --helm and --gitops install your objects; --refuse and --check ask your own questions; " +
			"--label-filter and --focus run built-in specs, which create objects")
	}
	if slices.ContainsFunc(request.Plan.Install, func(e plan.Entry) bool { return e.Exec != "" }) {
		return nil, errors.New("verify runs no process, since nothing of it lasts between the phases")
	}
	p, err := input.Read(ctx, request)
	if err == nil && !p.Plan.Verify.Disruptive && !catalog.AsksFor(p.Plan.LabelFilter, "disruptive") {
		p.Specs = slices.DeleteFunc(p.Specs, func(s catalog.Spec) bool { return slices.Contains(s.Labels, "disruptive") })
	}
	return p, err
}

// open takes the folder, and begins its report or goes on with it.
func (v *verifyDriver) open(p *input.Prepared) (err error) {
	first := v.phase.Name == PhaseBefore
	if v.record, err = recordOfPhase(p.Out, first, v.target.id); err != nil {
		return exit.Usage(err)
	}
	folder, err := openFolder(p.Out, !first)
	if err != nil {
		return err
	}
	v.session = newSession(p, folder, newReport(p, time.Now()), &history.Log{})
	v.key, v.reporter.Report.Title = v.target.key, "existing cluster "+v.target.context
	if v.baseline = compare.NewBaseline(v.key); first {
		err = v.savePlan()
	} else {
		err = v.readEarlierPhases()
	}
	if err == nil {
		v.stage = v.nextStage()
		v.reporter.Enter(v.stage.ID)
		err = errors.Join(v.reporter.Save(), v.record.save(folder.dir))
	}
	if err != nil {
		folder.close()
	}
	return err
}

func (v *verifyDriver) readEarlierPhases() error {
	r, err := report.Read(v.folder.dir)
	if err != nil {
		return err
	}
	if !r.Finished {
		v.record.Errors = append(v.record.Errors, "an earlier phase was cut off")
	}
	r.Finished, r.Verdict = false, report.Error
	v.reporter.Report = r
	err = v.baseline.Load(v.baselineFile())
	if errors.Is(err, fs.ErrNotExist) {
		if len(r.Subjects) > 0 {
			v.reporter.Limit("Changes were looked for only from a later phase on, since the first stored no answers")
		}
	} else if err != nil {
		return err
	}
	v.reporter.Log, err = history.Open(filepath.Join(v.folder.dir, history.File))
	return err
}

func (v *verifyDriver) baselineFile() string { return filepath.Join(v.folder.state(), "changes.json") }

func (v *verifyDriver) configure(ctx context.Context) (supervisor.Config, error) {
	config := supervisor.Config{
		Run: v.run, Label: v.record.Label, StateDir: v.folder.state(), Existing: filepath.Join(v.run.Dir, "kubeconfig"),
		Cluster: clusters.Config{LogDir: v.rawLogs()},
	}
	if image := v.Plan.Verify.AgentImage; image != "" {
		config.AgentImages = map[string]string{addon.OldRelease: image, addon.NewRelease: image}
	}
	// A vendor's patch may not be a release, so any kubectl of the minor will do.
	if v.Plan.RunsCommands() {
		near, err := v.Store.Resolve(ctx, v.target.version.Series(), release.Host())
		if err == nil {
			err = v.fetchKubectl(ctx, []skew.Version{near})
		}
		if v.kubectl = map[skew.Version]string{v.target.version: v.kubectl[near]}; err != nil {
			v.reporter.Warn(fmt.Sprintf("no kubectl %s is available, so commands use the one on your PATH", v.target.version.Series()))
		}
	}
	return config, v.target.writeKubeconfig(config.Existing)
}

func (v *verifyDriver) nextStage() observe.Stage {
	step := skew.Step{Kind: skew.StepExternal, Version: v.target.version}
	stage := observe.Stage{ID: step.ID(), Step: step, Next: &skew.Step{Kind: skew.StepExternal}}
	for n := 2; slices.Contains(v.reporter.Report.Planned, stage.ID); n++ {
		stage.ID = fmt.Sprintf("%s/%d", step.ID(), n)
	}
	switch v.phase.Name {
	case PhaseBefore:
		stage.Step.Kind = skew.StepBaseline
		stage.ID = stage.Step.ID()
	case PhaseAfter:
		stage.Next = nil
	}
	return stage
}

func (v *verifyDriver) work(ctx context.Context) (err error) {
	v.reporter.Report.Planned = append(v.reporter.Report.Planned, v.stage.ID)
	if v.phase.Name != PhaseBefore {
		// Without that file, the first phase was cut off before it created anything.
		if err := v.installation.Restore(v.folder.state()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := v.removeCopies(ctx); err != nil { // A phase that was killed may have left some.
			return err
		}
		if v.notEvicted, err = v.podsOnUntouchedNodes(ctx); err != nil {
			return err
		}
	}
	err = errors.Join(v.walk(ctx, v), v.installation.Save(v.folder.state()), v.baseline.Save(v.baselineFile(), v.Secrets))
	interrupted := ctx.Err() != nil
	if interrupted {
		var cancel context.CancelFunc
		ctx, cancel = await.Limit(context.WithoutCancel(ctx), removalLimit)
		defer cancel()
	}
	switch {
	case interrupted && v.phase.Name != PhaseBefore: // It can be run again.
		return errors.Join(err, v.removeCopies(ctx))
	case !interrupted && v.phase.Name != PhaseAfter:
		return errors.Join(err, v.removeCopies(ctx), v.savePods(ctx))
	}
	v.Progress.Say("removing what verify created")
	removal := errors.Join(v.installation.Uninstall(ctx), v.target.removeLabelled(ctx, v.record.Label))
	if v.record.Done = removal == nil; interrupted && removal != nil {
		v.Progress.Sayf("--phase after removes the rest: %v", removal)
	}
	return errors.Join(err, removal)
}
