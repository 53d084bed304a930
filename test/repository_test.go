package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/internal/charttest"
)

func TestManifestsAsTeamsKeepThemPass(t *testing.T) {
	withClusters(t)
	site := httptest.NewServer(http.FileServer(http.Dir("testdata/inputs")))
	defer site.Close()
	const nodes = `kubectl get node worker-2 -o yaml > "$SKEWWALK_STATE/node"`
	run := walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--no-probes", "-f", site.URL+"/at-rest.yaml",
		"-f", "testdata/inputs/placement.yaml", "-f", "testdata/inputs/dump.yaml", "-f", "testdata/inputs/claims.yaml",
		"--node-label", "example.com/rack=r1", "--node-taint", "worker-2/spot=yes:PreferNoSchedule", "--check", nodes).run().passes().
		exits(0, "3 simulated workers", "topology.kubernetes.io/zone=zone-3", "example.com/pool=batch", "ReplicaSet default/web-76df496548").
		only("skipped", "Job/migrate-00001 can get new pods", "Job/queued can get new pods", "Job/setup can get new pods").
		has("passed", "Job/queued is ready", "Deployment/paused is ready", "StatefulSet/quorum is ready", "StatefulSet/store is ready")
	node, err := os.ReadFile(filepath.Join(run.dir, "state", "commands", "node"))
	must(t, err)
	run.mustContain(string(node), "example.com/rack: r1", "key: spot")
}

const fluxCluster = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  path: ./apps
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild: {substitute: {mode: substituted}}
`

const argoApplications = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: waves, namespace: argocd}
spec:
  destination: {namespace: waves}
  source: {repoURL: "https://example.invalid/team/fleet", path: waves}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: plugged, namespace: argocd}
spec:
  source: {repoURL: "https://example.invalid/team/fleet", path: waves, plugin: {name: cue}}
`

func TestAGitOpsRepository(t *testing.T) {
	withClusters(t)
	server := charttest.Serve(t, charttest.Chart("shop", "1.0.0"))
	job := func(name, annotation string) string {
		return `---
apiVersion: batch/v1
kind: Job
metadata: {generateName: ` + name + `-, annotations: {argocd.argoproj.io/` + annotation + `}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "skewwalk.local/agent:v1"}]}}}
`
	}
	checkout := charttest.Files{
		"flux/apps.yaml": fluxCluster,
		"apps/shop.yaml": `{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: own, namespace: shop},
  spec: {url: "` + server.Repository + `"}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: live, namespace: shop}
spec:
  chart: {spec: {chart: shop, sourceRef: {kind: HelmRepository, name: own}}}
  values: {mode: "${mode}"}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: orphan, namespace: shop}}`,
		"argo/apps.yaml":            argoApplications,
		"waves/Chart.yaml":          "{apiVersion: v2, name: waves, version: 1.0.0}",
		"waves/templates/jobs.yaml": job("after", "sync-wave: '1'") + job("first", "hook: PreSync") + job("alarm", "hook: SyncFail"),
	}.Write(t)
	args := []string{"--from", "1.34.3", "--gitops", filepath.Join(checkout, "flux"), "--gitops", filepath.Join(checkout, "argo")}
	plan := command(t, append([]string{"plan"}, args...)...).run().exits(0)
	plan.mustContain(plan.stdout.String(), "HelmRelease shop/live", "shop 1.0.0", "SKIPPED", "it needs the plugin cue")

	const substituted = `test "$(kubectl -n shop get configmap live-shop -o jsonpath={.data.mode})" = substituted`
	// etcd's revisions show that the first Job's pod had ended before anything happened to the second.
	const inWaves = `version() { kubectl -n waves get "$@" -o jsonpath='{.items[0].metadata.resourceVersion}'; }
test "$(version pods -l job-name=first-00001)" -lt "$(version events --field-selector involvedObject.name=after-00001)"`
	run := walkCommand(t, append(args, "--allow-unchecked", "--check", substituted, "--check", inWaves)...).withoutHelm().run().passes().
		has("passed", "HelmRelease/shop/live could be upgraded", "Application/argocd/waves could be synced",
			"Application/argocd/waves could create its hooks", "Job/first-00001 is ready").
		has("skipped", "Application/argocd/plugged is resolved", "Issuer/orphan applies again")
	lines := strings.Split(strings.TrimSpace(run.stdout.String()), "\n")
	run.finds("unchecked", "unchecked").exits(0, "2 things were not checked", "Application/argocd/plugged", "it needs the plugin cue")
	if len(lines) > 25 {
		run.fatalf("a pass takes %d lines", len(lines))
	}
	var places []string
	for _, s := range run.Subjects {
		places = append(places, fmt.Sprintf("%s at %s/%s:%d;", s.Title, filepath.Base(filepath.Dir(s.File)), filepath.Base(s.File), s.Line))
	}
	run.mustContain(strings.Join(places, " "), "Issuer/orphan at apps/shop.yaml:11;", "HelmRelease/shop/live at apps/shop.yaml:4;",
		"ConfigMap/live-shop at apps/shop.yaml:4;", "Job/first-00001 at templates/jobs.yaml:0;", "(not resolved) at argo/apps.yaml:8;")
}

func TestInputThatCannotBeHadIsNamedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	closed := httptest.NewServer(nil)
	closed.Close()
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	chart, flux := charttest.Chart("shop", "1.0.0").Write(t), charttest.Files{"flux/apps.yaml": fluxCluster}.Write(t)+"/flux"
	secret := strings.Replace(closed.URL, "//", "//me:hunter2@", 1)
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"--helm", "./absent"}, 2, "the chart ./absent: it is not found"},
		{[]string{"--helm", chart, "--values", "absent.yaml"}, 2, "absent.yaml: no such file"},
		{[]string{"--helm", chart, "--set", "mode"}, 2, "write KEY=VALUE"},
		{[]string{"--helm", "testdata/inputs/chart-version-bound"}, 2, "requires kubeVersion"},
		{[]string{"--set", "a=b"}, 2, "--set needs --helm"},
		{[]string{"--plan", planFile(t, "install:\n  - setup: 'true'\n  - helm: {chart: ./absent}")}, 2, "plan.yaml:4: the chart ./absent"},
		{[]string{"--helm", secret + "/shop-1.0.0.tgz"}, 3, "connection refused"},
		{[]string{"-f", secret + "/a.yaml"}, 3, "connection refused"},
		{[]string{"-f", empty.URL + "/a.yaml"}, 2, "404"},
		{[]string{"-f", chart}, 2, "--helm"},
		{[]string{"-f", flux}, 2, "apps.yaml:1: Kustomization flux-system/apps is for Flux or Argo CD"},
		{[]string{"--gitops", flux}, 2, "apps.yaml:1: Kustomization flux-system/apps: the path ./apps is not"},
		{[]string{"--gitops", t.TempDir()}, 2, "holds nothing"},
		{[]string{"-n", "shop", "-f", "testdata/inputs/claims.yaml"}, 2, "claims.yaml:2: StatefulSet data/store is not in the namespace shop"},
		{[]string{"-n", "shop"}, 2, "goes with -f"},
		{[]string{"--node-label", "worker-3/a=b"}, 2, "there is no node worker-3"},
		{[]string{"--node-taint", "a=b"}, 2, "KEY=VALUE:EFFECT"},
		{[]string{"--node-taint", "a=b:NoSchedule"}, 2, "the suites' pods tolerate none"},
	} {
		run := walkCommand(t, append(c.args, "--from", "1.34.3")...).withoutHelm().run().exits(c.code, c.want)
		left, _ := os.ReadDir(run.dir)
		if len(left) > 0 || strings.Contains(run.output(), "hunter2") {
			run.fatalf("it wrote %v, or shows a password", left)
		}
	}
}

