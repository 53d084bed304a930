package charts

import (
	"context"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/framework/internal/input"
	"github.com/skewwalk/skewwalk/framework/internal/input/chart"
	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/plan"
	"github.com/skewwalk/skewwalk/framework/internal/input/snapshot"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// installReleases makes an entry of each Helm release in a snapshot whose objects a step has broken. The entry takes
// the place of those objects, so that it can be upgraded. It returns the broken subjects of each new entry.
func (s *search) installReleases(ctx context.Context, broken []report.Subject) map[string][]string {
	titleAt := map[string]string{}
	for _, subject := range broken {
		titleAt[subject.Place()] = subject.Title
	}
	request, subjects := s.run.Request, map[string][]string{}
	for _, release := range s.run.Copy.HelmReleases {
		var titles []string
		for _, o := range s.run.Copy.Objects {
			if title := titleAt[o.Source]; title != "" && release.Owns(o) {
				titles = append(titles, title)
			}
		}
		if len(titles) == 0 {
			continue
		}
		name := fmt.Sprint("helm-release-", len(subjects)+1)
		if repository := s.repositoryOf(ctx, release); repository != "" {
			helm := &plan.Chart{Chart: release.Chart, Release: release.Name, Repository: repository, Version: release.Version, Set: release.Set}
			request.Plan.Install = append(slices.Clip(request.Plan.Install), plan.Entry{Name: name, Namespace: release.Namespace, Source: plan.Source{Helm: helm}})
			subjects[name] = titles
			continue
		}
		s.Lines = append(s.Lines, fmt.Sprintf("The Helm release %s/%s has the chart %s %s, and its record names no repository. "+
			"To search its later versions, give explain --source chart://%[3]s=PATH_OR_URL.", release.Namespace, release.Name, release.Chart, release.Version))
	}
	if len(subjects) == 0 {
		return nil
	}
	withReleases, err := input.Prepare(ctx, request)
	if err == nil {
		err = withReleases.FindEngine(ctx)
	}
	if err != nil {
		s.Lines = append(s.Lines, fmt.Sprintf("The snapshot's Helm releases were not searched: %v. %s", err, giveValues))
		return nil
	}
	s.run = withReleases
	return subjects
}

const giveValues = "A snapshot keeps only the switches and small numbers among a release's values: add the chart to the plan, with what \"helm get values\" prints."

// repositoryOf returns the first --source that has a release's chart in its very version, or "".
func (s *search) repositoryOf(ctx context.Context, release snapshot.HelmRelease) string {
	mirrors := download.From(ctx).Mirrors
	n := slices.IndexFunc(mirrors, func(m download.Mirror) bool {
		_, err := s.loader.Load(ctx, chart.Reference{Chart: release.Chart, Repository: m.Target, Version: release.Version, Dir: s.run.Plan.WorkDir})
		return err == nil
	})
	if n < 0 {
		return ""
	}
	return mirrors[n].Target
}
