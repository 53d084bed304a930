// Package refusals creates, as dry runs, the objects that the cluster must refuse.
package refusals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// policyLimit is how long a policy that has just been installed gets to take effect.
const policyLimit = 10 * time.Second

// Check is the check.
type Check []*observe.Object

// New returns the check of some objects.
func New(refused []manifest.Object) (c Check) {
	for _, read := range refused {
		o := observe.ObjectOf(read.DeepCopy())
		o.Source, c = read.Source, append(c, o)
	}
	observe.AssignTitles(c)
	return c
}

// subjectOf differs from the title of an installed object, whose name a bad variant may share.
func subjectOf(o *observe.Object) string { return o.Title + " (to be refused)" }

// Subjects places each object at its manifest.
func (c Check) Subjects() (subjects []report.Subject) {
	for _, o := range c {
		subjects = append(subjects, report.Subject{Title: subjectOf(o), Input: "to be refused", Namespace: o.Namespace}.At(o.Source))
	}
	return subjects
}

// Observe asks for each object.
func (c Check) Observe(ctx context.Context, view *observe.View) ([]observe.Observation, error) {
	lacksWebhooks := slices.ContainsFunc(view.Objects, func(r *observe.Reading) bool {
		return r.StandIn || r.Group == "admissionregistration.k8s.io" && r.Withheld != ""
	})
	dependsOn := view.RequestsDependOn(ctx)
	return observe.Each(ctx, c, func(o *observe.Object) []observe.Observation {
		question := observe.Question{Suite: report.SuiteWorkloads, Subject: subjectOf(o), Name: o.Title + " is refused", Want: observe.Refusal}
		observed := view.AskOrCarry(question, dependsOn, func() observe.Answer { return create(ctx, view, o) })
		if observed.State == observe.Accepted && observed.CarriedFrom == "" {
			observed.Message = fmt.Sprintf("%s must be refused, and kube-apiserver %s admits it.", o.Title, view.API.Release())
			if lacksWebhooks {
				observed.Excuse = "it gets in, but the logic of your webhooks does not run on simulated nodes"
			}
		}
		return []observe.Observation{observed}
	}), context.Cause(ctx)
}

func create(ctx context.Context, view *observe.View, o *observe.Object) observe.Answer {
	var err error
	admits := func(context.Context) error {
		// Without a manifest it gets no warnings, since it is meant to be bad.
		if _, err = view.API.Create(ctx, o.Manifest, &observe.Object{}, observe.DryRun); err == nil || refusal.Is(err, refusal.AlreadyExists) {
			return errors.New("it is admitted")
		}
		return nil
	}
	if admits(ctx) != nil && (view.IsBaseline() || view.Step.Entry != "") {
		_ = await.Within(ctx, policyLimit, admits) // The last answer is the one that counts.
	}
	if refusal.Is(err, refusal.Quota, refusal.NamespaceGone, refusal.NoDryRun) { // A quota is a rule too. The others show nothing of any.
		return observe.Because(observe.Refused, refusal.Classify(err), "%v", err)
	}
	return observe.OfCreate(err, o.Title)
}
