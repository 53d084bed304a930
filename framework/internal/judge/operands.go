package judge

import (
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/internal/kube"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// reactionTime is how long after its upgrade, or after a command's write, an operator may still be acting on that.
const reactionTime = 30 * time.Second

// templateChanges is all that counts of a write to an operand, since the rest of it is its operator's to decide.
func templateChanges(changes []history.Change) []history.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c history.Change) bool { return !strings.HasPrefix(c.Path, "spec.template.") })
}

// isOperatorsDoing reports whether what happened to an operand, or to a custom resource's pods, follows from something
// other than a step of Kubernetes. After an entry's upgrade it adds a change.
func (j *judge) isOperatorsDoing(o *object, result *report.Result) bool {
	onlyPods := o.Custom && len(o.edits) == 0 && !o.gone && o.deletedBy == nil && len(o.restarts) == 0 && !o.afterUpdate
	if !o.Operand && !onlyPods {
		return false
	}
	at := o.firstDisturbed
	// Kubernetes' own controllers do not wait that long to act on an operator's write.
	byOperator := len(o.edits) > 0 || o.deletedBy != nil || o.Custom
	upgraded := j.effects.declared[declaration{kind: history.Upgrades, stage: j.stage}] ||
		byOperator && !o.rolledBefore && j.effects.during(history.Upgrades, at.Add(-reactionTime), at, j.mayHaveUpgradedWriterOf(o)) != nil
	switch {
	case upgraded && o.Operand:
		var before, after []string
		for _, e := range o.edits {
			for _, c := range e.changes {
				before, after = appendField(before, c.Path, c.Before), appendField(after, c.Path, c.After)
			}
		}
		q := observe.Question{Suite: report.SuiteChanges, Subject: o.title, Name: o.title + " keeps its pods through its operator's upgrade"}
		change := observe.ChangeOf(observe.Rollout, q, refusal.Named(refusal.Other, j.stage+strings.Join(after, "")).Saying("Its operator's upgrade has rolled its pods."))
		change.Compared.Before, change.Compared.After = strings.Join(before, "\n"), strings.Join(after, "\n")
		j.Changes = append(j.Changes, change)
	case upgraded:
	case o.Operand && (j.stage == string(skew.StepBaseline) || byOperator && !o.unprompted):
		result.Status, result.Message = report.Skipped, "its operator has changed it, which may follow from its install or from one of your commands"
	case o.Operand && slices.ContainsFunc(o.edits, copiesOurUpdate):
		result.Status, result.Message = report.Skipped, "its operator has copied the annotation of skewwalk's own update into its pods"
	default:
		return false
	}
	return true
}

// mayHaveUpgradedWriterOf rules out a program's upgrade if another program has written the object.
func (j *judge) mayHaveUpgradedWriterOf(o *object) func(*history.Effect) bool {
	return func(upgrade *history.Effect) bool {
		return upgrade.Program == "" || !slices.ContainsFunc(o.edits, func(e edit) bool {
			return len(j.programs[e.by.User]) > 0 && !slices.Contains(j.programs[e.by.User], upgrade.Program)
		})
	}
}

func (j *judge) noteCommandsWrite(c cause, namespace string, at time.Time) {
	if c.effect != nil && c.effect.Kind == history.RunsCommand {
		j.commandWrote, j.commandWrites[namespace] = at, at
	}
}

// mayFollowCommand lets a write of an earlier stage count only if it was in the object's namespace, or in none.
func (j *judge) mayFollowCommand(o *object, at time.Time) bool {
	writes := []time.Time{j.commandWrote, j.commandWrites[o.Object.Namespace], j.commandWrites[""]}
	return slices.ContainsFunc(writes, func(wrote time.Time) bool { return at.Sub(wrote) < reactionTime })
}

func copiesOurUpdate(e edit) bool {
	return slices.ContainsFunc(e.changes, func(c history.Change) bool { return strings.Contains(c.Path, kube.UpdateAnnotation) })
}

func appendField(lines []string, path, value string) []string {
	if value == history.Absent {
		return lines
	}
	return append(lines, path+": "+value)
}
