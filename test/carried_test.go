package test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// refusesUpdates stands for a scheduler that changes what it should not: its stage's command adds an admission policy.
const refusesUpdates = `test "$SKEWWALK_STEP" = kube-scheduler || exit 0
kubectl create -f - <<END
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: frozen}, spec: {validations: [{expression: "false"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps], resourceNames: [settings]}]}}}
END
kubectl create -f - <<END
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: frozen},
  spec: {policyName: frozen, validationActions: [Deny]}}
END
while kubectl -n shop label configmap settings a=b --dry-run=server; do :; done`

func TestTheStepIsFoundOfAResultThatHadBeenCarriedOver(t *testing.T) {
	withClusters(t)
	// A stage's commands follow its objects, so the next stage is the first that could see the policy.
	run := nodeWalk(t, "-f", shop, "--no-probes", "--check", refusesUpdates).failsAt("1.34.3/drain/worker-1", "ConfigMap/settings", "frozen").finds("broken")
	run.exits(1, "walking again", "--until 1.34.3/drain/worker-1")
}

func TestACarriedResultSaysSoAndIsNoFreshPass(t *testing.T) {
	withClusters(t)
	run := nodeWalk(t, "-f", shop, "--no-probes").passes().exits(0, "carried over")
	var from []string
	for _, stage := range run.Stages {
		from = append(from, resultNamed(stage.Results, "ConfigMap/settings applies again").CarriedFrom)
	}
	if server := "1.34.3/kube-apiserver"; !slices.Equal(from, []string{"", "", server, server, server, ""}) {
		run.fatalf("it was carried from %q", from)
	}
	for _, name := range []string{"junit.xml", "summary.md", "report.html"} {
		run.mustContain(run.file(name), "carried over")
	}
}

// knownCases have findings that do not depend on where the scheduler puts a pod.
func knownCases() map[string][]string {
	usual := func(args ...string) []string { return append([]string{"--from", "1.33.4", "--to", "1.34.3"}, args...) }
	return map[string][]string{
		"replaced pods":   {"--from", "1.33.4", "--to", "1.34.0", "-f", "testdata/untouched-workloads.yaml"},
		"harmless":        usual("-f", "testdata/untouched-workloads.yaml", "--helm", "testdata/chart"),
		"a removed API":   {"--from", "1.24.3", "--to", "1.25.3", "-f", "testdata/verdict/old-and-new-trouble.yaml"},
		"a new condition": {"--from", "1.30.3", "--to", "1.31.4", "-f", "testdata/changes/migration-job.yaml"},
		"changes":         usual(slices.Concat(quietInputs(), policyInputs())...),
		"a budget":        usual("-f", "testdata/budget-blocks-drain.yaml", "--drain-timeout", "3s", "--workers", "1"),
		"no budget":       usual("-f", nodesDir+"no-budget.yaml", "--node-strategy", "replace"),
		"a disk":          usual("-f", nodesDir+"disk-on-one-node.yaml", "--node-strategy", "replace"),
		"a role label":    {"--from", "1.23.6", "--to", "1.24.3", "--platform", "kubeadm", "-f", nodesDir + "old-role-label.yaml"},
	}
}

func TestCarryingOverChangesNoFinding(t *testing.T) {
	withClusters(t)
	cases := knownCases()
	for _, name := range seededPart(t, slices.Sorted(maps.Keys(cases))) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var found [2][]string
			for n := range found {
				args := append(slices.Clone(cases[name]), "--no-probes", "--ready-timeout=10s", fmt.Sprint("--exhaustive=", n == 1))
				run := walkCommand(t, args...).run()
				if run.Verdict != "pass" && run.Verdict != "fail" || strings.Contains(run.output(), "carried over") == (n == 1) {
					run.fatalf("it has no verdict, or has not carried over as it was told")
				}
				for _, f := range run.Findings {
					found[n] = append(found[n], fmt.Sprint(f.Kind, " ", f.Stage, " ", f.Subjects, slices.Sorted(slices.Values(f.Results))))
				}
			}
			if !reflect.DeepEqual(found[0], found[1]) {
				t.Errorf("by default:\n%q\nwith --exhaustive:\n%q", found[0], found[1])
			}
		})
	}
}

// seededPart is all of a list under make test-all, and else one item.
func seededPart[T any](t *testing.T, all []T) []T {
	t.Helper()
	if os.Getenv("SKEWWALK_TEST_ALL") != "" {
		return all
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DEFECTS_SEED"), fmt.Sprint(time.Now().Unix())), 10, 64)
	must(t, err)
	t.Logf("DEFECTS_SEED=%d", seed)
	n := rand.New(rand.NewPCG(seed, 0)).IntN(len(all))
	return all[n : n+1]
}
