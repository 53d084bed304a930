// Package charts finds the versions of failing charts that pass, and whether each goes before or after Kubernetes.
package charts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

// Answer is what was found.
type Answer struct {
	Remedies []report.ChartRemedy
	// Lines are the remedies as one ordered list, and Plans the files that walk it.
	Lines, Plans []string
	// Tried has a line for each walk.
	Tried []string
}

// subject is one chart that is searched.
type subject struct {
	input.Entry
	// versions begins with the one that is installed.
	versions []*version
	// trouble says why it has no remedy, or why a lower version was passed over.
	trouble string
	// lacksValues marks a snapshot's Helm release.
	lacksValues bool
	steps       []string
	first       plan.ChartUpgrade
}

type version struct {
	name    string
	release *chart.Release
	// refusals holds, for each release of the route, why this version fails there, or "".
	refusals []string
	// kinds has one object of each kind that it installs on the release that was tried last.
	kinds []*observe.Object
}

// passes reports whether it does on all releases from one position to another.
func (v *version) passes(from, to int) bool { return strings.Join(v.refusals[from:to+1], "") == "" }

type search struct {
	Answer
	run      *input.Prepared
	original *report.Report
	dir      string
	loader   chart.Loader
	subjects []*subject
	// releases is the start, and each hop's target.
	releases []skew.Version
}

// Broken lists the subjects that a step has broken.
func Broken(r *report.Report) []report.Subject {
	broken := map[string]bool{}
	for _, f := range r.Findings {
		for _, title := range f.Subjects {
			broken[title] = broken[title] || f.Kind == report.Broken
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Subjects), func(s report.Subject) bool { return !broken[s.Title] })
}

// Find searches the charts of the inputs that a run has broken. Its walks are kept below dir.
func Find(ctx context.Context, p *input.Prepared, r *report.Report, dir string) (Answer, error) {
	ctx = download.With(ctx, p.Sources)
	s := &search{run: p, original: r, dir: dir, releases: append([]skew.Version{p.Plan.From}, p.Plan.To...)}
	if len(p.Plan.ChartUpgrades) > 0 {
		return Answer{}, nil
	}
	broken, failing := Broken(r), map[string][]string{}
	for _, subject := range broken {
		failing[subject.Input] = append(failing[subject.Input], subject.Title)
	}
	var restored map[string][]string
	if p.Copy != nil {
		restored = s.installReleases(ctx, broken)
		maps.Copy(failing, restored)
	}
	for _, e := range s.run.Entries {
		if e.HasOtherVersions() && failing[e.Name] != nil {
			c := s.withVersions(ctx, e)
			c.lacksValues, s.subjects = restored[e.Name] != nil, append(s.subjects, c)
		}
	}
	if slices.ContainsFunc(s.subjects, func(c *subject) bool { return len(c.versions) > 1 }) {
		if err := s.screen(ctx); err != nil {
			return Answer{}, err
		}
		for _, c := range s.subjects {
			if c.lacksValues && c.versions[0].passes(0, len(s.releases)-1) {
				c.trouble, c.versions = fmt.Sprintf("The chart %s does not fail without the rest of its values. %s", c.First.Chart.Chart, giveValues), c.versions[:1]
			}
		}
		if err := s.solve(ctx); err != nil {
			return Answer{}, err
		}
	}
	for _, c := range s.subjects {
		remedy := report.ChartRemedy{Input: c.Name, Subjects: failing[c.Name], Version: c.first.To, When: c.first.When, Message: strings.Join(c.steps, " ")}
		if c.trouble != "" {
			s.Lines, remedy.Message = append(s.Lines, c.trouble), strings.TrimSpace(remedy.Message+" "+c.trouble)
		}
		s.Remedies = append(s.Remedies, remedy)
	}
	return s.Answer, context.Cause(ctx)
}

func (s *search) withVersions(ctx context.Context, e input.Entry) *subject {
	own := e.First.Chart
	c := &subject{Entry: e, versions: []*version{{name: own.Chart.Version(), release: own}}}
	later, err := s.loader.Later(ctx, own.Chart)
	switch {
	case err != nil:
		c.trouble = fmt.Sprintf("The later versions of the chart %s were not tried: %v.", own.Chart, err)
	case len(later) == 0:
		c.trouble = fmt.Sprintf("No version passes: the repository has none after %s.", own.Chart)
	}
	for _, name := range later {
		c.versions = append(c.versions, &version{name: name})
	}
	return c
}

// solve takes the whole route at once if each chart has a version that passes all along, and else hop by hop.
func (s *search) solve(ctx context.Context) error {
	last := len(s.releases) - 1
	current := map[*subject]int{}
	lacksOne := func(c *subject) bool {
		return !slices.ContainsFunc(c.versions[1:], func(v *version) bool { return v.passes(0, last) }) && len(c.versions) > 1
	}
	if last == 1 || !slices.ContainsFunc(s.subjects, lacksOne) {
		return s.solvePart(ctx, 0, last, current, "remedy.yaml")
	}
	for hop := range last {
		if err := s.solvePart(ctx, hop, hop+1, current, fmt.Sprintf("remedy-%d.yaml", hop+1)); err != nil {
			return err
		}
	}
	return nil
}