func TestRepositoriesAreAppliedAsTheirControllersWould(t *testing.T) {
	inFullRun(t)
	walk := func(t *testing.T, name, folder string, args ...string) *invocation {
		t.Parallel()
		return walkCommand(t, append(args, "--no-probes", "--nodes", "never", "--gitops", checkoutOf(t, "testdata/repos/"+name)+folder)...).run()
	}
	t.Run("an empty block", func(t *testing.T) {
		walk(t, "argo-empty-block", "/apps", "--from", "1.24.3", "--to", "1.25.3").failsAt("1.25.3/kube-apiserver", "PodDisruptionBudget/web")
	})
	t.Run("a source with its own name", func(t *testing.T) {
		walk(t, "flux-named-source", "/clusters/prod", "--from", "1.33.4", "--to", "1.34.3").passes().has("passed", "ConfigMap/settings applies again")
	})
	t.Run("a field that Flux drops, and one that the upgrade removes", func(t *testing.T) {
		walk(t, "unknown-fields", "/clusters/prod", "--from", "1.30.3", "--to", "1.31.4").
			failsAt("1.31.4/kube-apiserver", "trainer", "not declared in schema").finds("broken").
			has("passed", "Deployment/misspelt applies again", "Deployment/misspelt could be created from nothing")
	})
	t.Run("a chart on the server's side", func(t *testing.T) {
		walk(t, "server-side-chart", "/clusters/prod", "--from", "1.30.3", "--to", "1.31.4").failsAt("1.31.4/kube-apiserver", "trainer", "not declared in schema")
	})
}

func TestEntriesThatNeedEachOthersCRDsAreCheckedInFull(t *testing.T) {
	inFullRun(t)
	checkout := charttest.Files{}
	for own, other := range map[string]string{"red": "blue", "blue": "red"} {
		named := strings.NewReplacer("OWN", own, "OTHER", other).Replace
		checkout[own+"/Chart.yaml"] = named("{apiVersion: v2, name: OWN, version: 1.0.0}")
		checkout[own+"/templates/thing.yaml"] = named("{apiVersion: OTHER.example.com/v1, kind: Thing, metadata: {name: of-OWN}}")
		checkout[own+"/crds/things.yaml"] = named(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: things.OWN.example.com}, spec: {group: OWN.example.com, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	}
	checkout["asks/Chart.yaml"] = "{apiVersion: v2, name: asks, version: 1.0.0}"
	checkout["asks/templates/a.yaml"] = `{{ if not (.Capabilities.APIVersions.Has "red.example.com/v1") }}{{ fail "it needs red" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: asked}}`
	for _, name := range []string{"asks", "red", "blue"} {
		checkout["cluster/"+name+".yaml"] = `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: ` + name + `},
  spec: {chart: {spec: {chart: ` + name + `, sourceRef: {kind: GitRepository, name: flux-system}}}}}`
	}
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--no-probes", "--nodes", "never", "--gitops", checkout.Write(t)+"/cluster").
		run().passes().finds().has("passed", "Thing/of-red applies again", "Thing/of-blue applies again", "ConfigMap/asked applies again")
}

// Operators and distributions create such classes, so a checkout that lacks one is not broken.
func TestAWorkloadWhoseClassNothingDefinesIsUnchecked(t *testing.T) {
	inFullRun(t)
	deployment := func(name, class string) string {
		return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {%s, containers: [{name: a, image: a}]}}}}
`, name, class)
	}
	checkout := charttest.Files{
		"cluster/a.yaml": deployment("gpu", "runtimeClassName: nvidia") + deployment("own", "priorityClassName: own") +
			deployment("system", "priorityClassName: system-cluster-critical") + `---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: own}, value: 1}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: chart},
  spec: {chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system}}}}}`,
		"chart/Chart.yaml":       "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/a.yaml": deployment("urgent", "priorityClassName: urgent"),
	}
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--no-probes", "--nodes", "never", "--gitops", checkout.Write(t)+"/cluster").
		run().exits(3, "defines the RuntimeClass nvidia", "defines the PriorityClass urgent", "ahead of --gitops").finds("unchecked", "unchecked").
		has("passed", "Deployment/own is ready", "Deployment/system is ready")
}
