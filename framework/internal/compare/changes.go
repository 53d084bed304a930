package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
	"github.com/skewwalk/skewwalk/framework/internal/metrics"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// difference is one way in which one subject's answer differs from the baseline's.
type difference struct {
	kind    observe.ChangeKind
	subject string
	// cause is the same for every subject that it touches.
	cause                          string
	message, remedy, before, after string
	// usersOwn says that it affects something that the user set.
	usersOwn bool
	// afterGap says that the stage before did not ask.
	afterGap bool
	// result is the position of its result, under --strict.
	result int
}

// otherAnswer describes an answer of another state. A cause that a failure reports is no change beside it.
func (c *comparison) otherAnswer(o observe.Observation) []difference {
	d := difference{subject: cmp.Or(o.Subject, o.Name), before: string(c.baseline.Record(o.BaselineKey()).State), after: o.Message}
	cause := refusal.NewCause(refusal.Other, o.Message)
	if len(o.Causes) > 0 {
		cause = o.Causes[0]
	}
	switch {
	case c.failed[cause.ID]:
		return nil
	case o.State == observe.Skipped:
		d.kind, d.before, d.after = observe.Skip, "passed", "skipped: "+o.Name
		d.message = "It was checked at the baseline, and now cannot be: " + o.Message
	case o.State == observe.Accepted:
		d.kind, d.message, d.after = o.Compared.Kind, "The API server now accepts what it refused at the baseline.", string(o.State)
	default:
		d.kind = o.Compared.Kind
		d.message, d.after, _ = strings.Cut(o.Message, ": ")
		d.message += "."
	}
	d.cause = string(d.kind) + " " + cause.ID
	return []difference{d}
}

var storedMessages = map[observe.ChangeKind]string{
	observe.Storage:    "The API server now stores it differently when it is created.",
	observe.Pod:        "The API server now makes a different pod from its template.",
	observe.Apply:      "Its next apply would erase what another writer has set.",
	observe.Controller: "Its controller now handles a new one differently.",
}

// otherContent compares two acceptances. A question about metrics that no component has does not apply.
func (c *comparison) otherContent(o observe.Observation) (found []difference, applies bool) {
	kind, ref := o.Compared.Kind, o.Compared.Object
	if kind == observe.Metric {
		return c.lostMetrics(o)
	}
	before := c.records[o.BaselineKey()].Stored
	paths := observe.Differences(before, o.Stored, c.baseline.key)
	usersOwn := slices.ContainsFunc(paths, func(path string) bool { _, set := o.Compared.Set[path]; return set })
	for _, path := range slices.DeleteFunc(paths, fields.IsSize) {
		d := difference{kind: kind, subject: o.Subject, message: storedMessages[kind], usersOwn: usersOwn}
		d.before, d.after = lineOf(before, path), lineOf(o.Stored, path)
		if kind == observe.Apply { // Its answer is what would be lost.
			if d.before, d.after, d.usersOwn = d.after, "", true; d.before == "" {
				continue
			}
		}
		general, inPod := kube.GeneralPath(path)
		switch {
		case kind == observe.Controller:
			d.cause = strings.TrimPrefix(ref.Kind, "Cron") + d.before + d.after
		case kind == observe.Pod || ref.Is("", "Pod") || len(ref.TemplatePath()) > 0 && inPod:
			d.cause = "Pod " + general
		default:
			d.cause = ref.Kind + " " + general
		}
		found = append(found, d)
	}
	return found, true
}

func lineOf(stored *observe.Stored, path string) string {
	value, present := stored.Fields[path]
	if !present {
		return ""
	}
	return path + ": " + value
}

func (c *comparison) lostMetrics(o observe.Observation) (found []difference, applies bool) {
	before := c.baseline.Exposed
	if before == nil {
		before = o.Compared.Exposed
	}
	for _, need := range o.Compared.Needs {
		losses, isExposed := metrics.Losses(need, before, o.Compared.Exposed)
		applies = applies || isExposed
		for _, l := range losses {
			found = append(found, difference{
				kind: observe.Metric, subject: o.Subject, cause: l.Message, message: l.Message, before: l.Before, after: l.After, usersOwn: true,
			})
		}
	}
	return found, applies
}

// change is one cause, or several that touch the very same subjects.
type change struct {
	report.Change
	usersOwn bool
	results  []int
}

func (c *comparison) addChanges() {
	for _, g := range groups(c.differences) {
		g.Stage, g.Step = c.stage.ID, string(c.stage.Step.Kind)
		c.Changes = append(c.Changes, g.Change)
		if !c.strict {
			continue
		}
		cause := g.Cause()
		for _, n := range slices.Compact(slices.Sorted(slices.Values(g.results))) {
			result := &c.Results[n]
			if result.Status != report.Failed {
				result.Status, result.Message = report.Failed, ""
			}
			result.Message, result.Causes = strings.TrimSpace(result.Message+"\n"+cause.Message), append(result.Causes, cause)
		}
	}
}

// groups shows each cause once, and first what affects the user's own fields.
func groups(list []difference) []*change {
	slices.SortStableFunc(list, func(a, b difference) int {
		return cmp.Or(strings.Compare(a.subject, b.subject), strings.Compare(string(a.kind), string(b.kind)), strings.Compare(a.cause, b.cause))
	})
	var causes []string
	byCause := map[string][]difference{}
	for _, d := range list {
		if byCause[d.cause] == nil {
			causes = append(causes, d.cause)
		}
		byCause[d.cause] = append(byCause[d.cause], d)
	}
	var all []*change
	same := map[string]*change{}
	for _, cause := range causes {
		first := byCause[cause][0]
		var touched []string
		for _, d := range byCause[cause] {
			touched = append(touched, d.subject)
		}
		touched = slices.Compact(touched)
		key := fmt.Sprint(first.kind, first.message, touched)
		g := same[key]
		if g == nil {
			g = &change{Change: report.Change{Kind: string(first.kind), Subject: first.subject, Subjects: touched, Remedy: first.remedy}}
			g.ID, g.Message = refusal.Named("", cause).ID, first.message+others(touched)
			same[key], all = g, append(all, g)
		}
		g.Before, g.After = strings.TrimSpace(g.Before+"\n"+first.before), strings.TrimSpace(g.After+"\n"+first.after)
		for _, d := range byCause[cause] {
			g.usersOwn, g.AfterGap, g.results = g.usersOwn || d.usersOwn, g.AfterGap || d.afterGap, append(g.results, d.result)
		}
	}
	slices.SortStableFunc(all, func(a, b *change) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

func (g *change) rank() int {
	switch {
	case g.Kind == string(observe.Restore):
		return 0
	case g.usersOwn:
		return 1
	}
	return 2
}

func others(subjects []string) string {
	const most = 3
	rest := subjects[1:]
	switch {
	case len(rest) == 0:
		return ""
	case len(rest) > most:
		return fmt.Sprintf(" It touches %d in all, such as %s.", len(subjects), strings.Join(rest[:most], ", "))
	}
	return fmt.Sprintf(" It touches %d in all: also %s.", len(subjects), strings.Join(rest, ", "))
}