// mostWalks is how often one part of the route is walked to confirm its versions.
const mostWalks = 3

// solvePart moves each chart on from its current version to the lowest that a walk confirms.
func (s *search) solvePart(ctx context.Context, from, to int, current map[*subject]int, file string) error {
	chosen := map[*subject]int{}
	for _, c := range s.subjects {
		isWhole := to-from == len(s.releases)-1
		if len(c.versions) > 1 && current[c] >= 0 && (isWhole || !c.versions[current[c]].passes(to, to)) {
			chosen[c] = s.next(c, current[c], from, to)
		}
	}
	for walks := 1; ; walks++ {
		for c, n := range chosen {
			if n < 0 {
				current[c] = -1
				delete(chosen, c)
			}
		}
		if len(chosen) == 0 && !slices.ContainsFunc(s.subjects, func(c *subject) bool { return current[c] > 0 }) {
			return nil
		}
		p := s.planOf(from, to, current, chosen)
		failures, waivers, err := s.confirm(ctx, p)
		if err != nil {
			return err
		}
		if len(failures) == 0 {
			p.Waivers = append(slices.Clip(p.Waivers), waivers...)
			maps.Copy(current, chosen)
			return s.accept(p, filepath.Join(filepath.Dir(s.dir), file))
		}
		for c, n := range chosen {
			if why := cmp.Or(failures[c.Name], failures[""]); why != "" {
				c.trouble = fmt.Sprintf("Version %s of %s takes the dry runs, but a walk that upgrades to it fails: %s", c.versions[n].name, c.Name, why)
				if chosen[c] = s.next(c, n, from, to); walks == mostWalks {
					chosen[c] = -1
				}
			}
		}
		if walks > mostWalks {
			return nil
		}
	}
}

// next returns the lowest version after a position that passes on a part's target, or -1.
func (s *search) next(c *subject, after, from, to int) int {
	if to-from == 1 {
		from = to
	}
	if n := slices.IndexFunc(c.versions[after+1:], func(v *version) bool { return v.passes(from, to) }); n >= 0 {
		return after + 1 + n
	}
	newest := c.versions[len(c.versions)-1]
	c.trouble = cmp.Or(c.trouble, fmt.Sprintf("No version passes: of the %d after %s, the newest is %s, and on %s %s",
		len(c.versions)-1, c.First.Chart.Chart, newest.name, s.releases[to], cmp.Or(newest.refusals[to], "it is not confirmed")))
	return -1
}

func (s *search) planOf(from, to int, current, chosen map[*subject]int) plan.Plan {
	p := s.run.Plan
	p.From, p.To, p.FailFast, p.Rollback, p.Explain = s.releases[from], s.releases[from+1:to+1], false, false, false
	if from > 0 {
		p.Pin = nil
	}
	for _, c := range s.subjects {
		upgrade := plan.ChartUpgrade{Entry: c.Name}
		if current[c] > 0 {
			upgrade.From = c.versions[current[c]].name
		}
		if n, moves := chosen[c]; moves {
			if upgrade.To, upgrade.When = c.versions[n].name, plan.After; c.versions[n].passes(from, to) {
				upgrade.When = plan.Before
			}
		}
		if upgrade.From+upgrade.To != "" {
			p.ChartUpgrades = append(p.ChartUpgrades, upgrade)
		}
	}
	return p
}

// accept adds a confirmed part to the list, and writes its plan.
func (s *search) accept(p plan.Plan, file string) error {
	target := p.To[len(p.To)-1]
	for _, when := range []string{plan.Before, "", plan.After} {
		if when == "" {
			s.Lines = append(s.Lines, fmt.Sprintf("%d. Upgrade Kubernetes to %s.", len(s.Lines)+1, target))
		}
		for _, u := range p.ChartUpgrades {
			if u.When != when || u.To == "" {
				continue
			}
			c := s.subjects[slices.IndexFunc(s.subjects, func(c *subject) bool { return c.Name == u.Entry })]
			name, _, _ := strings.Cut(c.First.Chart.Chart.String(), " ")
			step := fmt.Sprintf("Upgrade the chart %s to %s %s Kubernetes %s%s.", name, u.To, when, target, strings.TrimSuffix(" ("+c.Place+")", " ()"))
			c.first, c.steps, s.Lines = cmp.Or(c.first, u), append(c.steps, step), append(s.Lines, fmt.Sprintf("%d. %s", len(s.Lines)+1, step))
		}
	}
	text, err := p.Marshal(s.run.Secrets)
	if s.Plans = append(s.Plans, file); err != nil {
		return err
	}
	return textfile.SavePrivate(file, text)
}
