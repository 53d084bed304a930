// Package runner takes a resolved plan to its verdict. It holds the folder, the
// supervisor and the list of checks, and the two drivers of the walk: run and verify.
package runner

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/compare"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/history/recorder"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/install"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/runs"
	"github.com/skewwalk/skewwalk/framework/internal/walk"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/textfile"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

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

// session is what both drivers work with.
type session struct {
	*input.Prepared
	folder   folder
	reporter *walk.Reporter
	// key hides the values of Secrets that the recorder compares.
	key        fields.Key
	kubectl    map[skew.Version]string
	inspectors []Inspector
	baseline   *compare.Baseline
	checks     checks
	// notEvicted lists, after someone else's step, the pods whose nodes it left alone.
	notEvicted []types.UID
	// savedPlan is nil in the later phases of verify, which leave the file alone.
	savedPlan []byte

	// These exist once the cluster does.
	run          runs.Run
	supervisor   *supervisor.Handle
	recorder     *recorder.Recorder
	installation *install.Installation
	logs         *publisher
	liveSecrets  *liveSecrets
}

func newSession(p *input.Prepared, f folder, r *report.Report, log *history.Log) *session {
	options := walk.Options{
		Dwell: p.Plan.Dwell, Strict: p.Plan.Strict, FailFast: p.Plan.FailFast, FailOnSkip: p.Plan.FailOnSkip, Exhaustive: p.Plan.Exhaustive,
	}
	for _, w := range p.Plan.Waivers {
		options.Waivers = append(options.Waivers, walk.Waiver{Result: w.Result, Versions: w.Versions, Reason: w.Reason, Covers: w.Covers})
	}
	return &session{Prepared: p, folder: f, reporter: &walk.Reporter{Options: options, Report: r, Log: log, Secrets: p.Secrets, Dir: f.dir}}
}

func newReport(p *input.Prepared, started time.Time) *report.Report {
	r := &report.Report{
		SchemaVersion: report.SchemaVersion, Provider: p.Plan.Provider, Verdict: report.Error,
		Name: p.Plan.Name, Title: p.Plan.Title(), Started: started, Planned: p.StageIDs(), AllowUnchecked: p.Plan.AllowUnchecked,
	}
	if p.Unsupported != nil {
		r.UnsupportedSkew = p.Unsupported.Error()
	}
	r.Limits = slices.DeleteFunc([]string{p.Plan.Capabilities().Limit, p.Plan.Imitation(), p.Excluded()}, func(limit string) bool { return limit == "" })
	if slices.ContainsFunc(p.Templates, func(t addon.Template) bool { return t.NeedsOpenShift }) {
		r.Limits = append(r.Limits, "OpenShift's controllers did not run: a Template's DeploymentConfigs, builds and image triggers were only stored")
	}
	if len(p.GuessedLabels) > 0 && p.Plan.Imitated().Replace != nil {
		r.Limits = append(r.Limits, "Your pools were assumed to give new nodes the labels that workloads select: "+textutil.Sentence(p.GuessedLabels, 5))
	}
	for _, defect := range p.Plan.Defects {
		r.Limits = append(r.Limits, "The simulated defect "+defect+" was switched on")
	}
	return r
}

func (s *session) savePlan() error {
	text, err := s.Plan.Marshal(s.Secrets)
	if err != nil || bytes.Equal(text, s.savedPlan) {
		return err
	}
	if bytes.HasPrefix(text, []byte("#")) && !bytes.HasPrefix(s.savedPlan, []byte("#")) {
		s.Progress.Say(PlanFile + " leaves out what may be a credential; its first lines say what to give again to repeat the run")
	}
	s.savedPlan = text
	return textfile.SavePrivate(filepath.Join(s.folder.dir, PlanFile), text)
}

// connect makes the recorder and the installation, once there is a supervisor.
func (s *session) connect(ctx context.Context) {
	provider := s.Plan.Capabilities()
	config := recorder.Config{Log: s.reporter.Log, Watch: provider.Managed, Key: s.key}
	if s.keepsAuditLog() {
		config.AuditLog = s.newAuditEvents
	}
	s.recorder = recorder.New(config)
	s.installation = install.New(install.Config{
		Plan: s.Plan, Entries: s.Entries, Supervisor: s.supervisor.Client, Recorder: s.recorder, Secrets: s.Secrets,
		TempDir: s.run.Dir, ReadyTimeout: cmp.Or(s.Plan.ReadyTimeout, provider.ReadyTimeout),
		Kubectl: func(v skew.Version) string { return s.kubectl[v] },
		LogDir:  s.stageLogs, LearnSecrets: s.LearnSecrets, Say: s.Progress.Say, Warn: s.reporter.Warn, Limit: s.reporter.Limit, Ended: ctx.Done(),
	})
}

func (s *session) keepsAuditLog() bool { return s.Plan.StartsCluster() && s.Plan.RunsOwnPrograms() }

func (s *session) newAuditEvents(ctx context.Context) (io.ReadCloser, error) {
	path := filepath.Join(s.run.Dir, "new-audit-events")
	if _, err := control.CopyAuditLog.Do(ctx, s.supervisor.Client, path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (s *session) walk(ctx context.Context, driver walk.Driver) error {
	s.checks = s.newChecks()
	return (&walk.Walk{Driver: driver, Checks: s.allChecks(), Baseline: s.baseline, Reporter: s.reporter, Progress: s.Progress}).Run(ctx)
}

// finish gives the verdict and writes the last report.
func (s *session) finish(ctx context.Context, cause error) (Outcome, error) {
	code, err := s.reporter.Finish(ctx, cause)
	return Outcome{Report: s.reporter.Report, Dir: s.folder.shown, ExitCode: code, Cause: cause}, err
}
