package report

import "strings"

// Explanation says why the first failure happens. What was not found is empty.
type Explanation struct {
	// Result is the name of the result that failed.
	Result  string  `json:"result"`
	Suite   string  `json:"suite"`
	Stage   string  `json:"stage"`
	Finding Finding `json:"finding"`

	Component string `json:"component"`
	// FeatureGates has the value of each gate with which the walk passes.
	FeatureGates    map[string]bool `json:"featureGates"`
	EmulatedVersion string          `json:"emulatedVersion"`
	FirstGoodPatch  string          `json:"firstGoodPatch"`

	// Lines are the answer in sentences, and Command shows it.
	Lines   []string `json:"lines"`
	Command string   `json:"command"`
	Walks   int      `json:"walks"`
	// Tried says of each walk what was changed, and how it went.
	Tried []string `json:"tried"`
}

// Finding is the kind of an explanation.
type Finding string

// The findings.
const (
	FoundFeatureGates Finding = "feature-gates"
	// FoundComponent means that one component's release is the cause, and no gate of it.
	FoundComponent Finding = "component"
	// FoundStep means that the step fails even if it changes no version of Kubernetes.
	FoundStep       Finding = "step"
	FoundRemovedAPI Finding = "removed-api"
	FoundBudget     Finding = "disruption-budget"
	FoundBaseline   Finding = "baseline"
	FoundFlaky      Finding = "flaky"
	FoundNothing    Finding = "none"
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

// Explained returns the first failure and its explanation, safe for a terminal.
func (r *Report) Explained() string {
	s, t := r.settled(), &terminal{extent: extent{most: 1}}
	s.printCauses(t, s.causes()[:1])
	return defuse(t.String())
}
