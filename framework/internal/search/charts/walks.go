package charts

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/report/progress"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

func (s *search) walk(ctx context.Context, p *input.Prepared, title string, inspectors ...runner.Inspector) (*report.Report, error) {
	s.Tried = append(s.Tried, title)
	s.run.Progress.Sayf("chart walk %d: %s; the run took %.0f s", len(s.Tried), title, s.original.Seconds)
	p.Out, p.Progress, p.Final = filepath.Join(s.dir, fmt.Sprint("charts-", len(s.Tried))), progress.Discard(), true
	return trial.Run(ctx, p, inspectors...)
}

// screen sends every version as dry runs to each release, in one walk of the control plane.
func (s *search) screen(ctx context.Context) error {
	count := 0
	for _, c := range s.subjects {
		count += len(c.versions) - 1
		await.Each(ctx, c.versions, func(_ int, v *version) {
			v.refusals = slices.Repeat([]string{"it was not tried"}, len(s.releases))
			if v.release == nil {
				release, err := *c.First.Chart, error(nil)
				if release.Chart, err = s.loader.LoadVersion(ctx, release.Chart, v.name); err != nil {
					v.refusals = slices.Repeat([]string{"it cannot be loaded: " + err.Error()}, len(s.releases))
					return
				}
				v.release = &release
			}
		})
	}
	light := s.run.Plan
	light.Probes.Off, light.Checks, light.LabelFilter, light.Focus, light.Dwell, light.Rollback, light.FailFast = true, nil, "", nil, 0, false, false
	p, err := s.run.Variant(ctx, light, "")
	if err != nil {
		return err
	}
	// position holds the release that a stage is the first to serve in full.
	position := map[string]int{}
	end := 0
	for n, stage := range p.Stages {
		servers := stage.State.Of(skew.APIServer)
		if at := slices.Index(s.releases, servers.Oldest()); stage.Step.Emulates.IsZero() && (n == 0 || at >= len(position)) {
			position[stage.Step.ID()], end = max(at, 0), n
		}
	}
	p.Stages = p.Stages[:end+1]
	_, err = s.walk(ctx, p, fmt.Sprintf("dry runs of %d later versions", count), func(ctx context.Context, at runner.Inspection) {
		if n, isFirst := position[at.ID]; isFirst {
			s.tryAll(ctx, at, n)
		}
	})
	return err
}

func (s *search) tryAll(ctx context.Context, at runner.Inspection, release int) {
	for _, c := range s.subjects {
		await.Each(ctx, c.versions, func(_ int, v *version) {
			if v.release == nil {
				return
			}
			answer, kinds := at.TryChart(ctx, c.Name, *v.release)
			gone := at.Unserved(ctx, v.kinds)
			switch v.kinds, v.refusals[release] = kinds, ""; {
			case answer.State == observe.Refused || answer.State == observe.Unanswered:
				v.refusals[release] = brief(answer.Message)
			case gone != nil && c.First.Argo: // Its next sync drops that object.
				v.refusals[release-1] = brief(gone.Error())
			case gone != nil:
				v.refusals[release] = brief(fmt.Sprintf("Helm cannot upgrade what it has installed on %s, since %v", s.releases[release-1], gone))
			}
		})
	}
}

func brief(message string) string {
	return textutil.Shorten(strings.Join(strings.Fields(message), " "), 400)
}

// confirm walks a plan, and returns why each upgraded input fails, or under "" why the walk shows nothing.
// A chart that is upgraded after Kubernetes fails until then, for which it returns waivers.
func (s *search) confirm(ctx context.Context, changed plan.Plan) (failures map[string]string, waivers []plan.Waiver, _ error) {
	p, err := s.run.Variant(ctx, changed, "")
	if err == nil {
		err = p.UpgradeCharts(ctx, &s.loader)
	}
	if err != nil {
		return nil, nil, err
	}
	var moves []string
	for _, u := range changed.ChartUpgrades {
		moves = append(moves, strings.TrimSpace(fmt.Sprint(u.Entry, " ", cmp.Or(u.To, u.From), " ", u.When)))
	}
	r, err := s.walk(ctx, p, "with "+strings.Join(moves, ", "))
	if err != nil {
		return nil, nil, err
	}
	failures, inputOf, known := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, subject := range r.Subjects {
		inputOf[subject.Title] = subject.Input
	}
	for _, result := range s.original.Stages[0].Results {
		known[result.Name] = result.Status == report.Failed
	}
	upgraded := map[string]bool{}
	for n, stage := range r.Stages {
		step := p.Stages[n].Step
		upgraded[step.Entry] = true
		for _, result := range stage.Results {
			name := inputOf[result.Subject]
			if result.Suite == report.SuiteWalk {
				name = step.Entry
			}
			at := slices.IndexFunc(changed.ChartUpgrades, func(u plan.ChartUpgrade) bool { return u.Entry == name && u.To != "" })
			waiver := plan.Waiver{Result: result.Name, Versions: step.Version.String(), Reason: "until " + name + " is upgraded, after Kubernetes"}
			switch {
			case at < 0 || known[result.Name] || result.Status != report.Failed && !result.Unchecked:
			case upgraded[name]:
				failures[name] = cmp.Or(failures[name], brief(result.Name+": "+result.Message))
			case !slices.Contains(waivers, waiver):
				waivers = append(waivers, waiver)
			}
		}
	}
	if len(failures) == 0 && (len(r.Stages) < len(r.Planned) || r.Error != "") {
		failures[""] = "it ended early, on something else"
	}
	return failures, waivers, nil
}
