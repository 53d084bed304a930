package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReplacedStatefulSetPodsAreBlamedOnTheControllerManager(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.0", "-f", "testdata/untouched-workloads.yaml").run().
		failsAt("1.34.0/kube-controller-manager", "StatefulSet/ledger is undisturbed", "ledger-0 and ledger-1 were replaced").
		only("failed", "StatefulSet/ledger is undisturbed")
}

func TestAHarmlessUpgradePasses(t *testing.T) {
	withClusters(t)
	run := walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "-f", "testdata/untouched-workloads.yaml", "-k", "testdata/kustomization").
		run().passes().only("skipped")
	run.mustContain(strings.Join(run.named("passed"), "\n"), "Deployment/test-web can get new pods", "Service/test-web could be created from nothing")
	if got := run.Stages[1].Versions; got["kube-apiserver"][0] != "v1.34.3" || got["kube-controller-manager"][0] != "v1.33.4" || len(got["kubelet"]) != 0 {
		run.fatalf("versions after the first step: %v", got)
	}
	probe := run.Probes[0]
	if probe.Name != "apiserver" || probe.Samples == 0 || len(probe.Outages) == 0 || probe.Outages[0].Step != "kube-apiserver" {
		run.fatalf("a lone API server's restart is not among the outages: %+v", probe)
	}
}

func TestAnUpdateThatBreaksTheServerIsNotRetriedAway(t *testing.T) {
	inFullRun(t)
	walkCommand(t, "--from", "1.31.4", "--to", "1.32.2", "-f", "testdata/poststart-sleep.yaml", "--fail-fast").run().
		failsAt("1.32.2/kube-apiserver", "Deployment/warmup", "INTERNAL_ERROR")
}

func TestABudgetThatBlocksTheDrainFailsItsStep(t *testing.T) {
	withClusters(t)
	run := walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--workers", "1", "--drain-timeout", "3s", "--no-probes", "-f", "testdata/budget-blocks-drain.yaml").run()
	run.failsAt("1.34.3/drain/worker-1", "the step finishes", "PodDisruptionBudget default/single")
}

func TestANodeWithMorePodsThanUsualIsDrainedWithinItsBudget(t *testing.T) {
	inFullRun(t)
	walk := func(mayBeAway string, args ...string) *invocation {
		return walkCommand(t, append(args, "--from", "1.34.3", "--to", "1.34.3", "-f", writeFile(t, "many.yaml", `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: many}, spec: {replicas: 240, selector: {matchLabels: {app: many}},
  template: {metadata: {labels: {app: many}}, spec: {containers: [{name: main, image: none}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: many}, spec: {selector: {matchLabels: {app: many}}, maxUnavailable: `+mayBeAway+`}}
`))...).run()
	}
	walk("5").passes()
	walk("0", "--drain-timeout", "3s").failsAt("1.34.3/drain/worker-1", "the step finishes", "PodDisruptionBudget default/many")
}

func TestAFieldThatTheOlderServerErases(t *testing.T) {
	inFullRun(t)
	const check = "DaemonSet/confined survives a write through the oldest API server"
	mixed := walkCommand(t, "--from", "1.29.4", "--control-planes", "2", "--pin", "control-plane-2/kube-apiserver=1.30.3", "-f", "testdata/apparmor.yaml").run()
	mixed.failsAt("baseline", "DaemonSet/confined", "appArmorProfile").mustContain(strings.Join(mixed.named("failed"), "\n"), check)
	walkCommand(t, "--from", "1.30.3", "--control-planes", "2", "-f", "testdata/apparmor.yaml").run().passes()
}

func TestWhatOnlyANewClusterWouldRefuse(t *testing.T) {
	withClusters(t)
	plan := planFile(t, `
readyTimeout: 3s
install: [{files: lax-statefulset.yaml}]
waivers: [{result: "* can get new pods", versions: ">=1.32", reason: its pods were never valid}]
`)
	walkCommand(t, "--plan", plan, "--from", "1.32.3", "--to", "1.33.4", "--until", "1.33.4/kube-apiserver").run().
		failsAt("1.33.4/kube-apiserver", "StatefulSet/lax could be created from nothing", "serviceName")
}

