// Package sources checks what the user's objects come from. At every stage it
// renders each chart again, and sends the result and the hooks as dry runs.
package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/input/gitops"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Check is the check. Unresolved is what the GitOps folders ask for and the run lacks.
type Check struct{ Unresolved []gitops.Skipped }

// Observe asks for each source, and says of each unresolved one that it has no answer.
func (c Check) Observe(ctx context.Context, view *observe.View) ([]observe.Observation, error) {
	dependsOn := view.RequestsDependOn(ctx)
	observed := observe.Each(ctx, view.Sources, func(s observe.Source) []observe.Observation { return askSource(ctx, view, s, dependsOn) })
	return append(observed, c.unresolved()...), context.Cause(ctx)
}

func askSource(ctx context.Context, view *observe.View, s observe.Source, dependsOn []skew.Component) (observed []observe.Observation) {
	api := view.API
	question := func(name string) observe.Question {
		return observe.Question{Suite: report.SuiteWorkloads, Subject: s.Title, Name: s.Title + " " + name}
	}
	ask := func(name string, answer func() observe.Answer) {
		observed = append(observed, view.AskOrCarry(question(name), dependsOn, answer))
	}
	if s.Bundle != nil {
		ask("supports this release", func() observe.Answer { return supports(ctx, view, s.Bundle) })
		if s.Replaced != nil {
			ask("replaces the release before it", func() observe.Answer { return ofBundle(s.Bundle.Follows(s.Replaced)) })
		}
		return observed
	}
	name, what := "could be synced", fmt.Sprintf("a sync of the chart %s would fail", s.Chart)
	if s.HelmRelease != "" {
		name, what = "could be upgraded", fmt.Sprintf("helm upgrade of the release %s, with the chart %s, would fail", s.HelmRelease, s.Chart)
	}
	if err := s.NotInstalled; err != nil {
		message := "it could not be installed: " + textutil.Shorten(err.Error(), 2000)
		ask(name, func() observe.Answer {
			return observe.Because(observe.Unanswered, refusal.Classify(err).Saying(message), "%s", message)
		})
		return observed
	}
	render := sync.OnceValues(func() (observe.Rendering, error) { return s.Render(ctx) })
	if s.Chart != "" {
		ask(name, func() observe.Answer {
			next, err := render()
			if err == nil {
				return sendObjects(ctx, api, next, what)
			}
			answer := observe.Of(err, what)
			if answer.Message = textutil.Shorten(answer.Message, 8000); answer.Has(refusal.NotServed) {
				answer.Causes = append(answer.Causes, refusal.NotServedIn(err.Error())...)
			}
			return answer
		})
	}
	const createsHooks = "could create its hooks"
	if carried, is := view.Carry(question(createsHooks), dependsOn...); is {
		return append(observed, carried)
	}
	if !view.Asks(dependsOn...) && view.Baseline.Record(question(createsHooks).BaselineKey()).State == "" {
		return observed // It has no hooks.
	}
	if next, _ := render(); len(next.Hooks) > 0 {
		ask(createsHooks, func() observe.Answer { return sendHooks(ctx, api, next.Hooks) })
	}
	return observed
}

// Send is the answer to all that a chart would send, as dry runs.
func Send(ctx context.Context, api observe.API, next observe.Rendering) observe.Answer {
	for _, update := range next.Objects {
		if o := update.Rendered; o.Is("", "Service") {
			o.Manifest = copies.Unallocated(o.Manifest)
		}
	}
	return observe.Worst(sendObjects(ctx, api, next, "it is refused"), sendHooks(ctx, api, next.Hooks))
}

// sendObjects sends the patch or the create that each object would get.
func sendObjects(ctx context.Context, api observe.API, next observe.Rendering, what string) observe.Answer {
	answers, peers := make([]observe.Answer, len(next.Objects)), make([]*observe.Object, len(next.Objects))
	for n, update := range next.Objects {
		peers[n] = update.Rendered
	}
	await.Each(ctx, next.Objects, func(n int, update observe.Update) {
		var err error
		if update.Installed == nil {
			err = create(ctx, api, update.Rendered, peers)
		} else {
			_, err = api.Apply(ctx, update.Rendered, update.Installed.Manifest, nil, observe.DryRun)
		}
		answers[n] = observe.Of(err, what+": "+update.Rendered.String())
	})
	return observe.Worst(answers...)
}

func sendHooks(ctx context.Context, api observe.API, hooks []*observe.Object) observe.Answer {
	answers := make([]observe.Answer, len(hooks))
	await.Each(ctx, hooks, func(n int, o *observe.Object) {
		err := create(ctx, api, o, hooks)
		if strings.HasPrefix(o.Manifest.GetAnnotations()["helm.sh/hook"], "test") && refusal.Is(err, refusal.Denied, refusal.Missing) {
			err = nil // A policy may well refuse a test pod that nobody runs.
		}
		answers[n] = observe.Of(err, "the API server refuses a hook: "+o.String())
	})
	return observe.Worst(answers...)
}

// create sends a new object. What it needs of its peers is absent, since they are only dry runs too.
func create(ctx context.Context, api observe.API, o *observe.Object, peers []*observe.Object) error {
	hasPeer := func(kind, value string, path ...string) bool {
		return slices.ContainsFunc(peers, func(p *observe.Object) bool { return p.Kind == kind && kube.Text(p.Manifest.Object, path...) == value })
	}
	content := o.Manifest.DeepCopy()
	if o.Is("", "Pod") && hasPeer("ServiceAccount", kube.Text(content.Object, "spec", "serviceAccountName"), "metadata", "name") {
		unstructured.RemoveNestedField(content.Object, "spec", "serviceAccountName")
		unstructured.RemoveNestedField(content.Object, "spec", "serviceAccount")
	}
	_, err := api.Create(ctx, content, o, observe.DryRun)
	switch {
	case refusal.Is(err, refusal.AlreadyExists, refusal.Quota):
	case refusal.Is(err, refusal.NamespaceGone) && hasPeer("Namespace", o.Namespace, "metadata", "name"):
	case refusal.Is(err, refusal.NotServed) && hasPeer("CustomResourceDefinition", o.Group, "spec", "group"):
	case refusal.Is(err, refusal.NamespaceGone): // Here nobody has deleted it.
		return refusal.Error{Cause: refusal.Named(refusal.Missing, o.Namespace), Err: err}
	default:
		return err
	}
	return nil
}
