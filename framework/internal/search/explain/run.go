package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/framework/internal/search/charts"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// mostWalks is the budget after which no further finding is begun.
const mostWalks = 30

// Run explains the findings of the run in dir, which must have a failure. It calls prepare, for that run's plan,
// only if walks may be needed. Up to parallel of them run side by side; 0 leaves that to the machine.
func Run(
	ctx context.Context, r *report.Report, dir string, parallel int, prepare func() (*input.Prepared, error),
) (*report.Explanation, error) {
	r.Explanation = nil
	r.Settle()
	all := &findings{report: r, dir: filepath.Join(dir, runner.WalksDir), parallel: parallel, prepare: sync.OnceValues(prepare)}
	followed := firstToExplain(r)
	answer, err := all.searchCharts(ctx)
	if err != nil {
		return nil, err
	}
	first, err := all.explain(ctx, followed, answer, all.dir)
	if err != nil {
		return nil, err
	}
	first.Charts, first.Lines = answer.Remedies, append(first.Lines, answer.Lines...)
	first.Walks, first.Tried = first.Walks+len(answer.Tried), append(first.Tried, answer.Tried...)
	if n := slices.IndexFunc(answer.Remedies, func(c report.ChartRemedy) bool { return c.Version != "" }); n >= 0 {
		first.ChartVersion, first.UpgradeWhen = answer.Remedies[n].Version, answer.Remedies[n].When
	}
	if len(answer.Plans) > 0 {
		var commands []string
		for _, file := range answer.Plans {
			commands = append(commands, "skewwalk run --plan "+textutil.ShellQuote(file))
		}
		first.Command = strings.Join(commands, " && ")
	}
	return first, all.explainOthers(ctx, first, answer)
}

// findings is one run's, while they are being explained.
type findings struct {
	report   *report.Report
	dir      string
	parallel int
	prepare  func() (*input.Prepared, error)
}

func (f *findings) searchCharts(ctx context.Context) (charts.Answer, error) {
	mayHaveChart := map[string]bool{input.SnapshotEntry: true}
	for _, s := range f.report.Subjects {
		mayHaveChart[s.Input] = mayHaveChart[s.Input] || s.Kind == report.KindInput
	}
	if !slices.ContainsFunc(charts.Broken(f.report), func(s report.Subject) bool { return mayHaveChart[s.Input] }) {
		return charts.Answer{}, nil
	}
	p, err := f.prepare()
	if errors.Is(err, download.ErrUnreachable) {
		return charts.Answer{Lines: []string{"No other version of a chart was tried: " + err.Error()}}, nil
	} else if err != nil {
		return charts.Answer{}, err
	}
	return charts.Find(ctx, p, f.report, f.dir)
}

// isOfAChart reports whether a failure is that of a chart whose versions have been searched.
func (f *findings) isOfAChart(followed report.Failure, answer charts.Answer) bool {
	title := resultAmong(f.report.Stages[stageOf(f.report, followed)].Results, followed).Subject
	n := slices.IndexFunc(f.report.Subjects, func(s report.Subject) bool { return s.Title == title })
	return n >= 0 && slices.ContainsFunc(answer.Remedies, func(c report.ChartRemedy) bool {
		// No gate changes what a chart itself demands of a release.
		return slices.Contains(c.Subjects, title) && (c.Version != "" || f.report.Subjects[n].Kind == report.KindInput)
	})
}

func (f *findings) explain(ctx context.Context, followed report.Failure, answer charts.Answer, dir string) (*report.Explanation, error) {
	r := f.report
	if known := fromReport(r, followed); known != nil {
		if f.isOfAChart(followed, answer) {
			known.Lines = known.Lines[:1]
		}
		return known, nil
	}
	if f.isOfAChart(followed, answer) {
		return newExplanation(followed, report.FoundChart), nil
	}
	p, err := f.prepare()
	if err != nil {
		return nil, err
	}
	failed := resultAmong(r.Stages[stageOf(r, followed)].Results, followed)
	s := &search{
		followed: followed, failureText: failureTextOf(failed), say: p.Progress.Say, slots: make(chan struct{}, cmp.Or(f.parallel, sideBySide(p))),
		patches: func(ctx context.Context, minor skew.Version) ([]skew.Version, error) {
			return p.Store.List(ctx, minor, p.Platform())
		},
	}
	base := walker{plan: p, followed: followed, canRepeat: repeatable(p, failed), dir: dir}
	s.gatesOf = base.gatesOf
	if s.routes, err = base.routes(ctx); err != nil {
		return nil, err
	}
	s.say(fmt.Sprintf("explaining the failure at %s; the walks are kept in %s", followed.Stage, base.dir))
	return s.explain(ctx)
}

// explainOthers takes each further finding that a step has broken and that has no remedy yet, within the budget.
func (f *findings) explainOthers(ctx context.Context, first *report.Explanation, answer charts.Answer) error {
	var unreached []string
	walks, failures := first.Walks, trial.FirstFailures(f.report)
	for n, finding := range f.report.Findings {
		at := slices.IndexFunc(failures, func(c report.Failure) bool {
			return c.Stage == finding.Stage && slices.Contains(finding.Results, c.Name)
		})
		if finding.Kind != report.Broken || at < 0 || slices.Contains(finding.Results, first.Result) ||
			fromReport(f.report, failures[at]) != nil || f.isOfAChart(failures[at], answer) {
			continue
		}
		if walks >= mostWalks {
			unreached = append(unreached, failures[at].Name)
			continue
		}
		e, err := f.explain(ctx, failures[at], answer, filepath.Join(f.dir, fmt.Sprint("finding-", n+1)))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			unreached = append(unreached, fmt.Sprintf("%s (%v)", failures[at].Name, err))
			continue
		}
		first.Others, walks = append(first.Others, *e), walks+e.Walks
	}
	if len(unreached) > 0 {
		first.Lines = append(first.Lines, fmt.Sprintf("Not explained, with a budget of %d walks: %s.", mostWalks, textutil.Sentence(unreached, 5)))
	}
	return nil
}

// firstToExplain is the first result that the upgrade broke or, if it broke none, the first that failed.
func firstToExplain(r *report.Report) report.Failure {
	failures := trial.FirstFailures(r)
	n := slices.IndexFunc(failures, func(f report.Failure) bool { return f.Step != string(skew.StepBaseline) })
	followed := failures[max(n, 0)]
	if followed.Reproduce = r.Stages[stageOf(r, followed)].Reproduce; n <= 0 && r.FirstFailure != nil {
		followed.Reproduce = r.FirstFailure.Reproduce
	}
	return followed
}

func stageOf(r *report.Report, f report.Failure) int {
	return slices.IndexFunc(r.Stages, func(stage report.Stage) bool { return stage.ID == f.Stage })
}

func failureTextOf(result report.Result) string {
	failureText := []string{result.Name, result.Message}
	for _, evidence := range result.Evidence {
		failureText = append(failureText, evidence.Text)
	}
	return strings.Join(failureText, "\n")
}

// sideBySide is how many walks this machine takes at once. A search has three questions.
func sideBySide(p *input.Prepared) int {
	// Two copies of the user's program might want the same port.
	if slices.ContainsFunc(p.Plan.Install, func(e plan.Entry) bool { return e.Exec != "" }) ||
		slices.ContainsFunc(p.Addons, func(a addon.Spec) bool { return a.Source == addon.Exec }) {
		return 1
	}
	cores := runtime.GOMAXPROCS(0)
	if p.Plan.Capabilities().RealNodes {
		cores /= 4
	}
	return min(max(cores, 1), 3)
}
