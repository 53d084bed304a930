package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/judge"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// write asks the questions that write. All but the update are dry runs, which pass through admission and
// validation yet cannot undo what an autoscaler, an operator or a set-up command has done to the object.
func (a *asking) write(ctx context.Context, r *observe.Reading) (observed []observe.Observation) {
	if r.Watched {
		return nil
	}
	ask := func(name string, question func(context.Context, *observe.Reading) observe.Answer, alsoOn ...skew.Component) observe.Observation {
		answer := func() observe.Answer { return question(ctx, r) }
		if r.Live == nil { // Whatever has become of it, the last answer does not hold.
			return observe.Ask(r.Question(name), answer)
		}
		return a.AskOrCarry(r.Question(name), slices.Concat(a.ofRequests, alsoOn), answer)
	}
	update := sync.OnceValue(func() observe.Observation {
		if r.TemplatePath() != nil || r.Custom() { // A new controller may take the update for a reason to replace pods.
			return ask(judge.TakesUpdate, a.update, skew.ControllerManager)
		}
		return ask(judge.TakesUpdate, a.update)
	})
	if r.Manager == "" { // Once the update is accepted, an empty patch need not be sent.
		update()
	}
	var applied *unstructured.Unstructured
	observed = append(observed, ask(appliesAgain, func(ctx context.Context, r *observe.Reading) (answer observe.Answer) {
		applied, answer = a.applyAgain(ctx, r)
		return answer
	}))
	if r.Manager != "" && r.Live != nil && applied != nil && observed[0].State == observe.Accepted && !r.Is("", "Secret") {
		lost := erased(r, applied)
		_, lost.AfterGap = a.Baseline.PassedAt(observed[0].Suite, observed[0].Name)
		observed = append(observed, lost)
	}
	observed = append(observed, update())
	if r.Installed() && a.Oldest.Release() != a.Newest.Release() {
		observed = append(observed, ask(oldWrite, a.writeThroughOldest))
	}
	return append(observed, ask(creatable, a.create))
}

func (a *asking) applyAgain(ctx context.Context, r *observe.Reading) (*unstructured.Unstructured, observe.Answer) {
	switch {
	case r.Withheld != "" && r.Cause != nil:
		return nil, observe.Because(observe.Unanswered, *r.Cause, "%s", r.Withheld)
	case r.Withheld != "":
		return nil, notInstalled(r)
	}
	applied, err := a.API.Apply(ctx, r.Object, r.Manifest, r.Live, observe.DryRunOnce)
	// What could not be installed is asked again, since a later stage may refuse it for another reason.
	if r.Refused != "" && (a.IsBaseline() || a.Step.Entry == r.Entry || refusal.Is(err, refusal.Quota, refusal.NamespaceGone)) {
		cause, state := ptr.Deref(r.Cause, refusal.NewCause(refusal.Other, r.Refused)), observe.Refused
		if cause.Reason == refusal.Unanswered || cause.Reason == refusal.NoRights {
			state = observe.Unanswered
		}
		return nil, observe.Because(state, cause, "%s could not be installed: %s", r.Ref, r.Refused)
	}
	switch {
	case r.Refused != "":
		return nil, observe.Of(err, r.String()+" could not be installed")
	case err == nil && r.Origin != nil:
		return applied, a.applyAsWriters(ctx, r)
	}
	return applied, observe.Of(err, r.String()+" cannot be applied again")
}

// erased is what an apply on the server would remove of the live object. It takes a whole map or list that
// the server treats as one value, and a release may begin to. Helm adds metadata that no manifest has.
func erased(r *observe.Reading, applied *unstructured.Unstructured) observe.Observation {
	q := observe.Question{Suite: report.SuiteChanges, Subject: r.Title, Name: r.Title + " loses nothing to an apply", Want: observe.SameAnswer}
	q.Key = q.Name + " " + r.Revision
	lost, kept := fields.Of(r.Live), fields.Of(applied)
	maps.DeleteFunc(lost, func(path, _ string) bool {
		_, stays := kept[path]
		return stays || strings.HasPrefix(path, "metadata.")
	})
	answer := observe.Answer{State: observe.Accepted, Stored: &observe.Stored{Fields: lost}}
	return observe.Observation{Question: q, Answer: answer, Compared: &observe.Compared{Kind: observe.Apply, Object: r.Ref}}
}

