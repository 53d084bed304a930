package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// maxChanges is how many changed fields a message shows. The evidence has all.
const maxChanges = 10

// findings is what happened to one object in one stage that no effect covers.
type findings struct {
	edits                []edit
	deletedBy, createdBy *cause
	// lost and moved name its pods that went without a cause, and with a drain.
	lost, moved, restarts []string
	rolledOut, gotPod     bool
	podLines              []string
	lastLost              types.UID
	// podCause is who first made its pods go, and podAction is how.
	podCause  *cause
	podAction string
	// afterUpdate says that they first went after a harmless update.
	afterUpdate bool
	// lostItsNode marks a bare pod that went with someone else's work on its node.
	lostItsNode   bool
	editedByOwner bool
	// unprompted says that it was written with no command's write before that.
	unprompted bool
	// firstDisturbed is when its template or its pods first changed.
	firstDisturbed time.Time
	// unknown says why it cannot be called undisturbed, although nothing failed.
	unknown string
}

// edit is one writer's changes.
type edit struct {
	by      history.Writer
	changes []history.Change
}

func (f *findings) cannotTell(reason string) { f.unknown = cmp.Or(f.unknown, reason) }

func (f *findings) addChanges(c cause, changes []history.Change) {
	n := slices.IndexFunc(f.edits, func(e edit) bool { return e.by == c.by })
	if n < 0 {
		n, f.edits = len(f.edits), append(f.edits, edit{by: c.by})
	}
	f.edits[n].changes = append(f.edits[n].changes, changes...)
}

func (o *object) blame(c cause, action string) {
	if o.podCause == nil {
		o.podCause, o.podAction = &c, action
		o.afterUpdate = c.isOwn() || o.updated && c.by.IsKubernetes()
	}
}

func (j *judge) objectResults() []report.Result {
	var results []report.Result
	var owners []report.Result
	for _, o := range j.order {
		switch {
		case j.objects[o.Object] != o:
		case j.rolledOperand(o) != nil: // The operand's message says more, and so comes first.
			owners = append(owners, j.resultsOf(o)...)
		default:
			results = append(results, j.resultsOf(o)...)
		}
	}
	return append(results, owners...)
}

// rolledOperand returns the operand whose change is all that has happened to a custom resource's pods, or nil.
func (j *judge) rolledOperand(o *object) *object {
	if operand := j.ownerOf[o.lastLost]; o.Custom && len(o.edits) == 0 && operand != nil && operand.Operand && len(operand.edits) > 0 {
		return operand
	}
	return nil
}

func (j *judge) resultsOf(o *object) []report.Result {
	result := report.Result{Suite: report.SuiteWorkloads, Subject: o.title, Name: o.title + " " + IsUndisturbed, Status: report.Passed}
	message, diff := j.explain(o)
	switch {
	case o.editedByOwner:
		result.Status, result.Message = report.Skipped, "someone has changed it since the last phase, which could explain anything"
	case message != "" && j.isOperatorsDoing(o, &result):
	case message != "":
		failure := result
		failure.Status, failure.Message, failure.Causes = report.Failed, message, causesOf(cmp.Or(j.rolledOperand(o), o))
		if diff != "" {
			failure.Evidence = []report.Evidence{{Title: "Diff", Text: diff}}
		}
		if !o.onlyByUpdate() {
			return []report.Result{failure}
		}
		failure.Name = o.title + " " + TakesUpdate
		return []report.Result{result, failure}
	case o.gone:
		result.Status, result.Message = report.Skipped, o.goneBecause
	case o.unknown != "":
		result.Status, result.Message = report.Skipped, o.unknown
	}
	return []report.Result{result}
}

// causesOf leaves the object out, so that all that one writer did in one way is one finding.
func causesOf(o *object) (causes []refusal.Cause) {
	add := func(what ...any) { causes = append(causes, refusal.Named(refusal.Other, fmt.Sprint(what...))) }
	if o.gone && o.goneBecause == "" || o.deletedBy != nil || o.createdBy != nil {
		add("deleted", o.lastDeleter)
	}
	for _, e := range o.edits {
		paths := map[string]bool{}
		for _, change := range e.changes {
			path, _ := kube.GeneralPath(change.Path)
			paths[path] = true
		}
		add("edited", e.by, paths)
	}
	switch {
	case len(causes) > 0: // What happened to its pods follows from that.
	case o.lostNodes():
		causes = append(causes, refusal.OfFewerNodes(o.Object))
	case o.podCause != nil:
		add("pods replaced", o.Object.Kind, o.podCause.by.User)
	default:
		add("restarted", o.Object)
	}
	return causes
}

