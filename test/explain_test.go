package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

const mergeGate = "MatchLabelKeysInPodTopologySpreadSelectorMerge"

// explanation holds the contract's fields.
type explanation struct {
	Result          string          `json:"result"`
	Component       string          `json:"component"`
	FeatureGates    map[string]bool `json:"featureGates"`
	EmulatedVersion string          `json:"emulatedVersion"`
	FirstGoodPatch  string          `json:"firstGoodPatch"`
	Walks           int             `json:"walks"`
}

func (i *invocation) file(name string) string {
	i.t.Helper()
	data, err := os.ReadFile(filepath.Join(i.dir, name))
	if err != nil {
		i.t.Fatal(err)
	}
	return string(data)
}

// explains compares the explanation in report.json with one whose Walks is the most allowed.
func (i *invocation) explains(want explanation) {
	i.t.Helper()
	var saved struct {
		Explanation explanation `json:"explanation"`
	}
	if err := json.Unmarshal([]byte(i.file("report.json")), &saved); err != nil {
		i.t.Fatal(err)
	}
	got := saved.Explanation
	want.Walks = min(want.Walks, got.Walks)
	if fmt.Sprint(got) != fmt.Sprint(want) {
		i.fatalf("the explanation is %+v, want %+v", got, want)
	}
}

func TestExplainFindsTheFeatureGate(t *testing.T) {
	inFullRun(t)
	const check, stage = "testdata/changes/copy-a-pod.sh", "1.34.3/kube-apiserver"
	run := walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--check", check, "--until", stage).run().failsAt(stage, check)
	explain := command(t, "explain", run.dir, "-o", "json").run().exits(0)
	explain.mustContain(explain.stdout.String(), `"`+mergeGate+`": false`, `"firstGoodPatch": ""`)
	run.explains(explanation{check, "kube-apiserver", map[string]bool{mergeGate: false}, "1.33", "", 10})
	for _, name := range []string{"summary.md", "report.html"} {
		run.mustContain(run.file(name), "--feature-gates="+mergeGate+"=false", "is beta", "--emulated-version=1.33")
	}
}

func TestSoakExplainFindsTwoGates(t *testing.T) {
	withClusters(t)
	if os.Getenv("SOAK_WALKS") == "" {
		t.Skip("takes a dozen walks, and so runs under make soak")
	}
	const check = "testdata/two-gates.sh"
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--check", check, "--fail-fast", "--explain").run().exits(1).
		explains(explanation{check, "kube-apiserver", map[string]bool{mergeGate: false, "PodLevelResources": false}, "1.33", "", 16})
}

func TestExplainFindsTheFirstGoodPatch(t *testing.T) {
	inFullRun(t)
	const name, stage = "StatefulSet/ledger is undisturbed", "1.34.0/kube-controller-manager"
	if os.Getenv("SKEWWALK_BINARIES") != "conda" {
		t.Skip("the answer is known for the releases that conda-forge has: set SKEWWALK_BINARIES=conda")
	}
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.0", "-f", "testdata/untouched-workloads.yaml", "--fail-fast", "--explain").
		run().failsAt(stage, name).exits(1, "No feature gate helps").
		explains(explanation{name, "kube-controller-manager", nil, "", "1.34.3", 10})
}

func TestExplainNeedsNoWalkForTheBaseline(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.34.3", "--check", "false", "--explain").run().exits(1, "No upgrade is involved").
		explains(explanation{Result: "false"})
}

func TestExplainRefusesAFolderWithoutAFailure(t *testing.T) {
	command(t, "explain", t.TempDir()).run().exits(2, "no report")
	passed := writeFile(t, "report.json", `{"schemaVersion": 1, "provider": "local", "verdict": "pass", "stages": [{"id": "baseline"}]}`)
	command(t, "explain", filepath.Dir(passed)).run().exits(2, "nothing to explain")
}

func TestEmulationMovesTheFailureToItsOwnStep(t *testing.T) {
	inFullRun(t)
	const check = "testdata/changes/copy-a-pod.sh"
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--check", check, "--strategy", "emulated", "--fail-fast").run().
		failsAt("1.34.3/emulated-version/kube-apiserver", check, "exists in both matchLabelKeys and labelSelector")
}

func TestExplainNamesNoCauseForAFlakyCheck(t *testing.T) {
	inFullRun(t)
	// After the baseline it fails every other time, whichever walk asks.
	flaky := fmt.Sprintf(`[ "$SKEWWALK_STAGE" = baseline ] || rmdir %[1]q || ! mkdir %[1]q`, filepath.Join(t.TempDir(), "failed"))
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--check", flaky, "--fail-fast", "--explain").run().
		exits(1, "Flaky: ").explains(explanation{Result: flaky, Walks: 3})
}

func TestExplainFindsTheGateOfAServerThatNeverGetsReady(t *testing.T) {
	inFullRun(t)
	const name = "the step finishes"
	// 1.32 turns on a gate that needs this one.
	walkCommand(t, "--from", "1.31.4", "--to", "1.32.3", "--feature-gates", "AuthorizeWithSelectors=false", "--check", "true", "--explain").
		run().failsAt("1.32.3/kube-apiserver", name).exits(1, "AuthorizeNodeWithSelectors=false")
}

