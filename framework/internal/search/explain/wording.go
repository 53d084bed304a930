package explain

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/runner"
	"github.com/skewwalk/skewwalk/framework/internal/search/trial"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// describe puts an answer into fields and sentences.
func (s *search) describe(e *report.Explanation, found answer) {
	if found.failingMove != nil {
		e.Component = string(found.failingMove.Component)
	}
	switch {
	case len(found.gates.values) > 0:
		e.Finding, e.FeatureGates, e.Lines = report.FoundFeatureGates, found.gates.values, found.gates.sentences(*found.failingMove)
		e.WaysOut = []string{found.gates.workaround(*found.failingMove)}
	case found.failingMove != nil:
		e.Finding = report.FoundComponent
		e.Lines = append([]string{fmt.Sprintf("Cause: the step %s. The walk passes if it only restarts %s.",
			found.failingMove.first, found.failingMove.Component)}, found.gates.exclusions()...)
	case found.notTheRelease && len(s.route.moves()) == 0:
		e.Finding = report.FoundStep
		e.Lines = []string{fmt.Sprintf("Cause: the %s itself, which changes no version of Kubernetes.", s.route.last())}
	case found.notTheRelease:
		e.Finding = report.FoundStep
		e.Lines = []string{fmt.Sprintf("Cause: not the release %s. It fails too if the same steps change no version.",
			s.route.last().Version)}
	default:
		e.Finding, e.Lines = report.FoundNothing, append([]string{"No cause found."}, found.gates.exclusions()...)
	}
	if found.emulation.Judgement == trial.Good {
		e.EmulatedVersion, e.WaysOut = found.emulation.minor.String(), append(e.WaysOut, found.emulation.sentences()...)
	}
	if !found.patch.firstGood.IsZero() {
		e.FirstGoodPatch, e.WaysOut = found.patch.firstGood.String(), append(e.WaysOut, found.patch.sentences(s.route.last().Version)[0])
	}
	if e.Finding != report.FoundStep || e.EmulatedVersion+e.FirstGoodPatch != "" {
		e.Lines = slices.Concat(e.Lines, found.emulation.sentences(), found.patch.sentences(s.route.last().Version), s.gaps)
	}
	e.Command = s.command(found)
}

var outlook = map[string]string{
	"alpha":      "is alpha, and may change or go in any release",
	"beta":       "is beta: this workaround lasts until it is GA and locked, which can be the next minor",
	stageGA:      "is GA: expect it to be locked or removed soon, and this workaround with it",
	"deprecated": "is deprecated: this workaround ends when it is locked or removed",
}

func (g gateAnswer) workaround(m move) string {
	return fmt.Sprintf("It passes with %s on %s %s.", gateFlag(g.values), m.Component, m.at())
}

func (g gateAnswer) sentences(m move) []string {
	var causes, outlooks []string
	for _, name := range g.causes {
		state := "off"
		if g.all[name].on {
			state = "on"
		}
		causes = append(causes, fmt.Sprintf("%s (%s in %s)", name, state, m.at()))
		subject := name
		if len(g.values) == 1 {
			subject = "The gate"
		}
		outlooks = append(outlooks, fmt.Sprintf("%s %s.", subject, outlook[g.all[name].stage]))
	}
	noun := "gate"
	if len(causes) > 1 {
		noun = "gates"
	}
	lines := []string{
		fmt.Sprintf("Cause: the feature %s %s.", noun, textutil.Sentence(causes, len(causes))),
		g.workaround(m),
	}
	along := slices.DeleteFunc(slices.Sorted(maps.Keys(g.values)), func(name string) bool { return slices.Contains(g.causes, name) })
	if len(along) > 0 {
		lines = append(lines, fmt.Sprintf("%s does not start unless %s is switched too.", m.Component, textutil.Sentence(along, len(along))))
	}
	return append(lines, outlooks...)
}

func (g gateAnswer) exclusions() []string {
	var lines []string
	switch {
	case g.ruledOut > 0:
		lines = append(lines, fmt.Sprintf("No feature gate helps: it fails with all that differ and can be set back (%d).", g.ruledOut))
	case g.searched && len(g.locked) == 0:
		lines = append(lines, "No feature gate differs.")
	}
	if len(g.locked) > 0 {
		lines = append(lines, fmt.Sprintf("Gates that differ but are locked, and so were not tried: %s.", strings.Join(g.locked, ", ")))
	}
	return lines
}

func (e emulationAnswer) sentences() []string {
	switch e.Judgement {
	case trial.Good:
		return []string{fmt.Sprintf("It passes with %s on %s.", e.flags[0].text, e.components())}
	case trial.Bad:
		return []string{fmt.Sprintf("Emulating %s does not avoid it.", e.minor)}
	case trial.Skipped:
		return []string{fmt.Sprintf("The walk that emulates %s showed nothing.", e.minor)}
	}
	return nil
}

func (p patchAnswer) sentences(target skew.Version) []string {
	var lines []string
	switch {
	case !p.firstGood.IsZero():
		lines = append(lines, fmt.Sprintf("The first later patch that passes, of those that the source has, is %s.", p.firstGood))
	case !p.lastBad.IsZero() && p.lastBad != target:
		lines = append(lines, fmt.Sprintf("It still fails at %s.", p.lastBad))
	case !p.lastBad.IsZero() && len(p.untested) == 0:
		lines = append(lines, fmt.Sprintf("The source has no patch after %s.", target))
	}
	if len(p.untested) > 0 {
		lines = append(lines, fmt.Sprintf("These patches could not be judged: %s.", strings.Join(p.untested, ", ")))
	}
	return lines
}

// command repeats the walk that showed the failure, with the best workaround if there is one.
func (s *search) command(found answer) string {
	plan, until := filepath.Join(s.reproduced.dir, runner.PlanFile), s.route.last()
	var flags []flag
	switch {
	case len(found.gates.values) > 0:
		flags = found.failingMove.withGates(found.gates.values).flags
	case !found.patch.firstGood.IsZero():
		plan, until.Version = filepath.Join(found.patch.dir, runner.PlanFile), found.patch.firstGood
	case found.emulation.Judgement == trial.Good:
		flags = found.emulation.flags
	}
	words := []string{"skewwalk", "run", "--plan", plan, "--until", until.ID()}
	for _, f := range flags {
		words = append(words, "--component-flag", fmt.Sprintf("%s@%s=%s", f.component, f.at, f.text))
	}
	for n, word := range words {
		words[n] = textutil.ShellQuote(word)
	}
	return strings.Join(words, " ")
}
