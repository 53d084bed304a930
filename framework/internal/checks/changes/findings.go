package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// kind is a change's kind in the report.
type kind string

const (
	kindRestore    kind = "restore"
	kindObject     kind = "object"
	kindPod        kind = "pod"
	kindController kind = "controller"
	kindMetric     kind = "metric"
)

var resultNames = map[kind]string{
	kindRestore: "could be restored", kindObject: "is stored as at the baseline", kindPod: "gets the same pods as at the baseline",
	kindController: "is handled as at the baseline", kindMetric: "finds its metrics",
}

// topic is one kind of question about one subject.
type topic struct {
	kind    kind
	subject string
}

// finding is one difference for one subject.
type finding struct {
	topic
	// cause is the same for every subject that this difference touches.
	cause                  string
	message, before, after string
	// usersOwn says that it affects something that the user set.
	usersOwn bool
}

func (f finding) key() string { return f.subject + " " + f.cause }

// findings is one stage's. It is safe for concurrent use.
type findings struct {
	mu   sync.Mutex
	list []finding
	// compared has an empty reason for a topic that was compared, and another for one that could not be.
	compared map[topic]string
}

func (f *findings) add(t topic, skipped string, found ...finding) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.compared == nil {
		f.compared = map[topic]string{}
	}
	f.compared[t], f.list = skipped, append(f.list, found...)
}

// group is one change: one cause, or several that touch the very same subjects.
type group struct {
	report.Change
	usersOwn bool
}

// groups shows each cause once, and first what affects the user's own fields.
func groups(list []finding) []*group {
	slices.SortStableFunc(list, func(a, b finding) int {
		return cmp.Or(strings.Compare(a.subject, b.subject), strings.Compare(string(a.kind), string(b.kind)), strings.Compare(a.cause, b.cause))
	})
	subjects := map[string][]string{}
	var firsts []finding
	usersOwn := map[string]bool{}
	for _, f := range list {
		if subjects[f.cause] == nil {
			firsts = append(firsts, f)
		}
		subjects[f.cause], usersOwn[f.cause] = append(subjects[f.cause], f.subject), usersOwn[f.cause] || f.usersOwn
	}
	var all []*group
	same := map[string]*group{}
	for _, f := range firsts {
		touched := slices.Compact(subjects[f.cause])
		key := fmt.Sprint(f.kind, f.message, touched)
		g := same[key]
		if g == nil {
			g = &group{Change: report.Change{Kind: string(f.kind), Subject: f.subject, Subjects: touched, Message: f.message + others(touched)}}
			same[key], all = g, append(all, g)
		}
		g.Before, g.After = strings.TrimSpace(g.Before+"\n"+f.before), strings.TrimSpace(g.After+"\n"+f.after)
		g.usersOwn = g.usersOwn || usersOwn[f.cause]
	}
	slices.SortStableFunc(all, func(a, b *group) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

func (g *group) rank() int {
	switch {
	case g.Kind == string(kindRestore):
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

// conclude reports the changes that begin in this stage, and returns the results.
func (c *check) conclude(status control.Status, found *findings) []report.Result {
	var fresh []finding
	freshTopics := map[string][]topic{}
	for _, f := range found.list {
		delete(found.compared, f.topic)
		if !c.Listed[f.key()] {
			fresh, freshTopics[f.subject] = append(fresh, f), append(freshTopics[f.subject], f.topic)
		}
	}
	for _, f := range fresh {
		c.Listed[f.key()] = true
	}
	var results []report.Result
	failed := map[topic]int{}
	for _, g := range groups(fresh) {
		g.Stage, g.Step = status.StageID, string(status.Step.Kind)
		c.changed(g.Change)
		for _, subject := range g.Subjects {
			t := topic{kind(g.Kind), subject}
			if !slices.Contains(freshTopics[subject], t) { // A bare pod shares its causes with templates.
				t = freshTopics[subject][0]
			}
			n, known := failed[t]
			if !known {
				n, failed[t], results = len(results), len(results), append(results, t.result(report.Failed, ""))
			}
			results[n].Message = strings.TrimSpace(results[n].Message + "\n" + g.Message + "\n" + g.Diff())
		}
	}
	if !c.Plan.Strict {
		results = nil
	}
	return append(results, c.unchanged(found)...)
}

// unchanged gives the results of the topics without a finding. Only restores have any without --strict.
func (c *check) unchanged(found *findings) []report.Result {
	var results []report.Result
	for t, skipped := range found.compared {
		switch {
		case t.kind != kindRestore && !c.Plan.Strict:
		case skipped != "":
			results = append(results, t.result(report.Skipped, skipped))
		default:
			results = append(results, t.result(report.Passed, ""))
		}
	}
	slices.SortFunc(results, func(a, b report.Result) int { return strings.Compare(a.Name, b.Name) })
	return results
}

func (t topic) result(status report.Status, message string) report.Result {
	return report.Result{
		Suite: report.SuiteChanges, Subject: t.subject, Name: t.subject + " " + resultNames[t.kind], Status: status, Message: message,
	}
}
