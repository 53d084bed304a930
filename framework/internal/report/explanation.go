package report

import (
	"slices"
	"strings"
)

// Explanation says why the first failure happens. What was not found is empty.
type Explanation struct {
	// Result is the name of the result that failed.
	Result  string     `json:"result"`
	Suite   string     `json:"suite"`
	Stage   string     `json:"stage"`
	Finding Conclusion `json:"finding"`

	Component string `json:"component"`
	// FeatureGates has the value of each gate with which the walk passes.
	FeatureGates    map[string]bool `json:"featureGates"`
	EmulatedVersion string          `json:"emulatedVersion"`
	FirstGoodPatch  string          `json:"firstGoodPatch"`
	// ChartVersion and UpgradeWhen are those of the first chart.
	ChartVersion string        `json:"chartVersion"`
	UpgradeWhen  string        `json:"upgradeWhen"`
	Charts       []ChartRemedy `json:"charts,omitempty"`
	// Others explain further findings.
	Others []Explanation `json:"others,omitempty"`

	// WaysOut are those of Lines that say how the walk passes.
	WaysOut []string `json:"waysOut,omitempty"`
	// Lines are the answer in sentences, and Command shows it.
	Lines   []string `json:"lines"`
	Command string   `json:"command"`
	Walks   int      `json:"walks"`
	// Tried says of each walk what was changed, and how it went.
	Tried []string `json:"tried"`
}

// ChartRemedy is what the search has found for one input's chart. Version is empty if it found none.
type ChartRemedy struct {
	Input string `json:"input"`
	// Subjects are the titles of the objects and charts that it is for.
	Subjects []string `json:"subjects,omitempty"`
	Version  string   `json:"version"`
	When     string   `json:"when"`
	Message  string   `json:"message"`
}

// edited returns a copy whose texts have been edited.
func (e *Explanation) edited(edit func(...*string)) *Explanation {
	if e == nil {
		return nil
	}
	c := *e
	editEach(&c.Lines, func(line *string) { edit(line) })
	editEach(&c.WaysOut, func(line *string) { edit(line) })
	editEach(&c.Charts, func(chart *ChartRemedy) {
		edit(&chart.Message)
		editEach(&chart.Subjects, func(title *string) { edit(title) })
	})
	editEach(&c.Others, func(other *Explanation) { *other = *other.edited(edit) })
	return &c
}

// addRemedies puts what the searches have found in place of the server's own advice.
func (r *Report) addRemedies() {
	for n, f := range r.Findings {
		if r.Explanation == nil || f.Kind != Broken {
			continue
		}
		var remedies []string
		for _, chart := range r.Explanation.Charts {
			if chart.Version != "" && slices.ContainsFunc(f.Subjects, func(title string) bool { return slices.Contains(chart.Subjects, title) }) {
				remedies = append(remedies, chart.Message)
			}
		}
		if e := r.explanationOf(f); e != nil && len(remedies) == 0 {
			remedies = e.WaysOut
		}
		if len(remedies) > 0 {
			r.Findings[n].Remedy, r.Findings[n].explained = strings.Join(remedies, " "), true
		}
	}
}

// shownRemedy leaves out what the finding's explanation is about to say.
func (r *Report) shownRemedy(f Finding) string {
	if e := r.explanationOf(f); f.explained && e != nil && len(e.WaysOut)+len(e.Charts) > 0 {
		return ""
	}
	return f.Remedy
}

// Conclusion is the kind of an explanation.
type Conclusion string

// The conclusions.
const (
	FoundFeatureGates Conclusion = "feature-gates"
	// FoundComponent means that one component's release is the cause, and no gate of it.
	FoundComponent Conclusion = "component"
	// FoundStep means that the step fails even if it changes no version of Kubernetes.
	FoundStep       Conclusion = "step"
	FoundRemovedAPI Conclusion = "removed-api"
	FoundBudget     Conclusion = "disruption-budget"
	FoundChart      Conclusion = "chart"
	FoundBaseline   Conclusion = "baseline"
	FoundFlaky      Conclusion = "flaky"
	FoundNothing    Conclusion = "none"
)

// Text is the answer as every format shows it. The walks are listed where they are all there is to go on.
func (e *Explanation) Text() string {
	if e == nil {
		return ""
	}
	lines := append([]string{}, e.Lines...)
	if e.Finding == FoundNothing || e.Finding == FoundComponent || e.Finding == FoundFlaky {
		lines = append(lines, "Tried:")
		for _, walk := range e.Tried {
			lines = append(lines, "  "+walk)
		}
	}
	if e.Command != "" {
		lines = append(lines, "See it: "+e.Command)
	}
	return strings.Join(lines, "\n")
}

// Explained returns the finding that has the explanation, safe for a terminal.
func (r *Report) Explained() string {
	s, t := r.settled(), &terminal{extent: wholeExtent}
	for _, f := range s.Findings {
		if s.explanationOf(f) != nil {
			s.printFinding(t, f, t.Len() == 0)
		}
	}
	return escapeCommands(t.String())
}
