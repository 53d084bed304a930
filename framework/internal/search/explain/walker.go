package explain

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Checking again on the same cluster is the cheap way to catch a flaky check. A
// walk does so maxRepeats times, and begins none after repeatTime.
const (
	maxRepeats = 4
	repeatTime = 15 * time.Second
)

// walker turns experiments into real walks of one plan.
type walker struct {
	plan     *input.Prepared
	followed report.Failure
	// canRepeat says that the followed result can be checked again within a stage.
	canRepeat bool
	dir       string
}

// repeatable leaves out the results that compare a stage with the one before it.
func repeatable(p *input.Prepared, failed report.Result) bool {
	isSpec := slices.ContainsFunc(p.Specs, isSpec(report.Failure{Suite: failed.Suite, Name: failed.Name}))
	return failed.Suite == report.SuiteChecks || isSpec && !slices.Contains(failed.Labels, control.LabelSurvival)
}

func (w walker) route(title string, p *input.Prepared) route {
	w.plan = p
	return route{title, p.Stages, w.walk}
}

func (w walker) walk(ctx context.Context, e experiment) (walked, error) {
	got := walked{dir: filepath.Join(w.dir, strconv.Itoa(e.number)), before: map[string]gates{}, after: map[string]gates{}}
	changed := w.plan.Plan
	for _, f := range e.flags {
		changed.AddFlag(f.component, f.at, f.text)
	}
	if !e.patch.IsZero() {
		changed.To, e.until.Version = withPatch(changed.To, e.until.Version, e.patch), e.patch
	}
	p, err := w.plan.Variant(ctx, changed, e.until.ID())
	if err != nil {
		return got, err
	}
	p.Out, p.Progress, p.Final = got.dir, progress.Discard(), true
	if e.holdFrom > 0 {
		p.Stages = hold(p.Stages, e.holdFrom)
	}
	got.report, err = trial.Run(ctx, p, got.readGates, func(ctx context.Context, at runner.Inspection) {
		if w.canRepeat && at.Next == nil {
			got.repeats = w.checkAgain(ctx, at)
		}
	})
	return got, err
}

// gatesOf starts a release with none of the user's things and flags. It returns no gates if that fails too.
func (w walker) gatesOf(ctx context.Context, component skew.Component, release skew.Version) (found gates, _ error) {
	plain := plan.Default()
	plain.Provider, plain.Binaries, plain.NodeImage = w.plan.Plan.Provider, w.plan.Plan.Binaries, w.plan.Plan.NodeImage
	plain.From, plain.Workers, plain.WorkDir, plain.Checks = release, 1, w.plan.Plan.WorkDir, []string{"true"}
	p, err := w.plan.Variant(ctx, plain, "")
	if err != nil {
		return nil, err
	}
	p.Entries, p.Refused, p.Skipped, p.Nodes, p.Kind.Patches, p.Kind.NoCNI = nil, nil, nil, nil, nil, false
	p.Out, p.Progress, p.Final = filepath.Join(w.dir, "gates"), progress.Discard(), true
	_, err = trial.Run(ctx, p, func(ctx context.Context, at runner.Inspection) {
		page, _ := at.Metrics(ctx, skew.Instance{Component: component}) // The search says that it lacks them.
		found = gatesIn(page)
	})
	return found, err
}

// withPatch replaces a target with a later patch, and drops the targets that this passes over.
func withPatch(targets []skew.Version, target, patch skew.Version) []skew.Version {
	var changed []skew.Version
	for _, v := range targets {
		if v == target {
			changed = append(changed, patch)
		} else if v.Compare(target) < 0 || v.Compare(patch) > 0 {
			changed = append(changed, v)
		}
	}
	return changed
}

// readGates keeps what it can read. The search says so where it lacks some.
func (w walked) readGates(ctx context.Context, at runner.Inspection) {
	read := func(step *skew.Step, into map[string]gates) {
		if step == nil || len(step.Changes) == 0 {
			return
		}
		page, err := at.Metrics(ctx, skew.Instance{Component: step.Changes[0].Component, Node: step.Changes[0].Node})
		if err == nil {
			into[step.ID()] = gatesIn(page)
		}
	}
	read(&at.Step, w.after)
	read(at.Next, w.before)
}

func (w walker) checkAgain(ctx context.Context, at runner.Inspection) []report.Status {
	var repeats []report.Status
	for began := time.Now(); len(repeats) < maxRepeats && time.Since(began) < repeatTime; {
		results, err := at.CheckAgain(ctx, w.followed.Suite)
		status := resultAmong(results, w.followed).Status
		if err != nil || status == "" {
			break
		}
		repeats = append(repeats, status)
	}
	return repeats
}
