package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

// withoutHelm takes every folder that holds a helm off the command's PATH, and hides Helm's configuration.
func (i *invocation) withoutHelm() *invocation {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "helm"))
		return err == nil
	})
	home := i.t.TempDir()
	i.cmd.Env = append(i.cmd.Env, "PATH="+strings.Join(path, string(os.PathListSeparator)), "HELM_CONFIG_HOME="+home, "DOCKER_CONFIG="+home)
	return i
}

func (i *invocation) has(status string, names ...string) *invocation {
	i.t.Helper()
	for _, name := range names {
		if !slices.Contains(i.named(status), name) {
			i.fatalf("%q is not among the %s results", name, status)
		}
	}
	return i
}

func TestAChartThatTheNewVersionIsOutOfBoundsFor(t *testing.T) {
	inFullRun(t)
	walkCommand(t, "--from", "1.30.3", "--to", "1.31.4", "--helm", "testdata/inputs/chart-version-bound", "--fail-fast").withoutHelm().run().
		failsAt("1.31.4/kube-apiserver", "Chart/chart-version-bound could be upgraded", "helm upgrade", "kubeVersion").
		only("failed", "Chart/chart-version-bound could be upgraded")
}

func TestChartsAreRenderedAgainForTheNewServer(t *testing.T) {
	withClusters(t)
	chart := func(name, template string) string {
		files := charttest.Chart(name, "1.0.0")
		files["templates/extra.yaml"] = template
		return fmt.Sprintf("{name: %s, helm: {chart: %q}}", name, files.Write(t))
	}
	const flowSchema = "kind: FlowSchema\nspec: {priorityLevelConfiguration: {name: global-default}}\n"
	const old = "flowcontrol.apiserver.k8s.io/v1beta3"
	plan := planFile(t, "install: ["+strings.Join([]string{
		// Its next render is sound, yet Helm cannot read the release that it has stored.
		chart("stored", flowSchema+`metadata: {name: stored}
apiVersion: {{ .Capabilities.APIVersions.Has "`+old+`" | ternary "`+old+`" "flowcontrol.apiserver.k8s.io/v1" }}`),
		chart("branch", `{{ if semverCompare ">=1.32-0" .Capabilities.KubeVersion.Version }}
{apiVersion: v1, kind: Service, metadata: {name: branch}, spec: {ports: [{port: 0}]}}
{{ end }}`),
		chart("hooked", flowSchema+"metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}\napiVersion: "+old),
		chart("sound", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: tester, annotations: {helm.sh/hook: pre-upgrade}}}
---
apiVersion: v1
kind: Pod
metadata: {generateName: migrate-, annotations: {helm.sh/hook: pre-upgrade}}
spec: {serviceAccountName: tester, containers: [{name: main, image: "skewwalk.local/agent:v1"}]}`),
	}, ", ")+"]")
	run := walkCommand(t, "--plan", plan, "--from", "1.31.4", "--to", "1.32.3", "--fail-fast").withoutHelm().run().
		failsAt("1.32.3/kube-apiserver", "FlowSchema/stored applies again").
		only("failed", "Chart/branch could be upgraded", "Chart/hooked could create its hooks", "Chart/stored could be upgraded",
			"FlowSchema/stored applies again").
		has("passed", "Chart/sound could be upgraded", "Chart/sound could create its hooks")
	run.mustContain(fmt.Sprint(run.Stages[1].Results), "current release manifest", "spec.ports[0].port", "FlowSchema hook: "+old)
}

// shopChart has a CRD, an object of it, and a webhook that would refuse that object where no image runs.
// verify takes any cluster's nodes for real, so only the namespace "run" gets the webhook.
func shopChart(name, version string) charttest.Files {
	files := charttest.Chart(name, version)
	files["crds/things.yaml"] = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.` + name + `.example.com}
spec:
  group: ` + name + `.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`
	files["templates/thing.yaml"] = `{{ if eq .Release.Namespace "run" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: "{{ .Release.Name }}"}
webhooks:
  - name: things.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: "{{ .Release.Namespace }}", name: absent}}
    rules: [{apiGroups: ["{{ .Chart.Name }}.example.com"], apiVersions: [v1], operations: ["*"], resources: [things]}]
{{ end }}
---
{apiVersion: "{{ .Chart.Name }}.example.com/v1", kind: Thing, metadata: {name: "{{ .Release.Name }}"}}`
	return files
}

func TestChartsFromARepositoryAndARegistry(t *testing.T) {
	inFullRun(t)
	server := charttest.Serve(t, shopChart("shop", "1.0.0"), shopChart("shop", "2.0.0"),
		shopChart("till", "1.0.0"), shopChart("till", "2.0.0"))
	private := strings.Replace(server.Private, "//", "//me:"+charttest.Password+"@", 1)
	entries := func(prefix string) string {
		return planFile(t, fmt.Sprintf(`
namespace: %[1]s
install:
  - name: %[1]s-a
    helm: {chart: shop, repository: %[2]q, version: 1.x, values: [%[4]q, %[5]q]}
    upgrade: {when: before, helm: {version: 2.0.0}}
  - name: %[1]s-b
    helm: {chart: %[3]s/till, version: 1.0.0, set: mode=set}
    upgrade: {when: after, helm: {version: 2.0.0}}
`, prefix, private, server.Registry, writeFile(t, "a.yaml", "mode: first"), writeFile(t, "b.yaml", "mode: second")))
	}
	run := walkCommand(t, "--plan", entries("run"), "--from", "1.34.3", "--to", "1.34.3", "--workers", "1", "--no-probes", "--keep").
		withoutHelm().run()
	k := keptBy(t, run)
	run.has("passed", "Chart/run-a could be upgraded", "CustomResourceDefinition/things.till.example.com is ready").
		has("passed", "Thing/run-b applies again").
		has("skipped", "ValidatingWebhookConfiguration/run-a is ready")
	saved, err := os.ReadFile(filepath.Join(run.dir, "plan.yaml"))
	if err != nil || strings.Contains(string(saved)+run.output(), charttest.Password) {
		run.fatalf("the password is shown (%v):\n%s", err, saved)
	}
	cluster := k.connect(t)
	holds := func(namespace, want string) {
		t.Helper()
		var settings corev1.ConfigMapList
		var releases corev1.SecretList
		must(t, cluster.List(t.Context(), &settings, client.InNamespace(namespace), client.HasLabels{"app.kubernetes.io/managed-by"}))
		must(t, cluster.List(t.Context(), &releases, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "status": "deployed"}))
		var got []string
		for n, release := range releases.Items {
			got = append(got, release.Name, settings.Items[n].Data["version"], settings.Items[n].Data["mode"])
		}
		if strings.ReplaceAll(strings.Join(got, " "), "sh.helm.release.v1.", "") != want {
			t.Fatalf("%s holds %q, want %q", namespace, got, want)
		}
	}
	holds("run", "run-a.v2 2.0.0 second run-b.v2 2.0.0 set")

	out, plan := t.TempDir(), entries("verify")
	verify := func(phase string) *invocation {
		return command(t, "verify", "--kubeconfig", k.kubeconfig, "--phase", phase, "--out", out, "--plan", plan).withoutHelm().run()
	}
	verify("before").passes().has("passed", "Chart/verify-a could be upgraded", "Chart/verify-b could be upgraded")
	holds("verify", "verify-a.v2 2.0.0 second verify-b.v1 1.0.0 set")
	var stages []string
	for _, stage := range verify("after").passes().Stages {
		stages = append(stages, stage.ID)
	}
	const want = "baseline 1.34.3/addons/verify-a 1.34.3/external 1.34.3/addons/verify-b"
	if strings.Join(stages, " ") != want {
		t.Errorf("the stages are %q, want %s", stages, want)
	}
	holds("verify", "")
}
