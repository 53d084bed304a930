package explain

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/internal/kube"
)

// gate is one feature gate as a running component reports it.
type gate struct {
	on bool
	// stage is "alpha", "beta", "GA" or "deprecated".
	stage string
}

type gates map[string]gate

func gatesIn(metrics string) gates {
	found := gates{}
	for _, g := range kube.FeatureGates(metrics) {
		found[g.Name] = gate{on: g.On, stage: cmp.Or(strings.ToLower(g.Stage), stageGA)}
	}
	return found
}

const stageGA = "GA"

// differing lists the gates of after that are not as they were. One that a
// release does not know was off, unless it is a deprecated one: that came to
// keep old behaviour, which was in force.
func differing(before, after gates) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		was, known := before[name]
		if !known {
			was.on = after[name].stage == "deprecated"
		}
		if was.on != after[name].on {
			names = append(names, name)
		}
	}
	return names
}

var (
	wordInName = regexp.MustCompile(`[A-Z]+[a-z0-9]*`)
	notALetter = regexp.MustCompile(`[^a-z0-9]+`)
)

// sharedWords counts the pairs of neighbouring words in a gate's name that the text of the failure holds too.
func sharedWords(name, failureText string) int {
	words, count := wordInName.FindAllString(name, -1), 0
	for n := 1; n < len(words); n++ {
		if strings.Contains(failureText, strings.ToLower(words[n-1]+words[n])) {
			count++
		}
	}
	return count
}

// rank orders gates by how likely each is, and returns how many to set back at
// first, at the second try and so on: those most like the failure's text, then
// all but the GA ones, which are mostly locked, then all.
func rank(names []string, all gates, failureText string) (tries []int) {
	failureText = notALetter.ReplaceAllString(strings.ToLower(failureText), "")
	scores, best, notGA := map[string]int{}, 1, 0
	for _, name := range names {
		scores[name] = -1
		if all[name].stage != stageGA {
			scores[name] = sharedWords(name, failureText)
			best, notGA = max(best, scores[name]), notGA+1
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return scores[b] - scores[a] })
	likeliest := len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return scores[name] < best }))
	return slices.DeleteFunc(slices.Compact([]int{likeliest, notGA, len(names)}), func(count int) bool { return count == 0 })
}

// gateFlag is the flag that gives gates their values.
func gateFlag(values map[string]bool) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, values[name]))
	}
	return "--feature-gates=" + strings.Join(pairs, ",")
}

func (m move) withGates(values map[string]bool) experiment {
	title := fmt.Sprintf("with %s on %s", gateFlag(values), m.Component)
	if len(values) > 3 {
		title = fmt.Sprintf("with %d feature gates of %s set back", len(values), m.Component)
	}
	return experiment{title: title, flags: []flag{{m.Component, m.at(), gateFlag(values)}}}
}
