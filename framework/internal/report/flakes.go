package report

import (
	"fmt"
	"strings"
)

// flake is a result that failed and then passed on a retry.
type flake struct {
	stage  *Stage
	result *Result
}

func (f flake) when() string {
	if f.stage.Step == baselineStep {
		return "at the baseline"
	}
	return "after " + f.stage.describe()
}

func (r *Report) flakes() []flake {
	var flakes []flake
	for n := range r.Stages {
		for k := range r.Stages[n].Results {
			if result := &r.Stages[n].Results[k]; result.Status == Flaked {
				flakes = append(flakes, flake{&r.Stages[n], result})
			}
		}
	}
	return flakes
}

// flakesInALine names the first flake with its failure, for the closing line.
func (r *Report) flakesInALine() string {
	flakes := r.flakes()
	if len(flakes) == 0 {
		return ""
	}
	first := flakes[0]
	text := fmt.Sprintf(` "%s" failed %s and then %s`, elide(oneLine(first.result.Name), 150), oneLine(first.when()), elide(oneLine(first.result.Message), 300))
	if len(flakes) > 1 {
		text += fmt.Sprintf("; %d more flaked", len(flakes)-1)
	}
	return strings.TrimSuffix(text, ".") + "."
}
