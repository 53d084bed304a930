// Package changes asks the questions whose answers are only compared with the baseline's. It knows no list of changes.
package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
)

// Check is the check.
type Check struct {
	// Pages returns the metrics page of each instance of the components.
	Pages func(ctx context.Context) (map[skew.Component][]string, error)
	// Upcoming is the objects of the entries' next releases, for which the baseline must answer too.
	Upcoming []*unstructured.Unstructured
	// early is the pages from before anything of the user's was installed.
	early    map[skew.Component][]string
	earlyErr error
	// unasked holds the kinds of question that the last stage left out.
	unasked map[observe.ChangeKind]bool
}

var resultNames = map[observe.ChangeKind]string{
	observe.Restore: "could be restored", observe.Storage: "is stored as at the baseline", observe.Pod: "gets the same pods as at the baseline",
	observe.Controller: "is handled as at the baseline", observe.Metric: "finds its metrics",
}

func newObservation(kind observe.ChangeKind, subject string) observe.Observation {
	question := observe.Question{Suite: report.SuiteChanges, Subject: subject, Name: subject + " " + resultNames[kind], Want: observe.SameAnswer}
	return observe.Observation{Question: question, Compared: &observe.Compared{Kind: kind}}
}

// question is one thing that is asked about one object.
type question struct {
	observe.Observation
	*observe.Reading
}

func newQuestion(kind observe.ChangeKind, r *observe.Reading) *question {
	q := &question{newObservation(kind, r.Title), r}
	q.Key, q.Compared.Object = strings.TrimSpace(fmt.Sprint(kind, " ", r.Title, " ", r.Revision)), r.Ref
	return q
}

// take adds an answer. Of two, only what they agree on counts.
func (q *question) take(answer observe.Answer) {
	if q.Stored != nil && answer.Stored != nil {
		answer.Stored = observe.Agreed(q.Stored, answer.Stored)
	}
	q.Answer = answer
}

// Observe asks every question once, and a second time if it is new or its answer
// differs. The metrics are read around that work, which is the same in every stage.
func (c *Check) Observe(ctx context.Context, view *observe.View) (observed []observe.Observation, _ error) {
	objects := slices.DeleteFunc(slices.Clone(view.Objects), func(r *observe.Reading) bool { return r.Manifest == nil || !r.Installed() || r.Shared })
	ofServer, ofControllers, unasked := view.Asks(), view.Asks(skew.ControllerManager), c.unasked
	c.unasked = map[observe.ChangeKind]bool{
		observe.Restore: !ofServer, observe.Storage: !ofServer, observe.Pod: !ofServer,
		observe.Controller: !ofControllers, observe.Metric: !view.Asks(metrics.Components()...),
	}
	if ofServer {
		observed = restoreAll(ctx, view.API, objects)
	}
	if view.IsBaseline() && view.Next == nil { // No later stage could differ.
		return observed, context.Cause(ctx)
	}
	var questions []*question
	for _, r := range objects {
		hasTemplate := len(r.TemplatePath()) > 0
		for kind, wanted := range map[observe.ChangeKind]bool{
			observe.Storage: ofServer && canBeRenamed(r), observe.Pod: ofServer && hasTemplate, observe.Controller: ofControllers && hasTemplate,
		} {
			if wanted {
				questions = append(questions, newQuestion(kind, r))
			}
		}
	}
	reading := c.beginMetrics(ctx, view, objects)
	ask(ctx, view, questions)
	reading.read(ctx)
	ask(ctx, view, slices.DeleteFunc(slices.Clone(questions), func(q *question) bool { return q.Stored == nil || !view.Baseline.Differs(q.Key, q.Stored) }))
	for _, q := range questions {
		observed = append(observed, q.Observation)
	}
	observed = append(observed, reading.observe(ctx)...)
	for n, o := range observed {
		observed[n].AfterGap = unasked[o.Compared.Kind]
	}
	slices.SortFunc(observed, func(a, b observe.Observation) int { return strings.Compare(a.Name, b.Name) })
	return observed, context.Cause(ctx)
}

func ask(ctx context.Context, view *observe.View, questions []*question) {
	isOfController := func(q *question) bool { return q.Compared.Kind == observe.Controller }
	var asking sync.WaitGroup
	asking.Go(func() {
		await.Each(ctx, slices.DeleteFunc(slices.Clone(questions), isOfController), func(_ int, q *question) { q.take(askServer(ctx, view.API, q)) })
	})
	askControllers(ctx, view, slices.DeleteFunc(slices.Clone(questions), func(q *question) bool { return !isOfController(q) }))
	asking.Wait()
}