// gateways serves versions of a chart, each with a budget of an API version and a spec.
func gateways(t *testing.T, versions ...string) string {
	budgets := map[string]string{"1.0.0": "v1beta1 }", "1.1.0": "v1beta1 }", "1.3.0": "v1 , minAvailable: 1}"}
	var all []charttest.Files
	for _, version := range versions {
		api, rest, _ := strings.Cut(cmp.Or(budgets[version], "v1 }"), " ")
		all = append(all, charttest.Files{
			"Chart.yaml":       "{apiVersion: v2, name: gateway, version: " + version + "}",
			"templates/a.yaml": "apiVersion: policy/" + api + "\nkind: PodDisruptionBudget\nmetadata: {name: gateway}\nspec: {maxUnavailable: 1" + rest,
		})
	}
	return planFile(t, "from: 1.24.3\nto: 1.25.3\nprobes: {off: true}\nnodes: never\n"+
		"install: [{helm: {chart: gateway, version: 1.0.0, repository: '"+charttest.Serve(t, all...).Repository+"'}}]")
}

func TestExplainFindsTheChartVersionAndItsOrder(t *testing.T) {
	inFullRun(t)
	run := walkCommand(t, "--plan", gateways(t, "1.0.0", "1.1.0", "1.2.0-rc.1", "1.2.0", "1.3.0", "1.4.0")).run().finds("broken")
	explain := command(t, "explain", run.dir, "-o", "json").run().exits(0)
	explain.mustContain(explain.stdout.String(), `"chartVersion": "1.2.0"`, `"upgradeWhen": "before"`)
	run.mustContain(run.file("report.json"), `"remedy": "Upgrade the chart gateway to 1.2.0 before Kubernetes 1.25.3`)
	walkCommand(t, "--plan", filepath.Join(run.dir, "remedy.yaml")).run().passes()
}

func TestExplainSaysWhenNoChartVersionPasses(t *testing.T) {
	inFullRun(t)
	run := walkCommand(t, "--plan", gateways(t, "1.0.0", "1.1.0", "1.3.0"), "--explain").run().exits(1, "No version passes", "minAvailable")
	run.mustContain(run.file("report.json"), `"chartVersion": ""`)
}

func TestExplainSearchesTheHelmReleasesOfASnapshot(t *testing.T) {
	inFullRun(t)
	var versions []charttest.Files
	for version, api := range map[string]string{"1.0.0": "v1beta1", "1.1.0": "v1beta1", "1.2.0": "v1"} {
		versions = append(versions, charttest.Files{
			"Chart.yaml": "{apiVersion: v2, name: gateway, version: " + version + "}",
			"templates/a.yaml": "{{ if .Values.budget }}\napiVersion: policy/" + api + "\nkind: PodDisruptionBudget\nmetadata: {name: gateway}\n" +
				"spec: {maxUnavailable: 1}\n{{ end }}",
		})
	}
	repository := charttest.Serve(t, versions...).Repository
	source := keep(t, "--from", "1.24.3", "--plan",
		planFile(t, "install: [{helm: {chart: gateway, version: 1.0.0, repository: '"+repository+"', set: [budget=true, word=own-value-42]}}]"))
	dir, _ := snapshotOf(t, source.kubeconfig)
	holdsNone(t, dir, "own-value-42")
	run := walkCommand(t, "--snapshot", dir, "--to", "1.25.3", "--no-probes", "--nodes", "never", "--explain").run().
		exits(1, "gateway 1.0.0", "--source chart://gateway=")
	command(t, "explain", run.dir, "--source", "chart://gateway="+repository).run().exits(0, "Upgrade the chart gateway to 1.2.0 before Kubernetes")
	walkCommand(t, "--plan", filepath.Join(run.dir, "remedy.yaml")).run().passes()
}

func TestExplainPassesOverVersionsThatKeepARemovedAPIUntilItIsGone(t *testing.T) {
	inFullRun(t)
	const policy = `{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: gateway},
  spec: {seLinux: {rule: RunAsAny}, runAsUser: {rule: RunAsAny}, fsGroup: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}}}`
	var versions []charttest.Files
	for minor, condition := range slices.Concat([]string{"true"}, slices.Repeat([]string{`semverCompare "<1.25-0" .Capabilities.KubeVersion.Version`}, 4), []string{"false"}) {
		chart := charttest.Chart("gateway", fmt.Sprintf("1.%d.0", minor))
		chart["templates/policy.yaml"], versions = "{{ if "+condition+" }}\n"+policy+"\n{{ end }}", append(versions, chart)
	}
	plan := planFile(t, "install: [{helm: {chart: gateway, version: 1.0.0, repository: '"+charttest.Serve(t, versions...).Registry+"'}}]")
	walkCommand(t, "--plan", plan, "--from", "1.24.3", "--to", "1.25.3", "--no-probes", "--nodes", "never", "--explain").run().
		exits(1, "Upgrade the chart gateway to 1.5.0 before Kubernetes")
}
