package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// row says what makes a spec fail, and with which words.
type row struct {
	spec  string
	cause cause
	says  []string
}

// cause is one of these.
type cause struct {
	// release has the bug.
	release string
	// defect is a stand-in's simulated bug.
	defect string
	// policy is in force from the baseline.
	policy *policy
	// step is a function of testdata/steps.sh. It is the walk's last step, and the spec must pass until then.
	step string
}

// defectWalk proves several rows at once. No row's cause may give another row's words.
type defectWalk struct {
	name string
	// slow says that a spec must wait out a limit, or that the walk needs a release of its own.
	slow bool
	rows []row
}

func TestEverySpecHasARowInTheTableOfDefects(t *testing.T) {
	t.Parallel()
	var listed struct {
		Specs []struct {
			Name   string
			Labels []string
		}
	}
	must(t, json.Unmarshal(command(t, "list", "-o", "json").run().exits(0).stdout.Bytes(), &listed))
	var specs, covered []string
	for _, spec := range listed.Specs {
		// These need a Template, and TestTheUsersTemplateIsProvisionedAndBound sees them fail.
		if !slices.Contains(spec.Labels, "own-templates") {
			specs = append(specs, spec.Name)
		}
	}
	for _, walk := range append(localDefects(), kindDefects()) {
		for _, r := range walk.rows {
			covered = append(covered, r.spec)
			if !slices.Contains(specs, r.spec) {
				t.Errorf("the walk %q has a row for %q, and there is no such spec", walk.name, r.spec)
			}
			if r.cause == (cause{}) || len(r.says) == 0 || slices.Contains(r.says, "") {
				t.Errorf("the row for %q needs a cause, and the words that name it", r.spec)
			}
		}
	}
	for _, spec := range specs {
		if !slices.Contains(covered, spec) {
			t.Errorf("nothing shows that %q can fail: add a row, as docs/reference/defects.md says", spec)
		}
	}
}

func TestDefectsOnLocal(t *testing.T) {
	withClusters(t)
	walks := localDefects()
	if os.Getenv("SKEWWALK_TEST_ALL") == "" {
		walks = seededPart(t, slices.DeleteFunc(walks, func(w defectWalk) bool { return w.slow }))
	}
	for _, walk := range walks {
		t.Run(walk.name, func(t *testing.T) {
			t.Parallel()
			walk.prove(t, "local")
		})
	}
}

func TestDefectsOnKind(t *testing.T) {
	onKind(t)
	kindDefects().prove(t, "kind")
}

func (w defectWalk) prove(t *testing.T, provider string) {
	run := walkCommand(t, append(w.arguments(t), "--provider", provider, "--no-probes")...).run().exits(1)
	if len(run.Stages) == 0 {
		run.fatalf("the report has no stage")
	}
	last := run.Stages[len(run.Stages)-1]
	for _, r := range w.rows {
		for _, stage := range run.Stages[:len(run.Stages)-1] {
			got := resultNamed(stage.Results, r.spec)
			if got.Status != "passed" {
				t.Errorf("%s: %s at %s, before its fault: %s", r.spec, got.Status, stage.ID, got.Message)
			}
		}
		got := resultNamed(last.Results, r.spec)
		unsaid := slices.DeleteFunc(slices.Clone(r.says), func(words string) bool { return strings.Contains(got.Message, words) })
		if got.Status != "failed" || len(unsaid) > 0 {
			t.Errorf("%s: %s at %s, and it must fail with %q. It says:\n%s", r.spec, got.Status, last.ID, unsaid, got.Message)
		} else {
			t.Logf("%s\n%s", r.spec, got.Message)
		}
	}
	if t.Failed() {
		run.fatalf("not every row holds")
	}
}

func resultNamed(results []result, name string) result {
	n := slices.IndexFunc(results, func(r result) bool { return r.Name == name })
	if n < 0 {
		return result{Status: "absent"}
	}
	return results[n]
}

// arguments select the rows' specs, and bring all of their causes about.
func (w defectWalk) arguments(t *testing.T) (args []string) {
	var release, plan, install string
	var policies []*policy
	var steps []string
	for _, r := range w.rows {
		args = append(args, "--focus", regexp.QuoteMeta(r.spec)+"$")
		switch c := r.cause; {
		case c.release != "":
			release = c.release
		case c.defect != "" && !slices.Contains(args, c.defect):
			args = append(args, "--defect", c.defect)
		case c.policy != nil:
			policies = append(policies, c.policy)
		case c.step != "" && !slices.Contains(steps, c.step):
			steps = append(steps, c.step)
		}
	}
	release = cmp.Or(release, "1.34.3")
	if len(policies) > 0 {
		plan += mutatingPolicies
		install += fmt.Sprintf("- setup: %q\n", enforce(t, policies))
	}
	if len(steps) > 0 {
		const entry = "- {name: %s, setup: 'true', upgrade: {when: before, setup: 'sh steps.sh %s'}}\n"
		install += fmt.Sprintf(entry, "prepare", "add_registry_pod") + fmt.Sprintf(entry, "fault", strings.Join(steps, " "))
		args = append(args, "--to", release, "--until", release+"/addons/fault")
	}
	return append(args, "--from", release, "--plan", planFile(t, plan+"install:\n"+install))
}
