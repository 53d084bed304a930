package objects

import (
	"cmp"

	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// Subjects places each object at its manifest. One from a fetched chart has none
// among the user's files, and is placed at what asks for the chart.
func (s suite) Subjects() []report.Subject {
	asksForChart := map[string]string{}
	for _, e := range s.Entries {
		release := s.Current(e).Chart
		if release != nil && release.Chart.Source() == "" {
			asksForChart[e.Name] = e.Place
		}
	}
	subjects := make([]report.Subject, len(s.Objects))
	for n, o := range s.Objects {
		subject := report.Subject{Title: o.Title, Input: cmp.Or(o.Entry, "watched"), Namespace: o.Namespace}
		subjects[n] = subject.At(cmp.Or(asksForChart[o.Entry], o.Source))
	}
	return subjects
}
