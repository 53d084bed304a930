package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

const operatorsDir = "testdata/operators/"

func TestASchemaThatDropsAStoredFieldFails(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--plan", operatorsDir+"drops-a-field.plan.yaml", "--until", "1.34.3/addons/caches").run().
		failsAt("1.34.3/addons/caches", "Cache/sessions keeps its fields", "spec.backupBucket").finds("broken")
}

func TestACustomResourceThatACheckHasJustMadeIsCheckedToo(t *testing.T) {
	inFullRun(t)
	dir, err := filepath.Abs(operatorsDir)
	must(t, err)
	plan := fmt.Sprintf("install: [{name: caches, files: %s/crd-1.yaml, upgrade: {when: before, files: %[1]s/crd-2-drops-a-field.yaml}}]\n"+
		"checks: ['kubectl get cache sessions || %[1]s/make-a-cache.sh']", dir)
	walkCommand(t, "--plan", planFile(t, plan), "--from", "1.34.3", "--to", "1.34.3", "--until", "1.34.3/addons/caches").run().
		failsAt("1.34.3/addons/caches", "Cache/sessions keeps its fields", "spec.backupBucket")
}

func TestAnOperatorsUpgradeThatRollsItsOperandIsAChange(t *testing.T) {
	inFullRun(t)
	walkCommand(t, "--plan", operatorsDir+"rolls-its-operand.plan.yaml", "--dwell", "2s").run().passes().finds("changed").
		changed("1.34.3/addons/operator", "rollout", "Deployment/operand", "OPERATOR_VERSION")
}

func TestAProgramThatFightsANewDefaultIsAChange(t *testing.T) {
	inFullRun(t)
	const stage = "1.22.4/kube-apiserver"
	walkCommand(t, "--from", "1.21.2", "--to", "1.22.4", "--until", stage, "--dwell", "5s", "--check", "true", "--addon", "fighter=exec:"+operatorsDir+"fights-a-default.sh").
		run().passes().finds("changed").changed(stage, "write-loop", "Service/operand", "fighter", "to no effect", "spec.internalTrafficPolicy")
}

// cacheBundle writes a bundle whose spec has some more fields.
func cacheBundle(t *testing.T, version, more string) string {
	crd, err := os.ReadFile(operatorsDir + "crd-1.yaml")
	must(t, err)
	return charttest.Files{"manifests/crd.yaml": string(crd), "metadata/annotations.yaml": "annotations: {}", "manifests/csv.yaml": `
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: caches.v` + version + `
  annotations: {alm-examples: '[{"apiVersion": "example.com/v1", "kind": "Cache", "metadata": {"name": "sample"}, "spec": {"size": 1}}]'}
spec: {displayName: Caches, version: ` + version + more + `,
  installModes: [{type: OwnNamespace, supported: true}],
  customresourcedefinitions: {owned: [{name: caches.example.com, kind: Cache, version: v1}]},
  install: {strategy: deployment, spec: {
    permissions: [{serviceAccountName: operator, rules: [{apiGroups: [example.com], resources: [caches], verbs: [get]}]}],
    deployments: [{name: operator, spec: {selector: {matchLabels: {app: operator}},
      template: {metadata: {labels: {app: operator}}, spec: {serviceAccountName: operator, containers: [{name: main, image: "operator:` + version + `"}]}}}}]}}}`,
	}.Write(t)
}

func TestABundleAndItsUpgrade(t *testing.T) {
	inFullRun(t)
	const stage = "1.34.3/addons/caches"
	walk := func(t *testing.T, more string, args ...string) *invocation {
		t.Parallel()
		plan := fmt.Sprintf("from: 1.34.3\nto: 1.34.3\nprobes: {off: true}\ninstall: [{name: caches, bundle: %q, upgrade: {when: before, bundle: %q}}]",
			cacheBundle(t, "1.0.0", ""), cacheBundle(t, "2.0.0", more))
		const rights = "kubectl -n operators auth can-i get caches --as system:serviceaccount:operators:operator"
		return walkCommand(t, append(args, "--plan", planFile(t, plan), "--until", stage, "--check", rights)...).run()
	}
	t.Run("by itself", func(t *testing.T) {
		walk(t, ", replaces: caches.v1.0.0").passes().
			has("passed", "Bundle/caches replaces the release before it", "Cache/sample applies again", "Deployment/operator is ready")
	})
	t.Run("through OLM", func(t *testing.T) {
		walk(t, ", replaces: caches.v1.0.0", "--addon", "olm=builtin").passes().has("passed", "ClusterServiceVersion/caches.v2.0.0 is ready")
	})
	t.Run("that OLM would not take", func(t *testing.T) {
		walk(t, ", replaces: caches.v1.5.0, minKubeVersion: 1.35.0").failsAt(stage, "Bundle/caches").
			only("failed", "Bundle/caches replaces the release before it", "Bundle/caches supports this release")
	})
}

const ownTemplate = `{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: note}, parameters: [{name: TEXT, required: true}],
  objects: [{apiVersion: v1, kind: DeploymentConfig, metadata: {name: legacy}}, {apiVersion: v1, kind: ServiceAccount, metadata: {name: note}},
  {apiVersion: apps/v1, kind: Deployment,
    metadata: {name: triggered, annotations: {image.openshift.io/triggers: "[]", template.alpha.openshift.io/wait-for-ready: "true"}},
    spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: " "}]}}}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: note, annotations: {template.openshift.io/expose-text: "{.data.text}"}}, data: {text: "${TEXT}"}}]}`

func TestTheUsersTemplateIsProvisionedAndBound(t *testing.T) {
	inFullRun(t)
	const fresh = "The template broker provisions, binds, unbinds and deprovisions the Template note"
	const lasting = "The template broker still binds the baseline's instance of the Template note"
	args := []string{"--from", "1.34.3", "--template-param", `TEXT={"a": 1, "b": 2}`, "--template"}
	walkCommand(t, append(args, writeFile(t, "note.yaml", ownTemplate))...).run().passes().only("passed", fresh, lasting).
		exits(0, "OpenShift's controllers did not run")
	walkCommand(t, append(args, writeFile(t, "note.yaml", strings.Replace(ownTemplate, ".data.text", ".data", 1)))...).run().exits(1).
		only("failed", fresh, lasting)
}

func TestAFailingTemplateHidesNoOtherAndShowsNoGeneratedPassword(t *testing.T) {
	const refused = `{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: refused},
  parameters: [{name: ROOT, generate: expression, from: "mk01-[a-z]{12}-7741"}],
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: "${ROOT}!"}}}]}`
	inFullRun(t)
	run := walkCommand(t, "--from", "1.34.3", "--template-param", "TEXT=opening-7,"+marker(2, "given"), "--template", writeFile(t, "refused.yaml", refused),
		"--template", writeFile(t, "note.yaml", ownTemplate)).run().exits(1, "a valid label")
	run.has("passed", "The template broker provisions, binds, unbinds and deprovisions the Template note")
	run.leaksNothing()
}

func TestWhatIsNoBundleOrTemplateIsRefused(t *testing.T) {
	t.Parallel()
	walkCommand(t, "--from", "1.34.3", "--bundle", operatorsDir).run().exits(2, "is no operator bundle")
	walkCommand(t, "--from", "1.34.3", "--template", writeFile(t, "note.yaml", ownTemplate)).run().exits(2, "note.yaml:1", "TEXT is required")
}