func TestDeprecationsWarnAndARemovalFails(t *testing.T) {
	withClusters(t)
	plan := planFile(t, `
from: 1.31.4
to: 1.32.3
strict: true
install: [{files: old-flowschema.yaml}]
checks: ['kubectl get --raw /apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas >/dev/null || true']
waivers:
  - {result: nothing deprecated is used, versions: ">=1.31", reason: known}
  - {result: "Deployment/*", versions: "1.32", reason: long mended}
`)
	walkCommand(t, "--plan", plan, "--until", "1.32.3/kube-apiserver").run().
		failsAt("1.32.3/kube-apiserver", "FlowSchema/batch applies again", "v1beta3 FlowSchema is not served").
		only("failed", "FlowSchema/batch applies again").only("waived", "nothing deprecated is used").
		warns("FlowSchema/batch: ", "unavailable in v1.32", "kubectl (as skewwalk:check-1) calls", "removed in 1.32", `"Deployment/*" for 1.32 matches no failure`)
}

func TestWhatIsBrokenFromTheStart(t *testing.T) {
	withClusters(t)
	const leak = `kubectl get secret login -o yaml; kubectl get secret login -o go-template='{{.data.password | base64decode}}'; false`
	const hang = `echo begun; sleep 600 & echo $! > "$SKEWWALK_STATE/child"; wait`
	run := walkCommand(t, "--from", "1.34.3", "-f", "testdata/broken.yaml", "--node-label", "disk=ssd", "--ready-timeout", "3s", "--check-timeout", "10s", "--check", leak, "--check", hang).run()
	run.failsAt("baseline", "Secret/mistyped applies again", "could not be installed").exits(1, "didn't match", "before any upgrade", "no image ran", "did not end within 10s", "begun").
		only("failed", "Deployment/homeless can get new pods", "Deployment/homeless is ready", "Secret/mistyped applies again", hang, leak)
	run.mustContain(strings.Join(run.named("skipped"), "\n"), "ValidatingWebhookConfiguration/gate is ready")
	awaitEnd(t, readNumber(t, filepath.Join(run.dir, "state", "commands", "child")))

	err := filepath.WalkDir(run.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, secret := range []string{"correct-horse-battery", "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5", "86753091"} {
			if strings.Contains(string(content)+run.output(), secret) {
				t.Errorf("%s or the output holds the Secret's value %s", path, secret)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEntriesInstallInOrderAndUpgradeInStepsOfTheirOwn(t *testing.T) {
	withClusters(t)
	release := func(name, value string) string {
		return writeFile(t, "release.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {release: "+value+"}}\n---\n"+
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}\n")
	}
	plan := planFile(t, `
from: 1.34.3
to: 1.34.3
probes: {off: true}
install:
  - name: app
    namespace: shop
    files: `+release("old", "one")+`
    upgrade: {when: before, files: `+release("new", "two")+`}
  - setup: kubectl -n shop get configmap old && kubectl -n shop create serviceaccount robot
  - {name: robot, namespace: shop, serviceAccount: robot, exec: 'grep -q "namespace: shop" "$KUBECONFIG" && exec sleep 600'}
checks:
  - |
    want="configmap/new two"; [ "$SKEWWALK_STEP" = baseline ] && want="configmap/old one"
    test "$(kubectl -n shop get configmap old new --ignore-not-found -o name) $(kubectl -n shop get configmap shared -o jsonpath={.data.release})" = "$want"
`)
	if run := walkCommand(t, "--plan", plan, "--until", "1.34.3/addons/app").run().passes(); len(run.Stages) != 2 || run.Stages[1].Step != "addons" {
		run.fatalf("the upgrade is not the second stage")
	}
}

func TestThreeAPIServersHaveNoOutage(t *testing.T) {
	inFullRun(t)
	// The default budget fails the run if the outages of a step add up to more than a second.
	run := walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--control-planes", "3", "--until", "1.34.3/kube-apiserver/control-plane-2", "--check",
		`for config in $(echo "$SKEWWALK_KUBECONFIGS" | tr : ' '); do kubectl --kubeconfig "$config" get --raw /version | grep gitVersion; done > "$SKEWWALK_STATE/versions"`).run().passes()
	versions, err := os.ReadFile(filepath.Join(run.dir, "state", "commands", "versions"))
	if err != nil || strings.Count(string(versions), "v1.34.3") != 2 || strings.Count(string(versions), "v1.33.4") != 1 {
		run.fatalf("the three kubeconfigs lead to %s (%v)", versions, err)
	}
}

func TestOneCopyStandsOnlyForWorkloadsOfItsShape(t *testing.T) {
	inFullRun(t)
	specs := map[string]string{"no-account": "serviceAccountName: absent", "no-scheduler-1": "schedulerName: absent", "no-scheduler-2": "schedulerName: absent"}
	for n := range 20 {
		specs[fmt.Sprint("alike-", n)] = ""
	}
	var manifest string
	for name, spec := range specs {
		manifest += fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 0, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: %[1]s, image: %[1]s}], %[2]s}}}}