// lostNodes reports whether a DaemonSet's controller has removed pods, and made none.
func (o *object) lostNodes() bool {
	return o.Object.Is("apps", "DaemonSet") && o.podCause != nil && o.podCause.by.IsKubernetes() && len(o.lost) > 0 && !o.gotPod
}

// onlyByUpdate reports whether all that happened followed from the harmless update.
func (o *object) onlyByUpdate() bool {
	return !o.gone && o.createdBy == nil && len(o.restarts) == 0 && (o.podCause == nil || o.afterUpdate) &&
		!slices.ContainsFunc(o.edits, func(e edit) bool { return e.by.User != history.Self })
}

// explain returns a message and a diff, or nothing if the object has no finding.
func (j *judge) explain(o *object) (message, diff string) {
	var sentences, lines []string
	switch {
	case o.gone && o.goneBecause == "":
		sentences = append(sentences, fmt.Sprintf("%s no longer exists%s.", o.Object, j.clause(": ", o.deletedBy, "deleted it")))
	case o.deletedBy != nil || o.createdBy != nil:
		sentences = append(sentences, fmt.Sprintf("%s was deleted and created again%s%s.",
			o.Object, j.clause("; ", o.deletedBy, "deleted it"), j.clause("; ", o.createdBy, "created it")))
	}
	for _, e := range o.edits {
		changed := diffLines(e.changes)
		shown := textutil.FirstFew(changed, maxChanges)
		writer := cmp.Or(j.name(e.by), "an unknown writer")
		sentences = append(sentences, fmt.Sprintf("%s lost or changed fields that you set; %s changed them:\n%s", o.Object, writer, strings.Join(shown, "\n")))
		lines = append(lines, changed...)
	}
	if pods := j.podFindings(o); len(pods) > 0 {
		lead := "%s was not changed, yet %s."
		switch {
		case len(sentences) > 0 || o.podCause != nil && !o.podCause.by.IsKubernetes() && !o.podCause.isOwn():
			lead = "%s: %s."
		case o.onlyByUpdate():
			lead = "%s got only a new annotation, yet %s."
		}
		sentences = append(sentences, fmt.Sprintf(lead, o.Object, strings.Join(pods, "; and ")))
		lines = append(lines, o.podLines...)
	}
	return strings.Join(sentences, "\n"), strings.Join(lines, "\n")
}

// clause says who did something, if that is known.
func (j *judge) clause(separator string, c *cause, did string) string {
	if c == nil || j.name(c.by) == "" {
		return ""
	}
	return separator + j.name(c.by) + " " + did
}

func (j *judge) podFindings(o *object) []string {
	lost := slices.Clone(o.lost)
	if o.rolledOut {
		lost = append(lost, o.moved...)
	}
	slices.Sort(lost)
	lost = slices.Compact(lost)
	var because string
	if o.podCause != nil && !o.podCause.by.IsKubernetes() && !o.podCause.isOwn() {
		because = j.clause(" after ", o.podCause, o.podAction)
	}
	var found []string
	switch {
	case o.lostNodes():
		found = append(found, "it has lost "+textutil.Sentence(lost, mostListed)+", and got no new pod")
	case len(lost) == 1:
		found = append(found, fmt.Sprintf("its pod %s was replaced%s", lost[0], strings.Replace(because, "deleted them", "deleted it", 1)))
	case len(lost) > 1:
		found = append(found, fmt.Sprintf("its pods %s were replaced%s", textutil.Sentence(lost, mostListed), because))
	case o.rolledOut:
		found = append(found, "it got a pod of a new revision"+because)
	}
	return append(found, o.restarts[:min(len(o.restarts), maxChanges)]...)
}

// diffLines gives each change as in a unified diff, and a repeated one once.
func diffLines(changes []history.Change) []string {
	var lines []string
	seen := map[history.Change]bool{}
	for _, change := range changes {
		switch {
		case seen[change]:
		case change.After == history.Absent:
			lines = append(lines, fmt.Sprintf("- %s: %s", change.Path, change.Before))
		case change.Before == history.Absent:
			lines = append(lines, fmt.Sprintf("+ %s: %s", change.Path, change.After))
		default:
			lines = append(lines, fmt.Sprintf("- %s: %s\n+ %[1]s: %[3]s", change.Path, change.Before, change.After))
		}
		seen[change] = true
	}
	return lines
}