// applyAsWriters asks for each API version that a restored object's writers used in the source.
func (a *asking) applyAsWriters(ctx context.Context, r *observe.Reading) observe.Answer {
	answers := []observe.Answer{observe.Accept}
	for _, w := range r.Origin.Writers {
		if w.APIVersion != r.GVK().GroupVersion().String() {
			what := fmt.Sprintf("%s cannot be applied again by %s, which wrote it in the source", r.Ref, w.Name)
			answers = append(answers, observe.Of(a.API.GetAs(ctx, r.Object, w.APIVersion), what))
		}
	}
	return observe.Worst(answers...)
}

func (a *asking) update(ctx context.Context, r *observe.Reading) observe.Answer {
	if !r.Installed() {
		return notInstalled(r)
	}
	err := a.Updater.Update(ctx, r.Object)
	if refusal.Is(err, refusal.NotFound, refusal.NotServed) {
		return observe.Exclude("it no longer exists")
	}
	return observe.Of(err, r.String()+" cannot be updated")
}

// writeThroughOldest compares what the newest and the oldest server would store. An
// old server drops the fields that it does not know from whatever it writes.
func (a *asking) writeThroughOldest(ctx context.Context, r *observe.Reading) observe.Answer {
	viaNewest, err := a.Newest.Apply(ctx, r.Object, r.Manifest, nil, observe.DryRun)
	if answer := observe.Of(err, "the newest API server does not take it"); answer.State == observe.Refused {
		return observe.Exclude(answer.Message)
	} else if err != nil {
		return answer
	}
	viaOldest, err := a.Oldest.Apply(ctx, r.Object, r.Manifest, nil, observe.DryRun)
	if refusal.Is(err, refusal.NotServed) {
		return observe.Exclude(err.Error())
	} else if err != nil {
		return observe.Of(err, fmt.Sprintf("%s cannot be written through kube-apiserver %s", r.Ref, a.Oldest.Release()))
	}
	selection := fields.Select(r.Manifest)
	had, has := selection.Of(viaNewest, nil), selection.Of(viaOldest, nil)
	var lines, paths []string
	for _, path := range slices.Sorted(maps.Keys(had)) {
		if _, kept := has[path]; !kept && !fields.IsSize(path) {
			general, _ := kube.GeneralPath(path)
			lines, paths = append(lines, fmt.Sprintf("- %s: %s", path, had[path])), append(paths, general)
		}
	}
	if len(lines) == 0 {
		return observe.Accept
	}
	diff := strings.Join(lines, "\n")
	return observe.Because(observe.Refused, refusal.Named(refusal.Other, fmt.Sprint("erased ", paths)),
		"%s has fields through kube-apiserver %s that any write through %s erases, without an error:\n%s",
		r.Ref, a.Newest.Release(), a.Oldest.Release(), diff).With("Diff", diff)
}

// create creates the object under its own name, as a dry run.
func (a *asking) create(ctx context.Context, r *observe.Reading) observe.Answer {
	if r.Shared {
		return observe.Exclude("it was there before, so its manifest may be only a part of it")
	}
	if r.Refused != "" || r.Withheld != "" && (r.Custom() || r.Cause != nil) {
		return notInstalled(r)
	}
	_, err := a.API.Create(ctx, copies.Unallocated(r.Manifest), r.Object, observe.DryRunOnce)
	if refusal.Is(err, refusal.NotServed) && r.Installed() {
		return observe.Exclude(`its API is not served, as "applies again" reports`)
	}
	return observe.OfCreate(err, r.String()+" could not be created on a new cluster")
}
