// Package observe is what a check works with: a view of one stage, and the observations that it returns.
// A check keeps no baseline and decides nothing. The package compare does both.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Check asks the cluster its questions. An error ends the walk, so a request that fails is an observation instead.
type Check interface {
	Observe(ctx context.Context, view *View) ([]Observation, error)
}

// ErrControllerStuck means that a controller does not get to the user's objects. It fails the step.
var ErrControllerStuck = errors.New("a controller has not synced yet")

// State is what kind of answer the cluster gave.
type State string

// The states.
const (
	Accepted   State = "accepted"
	Refused    State = "refused"
	Unanswered State = "unanswered"
	// Skipped means that the cluster's condition kept the question from being asked, as a full quota does.
	Skipped State = "skipped"
	// Changed means that the answer itself shows a change, which its cause describes.
	Changed State = "changed"
	// Excluded means that the user, the provider or the step rules the question out, or that another result answers it.
	Excluded State = "excluded"
)

// Want is what the answer to a question should be.
type Want int

// The wants.
const (
	Acceptance Want = iota
	Refusal
	// SameAnswer is for a question whose answer is only compared. A difference is a change.
	SameAnswer
)

// Question names a result.
type Question struct {
	Suite, Subject, Name string
	Want                 Want
	// Key finds the question's baseline. Without one, Suite and Name do.
	Key string
}

// BaselineKey is Key, or its default.
func (q Question) BaselineKey() string { return cmp.Or(q.Key, q.Suite+" "+q.Name) }

// Answer is what the cluster did.
type Answer struct {
	State    State
	Message  string
	Causes   []refusal.Cause
	Evidence []report.Evidence
	// Stored is what an accepting cluster made of the request.
	Stored *Stored
	// Flaked says that it was accepted only on a retry.
	Flaked bool
	// Excuse, if set, says why this answer is no failure as long as it is the baseline's.
	Excuse string
	// UntilDrain ends the excuse with the first drain.
	UntilDrain bool
}

// Observation is one answer of the cluster to one question.
type Observation struct {
	Question
	Answer
	Labels  []string
	Seconds float64
	// Reference makes the answer the question's new baseline, and gives no result.
	Reference bool
	// CarriedFrom is the stage whose pass stands for this one, which did not ask.
	CarriedFrom string
	// AfterGap says that the stage before did not ask, and has no result to say so.
	AfterGap bool
	// Compared goes with SameAnswer.
	Compared *Compared
}

// ChangeKind is a change's kind in the report.
type ChangeKind string

// The kinds of change.
const (
	Restore    ChangeKind = "restore"
	Storage    ChangeKind = "object"
	Pod        ChangeKind = "pod"
	Controller ChangeKind = "controller"
	Metric     ChangeKind = "metric"
	Skip       ChangeKind = "skip"
	Apply      ChangeKind = "apply"
	Schema     ChangeKind = "schema"
	Rollout    ChangeKind = "rollout"
	WriteLoop  ChangeKind = "write-loop"
	Outage     ChangeKind = "outage"
	Drain      ChangeKind = "drain"
)

// Compared is what it takes to describe a difference between two answers.
type Compared struct {
	Kind   ChangeKind
	Object history.Ref
	// Set is the fields that the user set in what was sent.
	Set fields.Fields
	// Before and After go with the state Changed.
	Before, After string
	// Needs are what a rule or a dashboard asks of Exposed, the components' metrics.
	Needs   []metrics.Need
	Exposed metrics.ByComponent
}

// Record is what is remembered of a question. Its State is empty if it has not been asked.
type Record struct {
	State State `json:"state"`
	// Causes holds the IDs of the baseline's causes.
	Causes []string `json:"causes,omitempty"`
	Stored *Stored  `json:"stored,omitempty"`
	// Failing says that the last answer was a refusal, so that waiting long for another is pointless.
	Failing bool `json:"failing,omitempty"`
	// Reference says that it is for the very next step, and is not stored.
	Reference bool `json:"-"`
}

// Accept is an acceptance that stores nothing.
var Accept = Answer{State: Accepted}

// Exclude rules a question out.
func Exclude(reason string) Answer { return Answer{State: Excluded, Message: reason} }

// Because returns an answer with one cause.
func Because(state State, cause refusal.Cause, format string, args ...any) Answer {
	return Answer{State: state, Message: fmt.Sprintf(format, args...), Causes: []refusal.Cause{cause}}
}

// ChangeOf returns an observation in the state Changed.
func ChangeOf(kind ChangeKind, q Question, cause refusal.Cause) Observation {
	return Observation{Question: q, Answer: Because(Changed, cause, "%s", cause.Message), Compared: &Compared{Kind: kind}}
}

// Of is the answer that a request's error stands for. what begins its message.
func Of(err error, what string) Answer {
	if err == nil {
		return Accept
	}
	switch cause := refusal.Classify(err); cause.Reason {
	case refusal.NoDryRun:
		return Because(Skipped, cause, "%v", err)
	case refusal.NamespaceGone:
		return Exclude("its namespace has been deleted")
	case refusal.Quota:
		return Because(Skipped, cause, "there is no room in its quota: %v", err)
	case refusal.Unanswered, refusal.NoRights:
		return Because(Unanswered, cause, "the cluster gave no answer: %v", err)
	default:
		return Because(Refused, cause, "%s: %v", what, err)
	}
}

// OfCreate is Of for a dry-run create. A server looks for the name last of all, so "already exists" means that all else passed.
func OfCreate(err error, what string) Answer {
	if refusal.Is(err, refusal.AlreadyExists) {
		return Accept
	}
	return Of(err, what)
}

// Has reports whether the answer's first cause has one of the reasons.
func (a Answer) Has(reasons ...refusal.Reason) bool {
	return len(a.Causes) > 0 && slices.Contains(reasons, a.Causes[0].Reason)
}

// With adds evidence, unless its text is blank.
func (a Answer) With(title, text string) Answer {
	if strings.TrimSpace(text) != "" {
		a.Evidence = append(slices.Clip(a.Evidence), report.Evidence{Title: title, Text: text})
	}
	return a
}

// Worst makes one answer of several: the worst state among them, with each message and cause of that state.
func Worst(answers ...Answer) Answer {
	for _, state := range []State{Refused, Unanswered, Skipped, Accepted, Excluded} {
		worst := Answer{State: state}
		var lines []string
		for _, a := range answers {
			if a.State == state {
				lines, worst.Causes = append(lines, a.Message), append(worst.Causes, a.Causes...)
			}
		}
		if len(lines) > 0 {
			worst.Message = strings.TrimSpace(strings.Join(textutil.FirstFew(slices.Compact(lines), mostMessages), "\n"))
			return worst
		}
	}
	return Accept
}

const mostMessages = 10

// Ask times a question.
func Ask(q Question, answer func() Answer) Observation {
	started := time.Now()
	return Observation{Question: q, Answer: answer(), Seconds: time.Since(started).Seconds()}
}

// Each runs action for every item, several at a time, and returns all that they observe in the items' order.
func Each[T any](ctx context.Context, items []T, action func(T) []Observation) []Observation {
	observed := make([][]Observation, len(items))
	await.Each(ctx, items, func(n int, item T) { observed[n] = action(item) })
	return slices.Concat(observed...)
}
