package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/refusal"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// incomplete says why the run does not answer its question, or "" if it does.
func (r *Report) incomplete() string {
	switch outcome := r.Outcome(); {
	case outcome == Interrupted:
		return "The run was interrupted."
	case !r.Finished:
		return "The run has not finished: it is still going, or it was cut off."
	case outcome == Error && (r.Error != "" || !r.HasUnchecked()):
		return "The run ended in an error."
	}
	return ""
}

// headline says whether the upgrade broke anything. It needs a settled report.
func (r *Report) headline() string {
	broken, unchecked := len(r.findingsOf(Broken)), len(r.findingsOf(Unchecked))
	sentences := []string{r.incomplete()}
	switch {
	case broken > 0:
		sentences = append(sentences, "The upgrade breaks "+plural(broken, "thing")+".")
	case r.incomplete() != "":
	case len(r.Stages) < len(r.Planned):
		sentences = append(sentences, "The walk ended before it could show whether the upgrade breaks anything.")
	case len(r.Stages) == 1:
		sentences = append(sentences, "No step of an upgrade was taken.")
	case unchecked > 0:
		sentences = append(sentences, "The upgrade breaks nothing that could be checked.")
	default:
		sentences = append(sentences, "The upgrade breaks nothing.")
	}
	if unchecked > 0 {
		sentences = append(sentences, fmt.Sprintf("%s not checked.", thingsWere(r.countUnchecked())))
	}
	if count := len(r.findingsOf(Preexisting)); count > 0 {
		sentences = append(sentences, thingsWere(count)+" broken before any upgrade.")
	}
	if count := len(r.findingsOf(Changed)); count > 0 {
		sentences = append(sentences, plural(count, "thing")+" changed.")
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}

func (r *Report) countUnchecked() int {
	names := map[string]bool{}
	for _, f := range r.findingsOf(Unchecked) {
		for _, name := range f.about() {
			names[name] = true
		}
	}
	return len(names)
}

func thingsWere(count int) string {
	if count == 1 {
		return "1 thing was"
	}
	return plural(count, "thing") + " were"
}

// covered says how much was checked.
func (r *Report) covered() string {
	inputs, objects := r.Coverage.Inputs, r.Coverage.Objects
	text := fmt.Sprintf("Checked: %d of %s", inputs.Checked, plural(inputs.Total, "input"))
	if inputs.Checked < inputs.Total {
		text += " in full" // One unchecked object is enough to leave an input out.
	}
	if objects.Total > 0 {
		text += fmt.Sprintf(", %d of %s", objects.Checked, plural(objects.Total, "object"))
	}
	switch unchecked := r.findingsOf(Unchecked); {
	case slices.ContainsFunc(unchecked, func(f Finding) bool { return !f.Accepted }):
		return text + ". A waiver or --allow-unchecked accepts what is unchecked."
	case len(unchecked) > 0:
		return text + ". You have accepted what is unchecked."
	}
	return text + "."
}

// tally counts the results. Skipped ones are always named, so that a pass
// which checked little is seen as such.
func (r *Report) tally() string {
	var parts []string
	for _, status := range statuses() {
		if count := r.Count(status); count > 0 || status != Flaked && status != Waived {
			parts = append(parts, fmt.Sprintf("%d %s", count, status))
		}
	}
	if carried := CountCarried(r.Stages...); carried > 0 {
		parts = slices.Insert(parts, 1, fmt.Sprintf("%d carried over", carried))
	}
	if len(r.Changes) > 0 {
		parts = append(parts, plural(len(r.Changes), "change"))
	}
	stages := plural(len(r.Stages), "stage")
	if len(r.Planned) > len(r.Stages) {
		stages = fmt.Sprintf("%d of %s", len(r.Stages), plural(len(r.Planned), "stage"))
	}
	return fmt.Sprintf("%s in %s, %s", strings.Join(parts, ", "), stages, duration(r.Seconds))
}

func (s *Stage) describe() string {
	if s.Description == "" {
		return s.ID
	}
	return s.Description
}

// titleOf reads "Broken after kube-apiserver 1.33.4 -> 1.34.3".
func (r *Report) titleOf(f Finding) string {
	step := f.Stage
	if n := r.stageIndex(f.Stage); n >= 0 {
		step = r.Stages[n].describe()
	}
	switch {
	case f.Kind == Preexisting:
		return "Broken before any upgrade"
	case f.Kind == Changed:
		return "Changed after " + step
	case f.Kind == Unchecked && f.Step == baselineStep:
		return "Unchecked"
	case f.Kind == Unchecked:
		return "Unchecked after " + step
	case f.first.isEvent():
		return "Broken during " + step
	}
	return "Broken after " + step
}

// about is its subjects or, if it has none, its results.
func (f Finding) about() []string {
	if len(f.Subjects) == 0 {
		return f.Results
	}
	return f.Subjects
}

// names is the result if there is one, and else the first few of what the finding is about.
func (f Finding) names(most int) string {
	if len(f.Results) == 1 && f.Kind != Unchecked {
		return firstFew(f.Results, 1)
	}
	var names []string
	for _, name := range f.about() {
		names = append(names, strings.TrimSuffix(name, " ("+Unresolved+")"))
	}
	return fewThatFit(names, most)
}

// fewThatFit is firstFew with fewer items where they are long, unless all are asked for.
func fewThatFit(items []string, most int) string {
	const width = 140
	for most > 1 && most < math.MaxInt && len(firstFew(items, most)) > width {
		most--
	}
	return firstFew(items, most)
}

// diff is empty unless the finding is a change.
func (f Finding) diff() string {
	if f.change == nil {
		return ""
	}
	return f.change.Diff()
}

// manyOf says what several unchecked findings of one reason have in common.
var manyOf = map[refusal.Reason]string{
	refusal.UnknownHost:     "They need %d hosts that cannot be reached: %s.",
	refusal.OtherRepository: "They come from %d sources that cannot be fetched: %s.",
	refusal.Unreadable:      "They need %d objects that are encrypted or not in this checkout: %s.",
	refusal.NoAPIGroup:      "Nothing that was resolved defines their %d API groups: %s.",
}

// shownFindings is the findings with the unchecked ones of one reason as one, since they have one remedy.
func (r *Report) shownFindings() (shown []Finding) {
	at, names := map[refusal.Reason]int{}, map[refusal.Reason][]string{}
	for _, f := range r.Findings {
		if f.Kind != Unchecked || manyOf[f.Reason] == "" {
			shown = append(shown, f)
			continue
		}
		if names[f.Reason] = append(names[f.Reason], f.Name); len(names[f.Reason]) == 1 {
			f.Subjects, f.Results = slices.Clone(f.Subjects), slices.Clone(f.Results)
			at[f.Reason], shown = len(shown), append(shown, f)
			continue
		}
		all := &shown[at[f.Reason]]
		all.Subjects, all.Results = append(all.Subjects, f.Subjects...), append(all.Results, f.Results...)
		all.Message = fmt.Sprintf(manyOf[f.Reason], len(names[f.Reason]), textutil.Sentence(names[f.Reason], 3))
	}
	for _, n := range at {
		shown[n].Places = r.placesOf(shown[n].Subjects)
	}
	return shown
}

// explanationOf returns a finding's explanation, or nil.
func (r *Report) explanationOf(f Finding) *Explanation {
	if r.Explanation == nil || f.first == nil || f.Kind == Unchecked {
		return nil
	}
	for _, e := range append([]Explanation{*r.Explanation}, r.Explanation.Others...) {
		if f.Stage == e.Stage && slices.Contains(f.Results, e.Result) {
			return &e
		}
	}
	return nil
}

// reproduce returns the command that stops at a failure's stage, or "".
func (r *Report) reproduce(f Finding) string {
	switch {
	case f.Kind != Broken && f.Kind != Preexisting:
		return ""
	case r.FirstFailure.Stage == f.Stage:
		return r.FirstFailure.Reproduce
	}
	return r.Stages[r.stageIndex(f.Stage)].Reproduce
}

// openWarnings leaves out a deprecation whose objects all have a finding that their API is gone.
func (r *Report) openWarnings() []Warning {
	gone := map[string]bool{}
	for _, f := range r.Findings {
		for _, title := range f.Subjects {
			gone[title] = gone[title] || f.Reason == refusal.NotServed
		}
	}
	return slices.DeleteFunc(r.distinctWarnings(), func(w Warning) bool {
		return w.Deprecation && len(w.Subjects) > 0 && !slices.ContainsFunc(w.Subjects, func(title string) bool { return !gone[title] })
	})
}
