package walk

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/exit"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

func (w *walker) save() error {
	w.report.Seconds = w.elapsed(time.Now())
	w.report.Blame()
	if failure := w.report.FirstFailure; failure != nil && w.Plan.Provider != plan.Existing {
		failure.Reproduce = fmt.Sprintf("skewwalk run --plan %s --until %s --keep",
			textutil.ShellQuote(filepath.Join(w.folder.shown, planFile)), textutil.ShellQuote(failure.Stage))
	}
	return w.report.Write(w.folder.dir)
}

// finish gives the verdict and writes the last report.
func (w *walker) finish(ctx context.Context, cause error) (Outcome, error) {
	w.warnOfIdleWaivers()
	outcome := Outcome{Report: w.report, Dir: w.folder.shown, Cause: cause}
	outcome.ExitCode = judge(w.report, ctx.Err() != nil, cause, w.Plan.FailOnSkip)
	if w.session != nil {
		w.report.Error = w.session.Scrub(w.report.Error)
	}
	return outcome, w.save()
}

// judge sets the verdict and returns the exit status. A pass needs every planned
// stage, no error, and at least one check that really ran.
func judge(r *report.Report, interrupted bool, cause error, failOnSkip bool) int {
	r.Finished, r.Error = true, ""
	if cause != nil && !interrupted {
		r.Error = cause.Error()
	}
	ran := slices.ContainsFunc(r.Stages, func(stage report.Stage) bool {
		return slices.ContainsFunc(stage.Results, func(result report.Result) bool {
			return result.Status != report.Skipped && result.Suite != report.SuiteProbes
		})
	})
	switch skipped := r.Count(report.Skipped); {
	case interrupted:
		r.Verdict = report.Interrupted
		return exit.Interrupted
	case r.Count(report.Failed) > 0:
		r.Verdict = report.Fail
		return exit.Failed
	case cause != nil:
		r.Verdict = report.Error
		return exit.Code(cause)
	case len(r.Stages) < len(r.Planned):
		r.Verdict, r.Error = report.Error, "the walk ended before its last stage"
		return exit.Machine
	case failOnSkip && skipped > 0:
		r.Verdict, r.Error = report.Fail, fmt.Sprintf("--fail-on-skip is set, and the number of skipped results is %d", skipped)
		return exit.Failed
	case !ran:
		r.Verdict, r.Error = report.Error, "nothing ran: every selected check was skipped"
		return exit.BadInput
	}
	r.Verdict = report.Pass
	return exit.OK
}

// waive accepts the failures that the plan knows of. What ends a walk cannot be
// waived, since the later stages were never checked.
func (w *walker) waive(stage *report.Stage, step skew.Step) {
	version := step.Version
	if version.IsZero() {
		version = w.status.State().Of(skew.APIServer).Newest()
	}
	for n, result := range stage.Results {
		if result.Status != report.Failed || (result.Suite == report.SuiteWalk && result.Name != addonsDontFail) {
			continue
		}
		for _, waiver := range w.Plan.Waivers {
			if waiver.Covers(result.Name, version) {
				stage.Results[n].Status, stage.Results[n].Message = report.Waived, waivedPrefix(waiver)+result.Message
				break
			}
		}
	}
}

func waivedPrefix(waiver plan.Waiver) string {
	return fmt.Sprintf("Waived (%s, %s): %s\n", waiver.Result, waiver.Versions, waiver.Reason)
}

func (w *walker) warnOfIdleWaivers() {
	if len(w.report.Stages) == 0 || len(w.report.Stages) < len(w.report.Planned) {
		return
	}
	for _, waiver := range w.Plan.Waivers {
		used := slices.ContainsFunc(w.report.Stages, func(stage report.Stage) bool {
			return slices.ContainsFunc(stage.Results, func(result report.Result) bool {
				return result.Status == report.Waived && strings.HasPrefix(result.Message, waivedPrefix(waiver))
			})
		})
		if !used {
			w.warn(w.report.Stages[len(w.report.Stages)-1].ID, fmt.Sprintf("the waiver of %q for %s matches no failure in this walk", waiver.Result, waiver.Versions))
		}
	}
}

// warn adds a warning, once in a run.
func (w *walker) warn(stage, message string) {
	w.notes.Lock()
	defer w.notes.Unlock()
	if !slices.ContainsFunc(w.report.Warnings, func(earlier report.Warning) bool { return earlier.Message == message }) {
		w.report.Warnings = append(w.report.Warnings, report.Warning{Stage: stage, Message: message})
	}
}
