package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const nodesDir = "testdata/nodes/"

func nodeWalk(t *testing.T, args ...string) *invocation {
	t.Helper()
	return walkCommand(t, append([]string{"--from", "1.33.4", "--to", "1.34.3", "--ready-timeout", "10s"}, args...)...).run()
}

func TestAServiceNeedsABudgetWhereNodesAreReplaced(t *testing.T) {
	withClusters(t)
	nodeWalk(t, "-f", nodesDir+"no-budget.yaml", "--node-strategy", "replace").finds("broken").
		failsAt("1.34.3/replace-node/worker-1", "Service/checkout keeps a ready endpoint", "no PodDisruptionBudget")
}

func TestABudgetKeepsAServiceThroughReplacements(t *testing.T) {
	inFullRun(t)
	const onlyNew = `test "$SKEWWALK_STAGE" != 1.34.3/replace-node/worker-2 || test "$(kubectl get nodes -l pool=a -o name | xargs)" = 'node/worker-3 node/worker-4'`
	nodeWalk(t, "-f", nodesDir+"with-budget.yaml", "-f", "testdata/untouched-workloads.yaml", "--node-strategy", "replace", "--node-label", "pool=a",
		"--check", onlyNew).passes().has("passed", "Service/checkout keeps a ready endpoint")
}

func TestStatefulSetsWithBudgetsAreDrainedWithoutDelay(t *testing.T) {
	withClusters(t)
	var text strings.Builder
	for n := range 15 {
		fmt.Fprintf(&text, `---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s%d}, spec: {replicas: 3, selector: {matchLabels: {app: s%[1]d}},
  template: {metadata: {labels: {app: s%[1]d}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: s%[1]d}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: s%[1]d}}}}
`, n)
	}
	walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--node-strategy", "replace", "-f", writeFile(t, "sets.yaml", text.String())).run().passes()
}

func TestADiskStrandsItsPodWhenItsNodeIsReplaced(t *testing.T) {
	inFullRun(t)
	nodeWalk(t, "-f", nodesDir+"disk-on-one-node.yaml", "--node-strategy", "replace").finds("broken").
		failsAt("1.34.3/replace-node/worker-1", "Deployment/broker is ready", "olume")
}

func TestInPlaceNeitherABudgetNorADiskFails(t *testing.T) {
	withClusters(t)
	nodeWalk(t, "-f", nodesDir+"no-budget.yaml", "-f", nodesDir+"disk-on-one-node.yaml", "--strict").passes().warns("Service/checkout")
}

func TestKubeadmTakesTheMasterLabelAway(t *testing.T) {
	inFullRun(t)
	walkCommand(t, "--from", "1.23.6", "--to", "1.24.3", "--platform", "kubeadm", "-f", nodesDir+"old-role-label.yaml", "--ready-timeout", "10s").run().
		failsAt("1.24.3/kube-apiserver", "Deployment/route-reflector can get new pods", "node affinity/selector").finds("broken")
}

func TestOneRunListsEveryBlockerOfADrain(t *testing.T) {
	inFullRun(t)
	deployment := func(name, metadata string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}%s}, spec: {containers: [{name: a, image: a}]}}}}`, name, metadata)
	}
	budget := func(name, app, most string) string {
		return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s},
  spec: {maxUnavailable: %s, selector: {matchLabels: {app: %s}}}}`, name, most, app)
	}
	blockers := writeFile(t, "blockers.yaml", "---\n"+strings.Join([]string{
		deployment("strict", ""), budget("none-may-go", "strict", "0"), deployment("twice", ""), budget("one", "twice", "1"), budget("two", "twice", "1"),
		deployment("held", ", finalizers: [example.com/never]"), `{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}]}}`,
	}, "\n---\n"))
	run := nodeWalk(t, "-f", blockers, "--node-strategy", "replace", "--drain-timeout", "5s").exits(1).finds("broken", "broken", "broken", "broken")
	run.mustContain(fmt.Sprint(run.Findings), "none-may-go", "more than one PodDisruptionBudget", "example.com/never", "default/bare has no controller")
	run.mustContain(run.Stages[len(run.Stages)-1].ID, "replace-node/worker-2")
}

func TestBadNodeOptionsNameTheChoices(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--node-strategy replace --max-surge 0 --max-unavailable 0": "one of them at least 1", "--platform azure": "eks, gke, aks",
		"--node-strategy swap": "in-place or replace", "--max-surge 2": "go with --node-strategy replace", "--node-strategy replace --no-drain": "drained",
	} {
		nodeWalk(t, strings.Fields(args)...).exits(2, want)
	}
}

func TestReplacementGoesWithHopsAndRollback(t *testing.T) {
	inFullRun(t)
	run := walkCommand(t, "--from", "1.32.3", "--to", "1.33.4,1.34.3", "--platform", "eks", "--nodes", "last", "--rollback", "--no-probes",
		"-f", nodesDir+"with-budget.yaml", "-f", "testdata/untouched-workloads.yaml").run().passes()
	run.mustContain(fmt.Sprint(run.Stages), "1.34.3/replace-node/worker-2", "rollback/")
}

func TestNothingIsLeftAfterAnInterruptDuringAReplacement(t *testing.T) {
	withClusters(t)
	// The budget holds the drain, so the walk stays in the step once the new node is there.
	const note = `test "$SKEWWALK_STEP" = kube-scheduler || exit 0; cp "$KUBECONFIG" "$SKEWWALK_STATE/kubeconfig"; echo $$ >"$SKEWWALK_STATE/pid"`
	run := walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--node-strategy", "replace", "--drain-timeout", "5m", "--no-probes", "--workers", "1",
		"-f", "testdata/budget-blocks-drain.yaml", "--check", note).start()
	state := filepath.Join(run.dir, "state", "commands")
	readNumber(t, filepath.Join(state, "pid"))
	cluster := kept{kubeconfig: filepath.Join(state, "kubeconfig")}.connect(t)
	eventually(t, func() error { return cluster.Get(t.Context(), client.ObjectKey{Name: "worker-2"}, &corev1.Node{}) })
	family, _ := run.signal(syscall.SIGINT, true, "")
	run.wait().exits(130, "INTERRUPTED")
	awaitEnd(t, family...)
}
