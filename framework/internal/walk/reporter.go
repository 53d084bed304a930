package walk

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
)

// Reporter builds a run's report, and keeps it and the history in the run's folder.
type Reporter struct {
	Options
	Report  *report.Report
	Log     *history.Log
	Secrets *secrets.Set
	Dir     string
	// Reproduce returns a command that stops at a stage. It is nil where there is none.
	Reproduce func(stage string) string

	// mu guards the warnings and limits, which checks add side by side.
	mu     sync.Mutex
	stage  string
	warned map[string]bool
	// nextSave is when the reports are next worth their cost.
	nextSave time.Time
}

// Enter makes the warnings and the history that follow belong to a stage.
func (r *Reporter) Enter(stage string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stage = stage
	r.Log.Enter(stage)
}

// Warn adds a warning, once in a run.
func (r *Reporter) Warn(message string) { r.addWarning(report.Warning{Message: message}) }

func (r *Reporter) addWarning(w report.Warning) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warned == nil {
		r.warned = map[string]bool{}
		for _, earlier := range r.Report.Warnings {
			r.warned[earlier.Message] = true
		}
	}
	if !r.warned[w.Message] && !r.warned[r.Secrets.Scrub(w.Message)] { // An earlier phase's were read back scrubbed.
		w.Stage, r.warned[w.Message] = r.stage, true
		r.Report.Warnings = append(r.Report.Warnings, w)
	}
}

// Limit records something that the run could not check.
func (r *Reporter) Limit(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.Report.Limits, text) {
		r.Report.Limits = append(r.Report.Limits, text)
	}
}

// Save writes the report and the history so far.
func (r *Reporter) Save() error {
	r.Report.Seconds, r.Report.Scrub = r.elapsed(time.Now()), r.Secrets.Scrub
	r.Report.Blame()
	if failure := r.Report.FirstFailure; failure != nil && r.Reproduce != nil {
		failure.Reproduce = r.Reproduce(failure.Stage)
	}
	return errors.Join(r.Report.Write(r.Dir), r.Log.Save(filepath.Join(r.Dir, history.File), r.Secrets))
}

// saveStage spends at most a twentieth of a walk on its reports, unless the first failure is new. The
// report that a killed run leaves says that it is unfinished, and which stages it has.
func (r *Reporter) saveStage() error {
	const restFactor = 20
	began, hadFailed := time.Now(), r.Report.FirstFailure != nil
	if began.Before(r.nextSave) && (hadFailed || r.Report.Count(report.Failed) == 0) {
		return nil
	}
	err := r.Save()
	r.nextSave = time.Now().Add(restFactor * time.Since(began))
	return err
}

// Finish gives the verdict, writes the last report, and returns the exit status.
func (r *Reporter) Finish(ctx context.Context, cause error) (int, error) {
	r.warnOfIdleWaivers()
	code := judge.Run(r.Report, ctx.Err() != nil, cause, r.FailOnSkip)
	err := r.Save()
	r.Report.Settle()
	return code, err
}

// addStage takes a finished stage, whose waivers are those for a version.
func (r *Reporter) addStage(stage *report.Stage, isLast bool, version skew.Version) {
	r.waive(stage, isLast, version)
	if r.Reproduce != nil && slices.ContainsFunc(stage.Results, func(result report.Result) bool { return result.Status == report.Failed }) {
		stage.Reproduce = r.Reproduce(stage.ID)
	}
	stage.Seconds = r.elapsed(time.Now()) - stage.Start
	r.Report.Stages = append(r.Report.Stages, *stage)
	r.addTimeline(*stage)
	r.addHistory(*stage)
}

func (r *Reporter) elapsed(at time.Time) float64 { return at.Sub(r.Report.Started).Seconds() }
