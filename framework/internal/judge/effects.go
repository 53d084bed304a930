package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
)

// effects is the declared effects, arranged for looking up.
type effects struct {
	all      []history.Effect
	evicted  map[types.UID]bool
	byUser   map[string]*history.Effect
	declared map[declaration]bool
	// byKind is in the order of the effects' starts, and longest has the duration of each kind's longest.
	byKind  map[history.EffectKind][]*history.Effect
	longest map[history.EffectKind]time.Duration
}

// declaration is an effect that holds for a whole stage or, without one, for the whole walk. of is its node or its program.
type declaration struct {
	kind      history.EffectKind
	stage, of string
}

func indexEffects(all []history.Effect) effects {
	e := effects{
		all: all, evicted: map[types.UID]bool{}, byUser: map[string]*history.Effect{}, declared: map[declaration]bool{},
		byKind: map[history.EffectKind][]*history.Effect{}, longest: map[history.EffectKind]time.Duration{},
	}
	for n := range all {
		effect := &all[n]
		e.byKind[effect.Kind] = append(e.byKind[effect.Kind], effect)
		e.longest[effect.Kind] = max(e.longest[effect.Kind], effect.To.Sub(effect.From))
		e.declared[declaration{effect.Kind, effect.Stage, effect.Node}] = true
		e.declared[declaration{kind: effect.Kind, of: effect.Program}] = true
		if effect.Kind == history.AddsNode || effect.Kind == history.RemovesNode {
			e.declared[declaration{kind: effect.Kind, stage: effect.Stage}], e.declared[declaration{kind: effect.Kind, of: effect.Node}] = true, true
		}
		for _, pod := range effect.Pods {
			e.evicted[pod] = true
		}
		if effect.User != "" {
			e.byUser[effect.User] = effect
		}
	}
	for _, list := range e.byKind {
		slices.SortStableFunc(list, func(a, b *history.Effect) int { return a.From.Compare(b.From) })
	}
	return e
}

// during returns the first effect of a kind that overlaps an interval and matches, or nil.
func (e effects) during(kind history.EffectKind, from, to time.Time, matches func(*history.Effect) bool) *history.Effect {
	list, earliest := e.byKind[kind], from.Add(-e.longest[kind])
	n, _ := slices.BinarySearchFunc(list, earliest, func(effect *history.Effect, at time.Time) int { return effect.From.Compare(at) })
	for ; n < len(list) && !list[n].From.After(to); n++ {
		if list[n].Overlaps(from, to) && matches(list[n]) {
			return list[n]
		}
	}
	return nil
}

// cause is a writer, with the effect that covers it if one does.
type cause struct {
	by     history.Writer
	effect *history.Effect
}

func (j *judge) causeOf(by history.Writer, at time.Time) cause {
	if by.User != "" {
		return cause{by, j.effects.byUser[by.User]}
	}
	return cause{by, j.effects.during(history.RunsCommand, at, at, func(e *history.Effect) bool { return e.User == "" })}
}

// isOwn reports whether the write was skewwalk's harmless update.
func (c cause) isOwn() bool { return c.by.User == history.Self }

// name names a writer for a message, or returns "" if nothing is known of it.
func (j *judge) name(by history.Writer) string {
	var details []string
	if by.User != "" && by.User != history.Self {
		details = append(details, "user "+by.User)
	}
	if by.Manager != "" {
		details = append(details, "field manager "+by.Manager)
	}
	switch programs := j.programs[by.User]; {
	case by.Server:
		return "the API server itself, which reads the stored object differently,"
	case by.User == history.Self:
		return "the API server or its admission, during an update of an annotation,"
	case len(programs) > 0:
		return fmt.Sprintf("the program %s (%s)", strings.Join(programs, " or "), strings.Join(details, ", "))
	case len(details) == 2:
		return fmt.Sprintf("the %s (%s)", details[0], details[1])
	case len(details) == 1:
		return "the " + details[0]
	}
	return ""
}

// covered notes a disturbance that has a cause, and reports whether an effect covers that.
// What a command did is the user's own, and is worth a warning.
func (j *judge) covered(o *object, c cause, did string) bool {
	switch {
	case c.effect == nil:
		return false
	case c.effect.Kind != history.RunsCommand:
	case c.effect.User == "":
		j.warnf("while %s ran, somebody %s %s", c.effect.By, did, o.Object)
		o.cannotTell(fmt.Sprintf("it was disturbed while %s ran, and without an audit log that may or may not be the cause", c.effect.By))
	default:
		j.warnf("%s %s %s", c.effect.By, did, o.Object)
	}
	return true
}

// request is the last covered write to something that objects or pods need.
type request struct {
	cause
	clock   int
	deletes bool
}

func (j *judge) seeRequest(r history.Request, at time.Time) {
	c := j.causeOf(r.By, at)
	if c.effect == nil {
		return
	}
	if j.requests == nil {
		j.requests = map[history.Target]request{}
	}
	if j.wrote[r.By.User] = true; j.stage != string(skew.StepBaseline) && (r.Custom || r.Verb == "update" || r.Verb == "patch") {
		j.noteCommandsWrite(c, r.Namespace, at)
	}
	j.requests[r.Target] = request{c, j.clock, strings.HasPrefix(r.Verb, "delete")}
}

// requestFor returns a covered request to one of needs that came after the object was last at rest.
func (j *judge) requestFor(o *object, needs []history.Target) (request, bool) {
	for _, target := range needs {
		if r, found := j.requests[target]; found && r.clock > o.settledAt {
			return r, true
		}
	}
	return request{}, false
}
