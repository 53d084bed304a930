package report

import "slices"

// CountCarried returns how many results are carried over.
func CountCarried(stages ...Stage) (count int) {
	for _, stage := range stages {
		for _, result := range stage.Results {
			if result.CarriedFrom != "" {
				count++
			}
		}
	}
	return count
}

// LastGap returns the last stage that did not ask for something that then failed or changed, or "".
// The step that caused it may be any since it was last asked.
func (r *Report) LastGap() string {
	for n := len(r.Stages) - 1; n > 0; n-- {
		stage, carried := r.Stages[n], map[resultKey]bool{}
		for _, result := range r.Stages[n-1].Results {
			carried[result.key()] = result.CarriedFrom != ""
		}
		if slices.ContainsFunc(stage.Results, func(result Result) bool { return result.Status == Failed && carried[result.key()] }) ||
			slices.ContainsFunc(r.Changes, func(c Change) bool { return c.AfterGap && c.Stage == stage.ID }) {
			return r.Stages[n-1].ID
		}
	}
	return ""
}

// FillGaps takes, from a walk of the same stages that asked everything, the answers that this one lacks.
func (r *Report) FillGaps(exhaustive *Report) {
	for n, asked := range exhaustive.Stages[:min(len(exhaustive.Stages), len(r.Stages))] {
		stage, at := &r.Stages[n], map[resultKey]int{}
		for k, result := range stage.Results {
			at[result.key()] = k
		}
		for _, result := range asked.Results {
			switch k, known := at[result.key()]; {
			case known && stage.Results[k].CarriedFrom != "":
				stage.Results[k] = result
			case !known && result.Suite == SuiteChanges && result.Status == Failed:
				stage.Results = append(stage.Results, result)
			}
		}
	}
	for n, late := range r.Changes {
		k := slices.IndexFunc(exhaustive.Changes, func(c Change) bool { return c.ID == late.ID })
		if late.AfterGap && k >= 0 {
			r.Changes[n] = exhaustive.Changes[k]
		}
	}
}