`, name, spec)
	}
	const countCopies = `test "$(kubectl get events --field-selector reason=Scheduled -o name | grep -c alike)" = 1`
	walk := func(manifest string, args ...string) *invocation {
		return walkCommand(t, append(args, "--from", "1.34.3", "--no-probes", "--ready-timeout", "8s", "-f", writeFile(t, "many.yaml", manifest))...).run()
	}
	broken := []string{"Deployment/no-account can get new pods", "Deployment/no-scheduler-1 can get new pods", "Deployment/no-scheduler-2 can get new pods"}
	walk(manifest, "--check", countCopies).only("failed", broken...).exits(1, "one got a real copy")

	// This policy lets a dry run of the pod in, and refuses it only from its controller.
	walk(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-seven}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "request.dryRun || object.spec.containers[0].image != 'alike-7'"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-seven},
  spec: {policyName: no-seven, validationActions: [Deny]}}
`+manifest, "--dwell", "3s").only("failed", append([]string{"Deployment/alike-7 can get new pods"}, broken...)...)
}

func TestTheNameOfAnAddonsPartIsFreeWithoutThatAddon(t *testing.T) {
	inFullRun(t)
	walkCommand(t, "--from", "1.34.3", "--no-probes", "--addon", "olm-catalog=exec:kubectl create configmap mine && exec sleep 600",
		"--check", "kubectl wait --for=create configmap/mine").withKubectl().run().passes()
}

func TestANodeWithHundredsOfPodsIsDrained(t *testing.T) {
	inFullRun(t)
	many := writeFile(t, "many.yaml", `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: many}, spec: {replicas: 800, selector: {matchLabels: {app: many}},
  template: {metadata: {labels: {app: many}}, spec: {containers: [{name: main, image: none}]}}}}`)
	walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--workers", "1", "--no-probes", "--ready-timeout", "2m", "-f", many).run().passes()
}

func TestAWorkloadThatOnlyWaitsOutItsMinReadySecondsIsReady(t *testing.T) {
	withClusters(t)
	slow := writeFile(t, "slow.yaml", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: slow}, spec: {minReadySeconds: 500,
  selector: {matchLabels: {app: slow}}, template: {metadata: {labels: {app: slow}}, spec: {containers: [{name: a, image: a}]}}}}`)
	walkCommand(t, "--from", "1.34.3", "-f", slow, "--ready-timeout", "10s").run().passes().has("passed", "Deployment/slow is ready")
}
