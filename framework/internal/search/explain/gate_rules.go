package explain

import (
	"regexp"
	"slices"
	"strings"
)

// gateRules is what a component has said, by refusing to start, about its gates.
// Nothing that it publishes tells which are locked or which need others.
type gateRules struct {
	all gates
	// locked holds the gates that cannot be set back.
	locked map[string]bool
	// along lists, for a gate, those that have to be switched with it.
	along map[string][]string
}

// values returns the setting that switches the named gates, as far as the rules allow.
func (r *gateRules) values(names []string) map[string]bool {
	values := map[string]bool{}
	for open := slices.Clone(names); len(open) > 0; open = open[1:] {
		_, seen := values[open[0]]
		if !seen && !r.locked[open[0]] {
			values[open[0]] = !r.all[open[0]].on
			open = append(open, r.along[open[0]]...)
		}
	}
	return values
}

var (
	lockedGate = regexp.MustCompile(`(?:cannot set feature gate|unrecognized feature gate:) (\w+)`)
	dependency = regexp.MustCompile(`(?i)depends on|requires|must (also )?be (enabled|set)|without enabling|only be (enabled|used)`)
	gateName   = regexp.MustCompile(`\b[A-Z]\w+`)
)

// learn reads why a component did not start with some values. It reports whether
// the rules have changed, so that another try may work.
func (r *gateRules) learn(values map[string]bool, refusal string) (changed bool) {
	isSet := func(name string) bool { _, set := values[name]; return set }
	for _, match := range lockedGate.FindAllStringSubmatch(refusal, -1) {
		if isSet(match[1]) {
			r.locked[match[1]], changed = true, true
		}
	}
	if changed {
		return true
	}
	// Several complaints may share a line, each ending in a list of gates.
	for clause := range strings.SplitSeq(strings.ReplaceAll(refusal, "], ", "\n"), "\n") {
		if !dependency.MatchString(clause) {
			continue
		}
		named := slices.DeleteFunc(gateName.FindAllString(clause, -1), func(name string) bool { return r.all[name] == gate{} })
		others := slices.DeleteFunc(slices.Clone(named), isSet)
		for _, name := range slices.DeleteFunc(named, func(name string) bool { return !isSet(name) }) {
			changed = true
			r.along[name] = append(r.along[name], others...)
			needsLocked := slices.ContainsFunc(others, func(other string) bool { return r.locked[other] })
			r.locked[name] = r.locked[name] || len(others) == 0 || needsLocked
		}
	}
	return changed
}
