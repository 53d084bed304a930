package test

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skewwalk/skewwalk/clusters/e2eprovider"
	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/pki"
)

// onKind skips unless kind is asked for, and returns the engine's command.
func onKind(t *testing.T) string {
	t.Helper()
	if os.Getenv("SKEWWALK_TEST_KIND") == "" {
		t.Skip("needs a container engine; make test-kind runs it")
	}
	engine, err := kind.DetectEngine(t.Context())
	must(t, err)
	return engine.Name
}

// containersOfRun is a shell expression for the run's own nodes. A check's
// kubeconfig lies in the run's private folder, which is named after the run.
func containersOfRun(engine string) string {
	return fmt.Sprintf(`$(%s ps -q --filter "label=io.x-k8s.kind.cluster=skewwalk-$(basename "$(dirname "$(dirname "$KUBECONFIG")")")")`, engine)
}

func TestAChartAndASpoiltNodeOnKind(t *testing.T) {
	engine := onKind(t)
	nodes := containersOfRun(engine)
	plan := planFile(t, `
provider: kind
from: 1.33.4
to: 1.34.3
readyTimeout: 75s
install:
  - setup: for node in `+nodes+`; do `+engine+` exec $node mkdir /var/needed; done
  - name: gate
    namespace: gate
    helm: {chart: ./chart}
    upgrade: {when: before, helm: {values: chart-v2.yaml}}
  - files: gated.yaml
checks:
  - |
    # The hook ran for each revision.
    revision=2; [ "$SKEWWALK_STEP" != baseline ] || revision=1
    test "$(kubectl -n gate get job hook-$revision -o jsonpath={.status.succeeded})" = 1
  - |
    # Spoil worker-1 just before its step, which moves the real pod away.
    [ "$SKEWWALK_STAGE" = 1.34.3/kubelet/control-plane-1 ] || exit 0
    for node in `+nodes+`; do
      `+engine+` exec $node sh -c '! grep -qs worker-1 /var/lib/kubelet/kubeadm-flags.env /kind/kubeadm.conf || rmdir /var/needed'
    done
`)
	run := walkCommand(t, "--plan", plan, "--until", "1.34.3/kubelet/worker-1").run()
	run.failsAt("1.34.3/kubelet/worker-1", "Deployment/picky can get new pods", "on worker-1", "/var/needed").only("failed", "Deployment/picky can get new pods")
	run.mustContain(strings.Join(run.named("passed"), "\n"), "ValidatingWebhookConfiguration/gate applies again", "ConfigMap/gated takes a real update")
}

func TestAServiceWithoutPodsIsAnOutageOnKind(t *testing.T) {
	nodes := containersOfRun(onKind(t))
	// The step itself is the fault: it takes the pods away for ten seconds.
	plan := planFile(t, `
provider: kind
from: 1.34.3
to: 1.34.3
workers: 1
probes:
  http: [{name: web, service: test-web, namespace: shop}]
install:
  - kustomize: kustomization
  - name: fault
    setup: test -n "`+nodes+`"
    upgrade:
      when: before
      setup: |
        date +%s > "$SKEWWALK_STATE/began"
        kubectl -n shop scale deployment test-web --replicas=0 && sleep 10
        kubectl -n shop scale deployment test-web --replicas=2 && kubectl -n shop rollout status deployment test-web
        echo $(( $(date +%s) - $(cat "$SKEWWALK_STATE/began") )) > "$SKEWWALK_STATE/seconds"
`)
	run := walkCommand(t, "--plan", plan, "--until", "1.34.3/addons/fault").run().exits(1, "The web probe was out for")
	want, got := float64(readNumber(t, run.dir+"/state/commands/seconds")), 0.0
	for _, probe := range run.Probes {
		for _, outage := range probe.Outages {
			if probe.Name == "web" {
				got += outage.Seconds
			}
		}
	}
	if t.Logf("without pods for %.0f s, out for %.1f s", want, got); got < want*0.6 || got > want*1.5 {
		run.fatalf("the pods were away for about %.0f s, and the probe was out for %.1f s", want, got)
	}
}

func TestVerifyAroundAnUpgradeThatItDoesNotPerformOnKind(t *testing.T) {
	onKind(t)
	cluster, out := startKind(t), t.TempDir()
	verify := func(phase string, args ...string) *invocation {
		return command(t, append([]string{"verify", "--kubeconfig", cluster.GetKubeconfig(), "--phase", phase, "--out", out}, args...)...).run()
	}
	// This cluster has no agent, but every node has the sandbox's image.
	manifest, err := os.ReadFile("testdata/untouched-workloads.yaml")
	must(t, err)
	verify("before", "-f", writeFile(t, "workloads.yaml", strings.ReplaceAll(string(manifest), "skewwalk.local/agent:v1", sandboxImage(t, cluster)))).passes()
	for _, step := range cluster.Steps() {
		must(t, cluster.Cluster().Apply(t.Context(), step))
		if step.Kind == skew.StepAPIServer {
			verify("during").passes()
		}
	}
	verify("after").failsAt("1.34.0/external/2", "StatefulSet/ledger is undisturbed", "ledger-0 and ledger-1 were replaced")
}

func startKind(t *testing.T) *e2eprovider.Provider {
	cluster := e2eprovider.Kind("1.33.4", "1.34.0")
	_, err := cluster.Create(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Destroy(context.Background())) })
	return cluster
}

func sandboxImage(t *testing.T, cluster *e2eprovider.Provider) (image string) {
	clients := kept{kubeconfig: cluster.GetKubeconfig()}.connect(t)
	eventually(t, func() error {
		var node corev1.Node
		err := clients.Get(t.Context(), client.ObjectKey{Name: "worker-1"}, &node)
		for _, held := range node.Status.Images {
			if n := slices.IndexFunc(held.Names, func(name string) bool { return strings.Contains(name, "/pause:") }); n >= 0 {
				image = held.Names[n]
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("no sandbox image among %v", node.Status.Images))
	})
	return image
}

func TestAStoppedNodeAndCleanOnKind(t *testing.T) {
	engine := onKind(t)
	nodes := containersOfRun(engine)
	args := []string{"--provider", "kind", "--from", "1.34.3", "--workers", "1", "--check"}
	walkCommand(t, append(args, fmt.Sprintf("%s kill %s; sleep 600", engine, nodes))...).run().failsAt("baseline", "the cluster keeps running")

	run := walkCommand(t, append(args, `echo `+nodes+` > "$SKEWWALK_STATE/nodes"; echo $$ > "$SKEWWALK_STATE/pid"; sleep 600`)...).start()
	readNumber(t, run.dir+"/state/commands/pid")
	run.signal(syscall.SIGKILL, true, supervisorProcess)
	run.wait()
	ids, err := os.ReadFile(run.dir + "/state/commands/nodes")
	must(t, err)
	first := strings.Fields(string(ids))[0]
	cluster, err := exec.Command(engine, "inspect", "--format", `{{index .Config.Labels "io.x-k8s.kind.cluster"}}`, first).Output()
	must(t, err)
	command(t, "clean", strings.TrimPrefix(strings.TrimSpace(string(cluster)), "skewwalk-")).run().exits(0, "Removed")
	if exec.Command(engine, "inspect", first).Run() == nil {
		t.Errorf("clean has left the container %s", first)
	}
}

func TestAnAddonFromAManifestAndThenAsExistingOnKind(t *testing.T) {
	onKind(t)
	const spec = "OLM installs an operator for its own namespace"
	k := keep(t, "--provider", "kind", "--from", "1.34.3", "--addon", "olm=manifest:testdata/olm-release.yaml", "--focus", "OLM .* when it is killed")
	out := t.TempDir()
	for _, phase := range []string{"before", "after"} {
		run := command(t, "verify", "--kubeconfig", k.kubeconfig, "--phase", phase, "--out", out, "--addon", "olm=existing",
			"--agent-image", "skewwalk.local/agent:v1", "--focus", spec+"|held half-way|node selector").run()
		// The spec that labels nodes is disruptive, and so left out.
		run.passes().only("passed", "A DaemonSet finishes a rollout that was held half-way through a step", spec)
	}
}

// On kind the drain is part of the kubelet's step.
func TestARealWebhookThatMustApproveItsOwnPodOnKind(t *testing.T) {
	onKind(t)
	authority, err := pki.NewAuthority("gate")
	must(t, err)
	pair, err := authority.Server("gate.gate.svc")
	must(t, err)
	original, err := os.ReadFile("testdata/own-gatekeeper.yaml")
	must(t, err)
	encode := base64.StdEncoding.EncodeToString
	manifest := strings.NewReplacer(
		`agent:v1"}]`, `agent:v1", args: [agent, webhook, /tls/tls.crt, /tls/tls.key],
        readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}, volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: tls}}]`,
		"namespace: gate}}", "namespace: gate}, caBundle: "+encode(authority.Cert)+"}",
	).Replace(string(original)) + fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: gate}, data: {tls.crt: %s, tls.key: %s}}
`, encode(pair.Cert), encode(pair.Key))
	walkCommand(t, "--provider", "kind", "--from", "1.34.3", "--to", "1.34.3", "--workers", "1", "--no-probes", "--ready-timeout", "45s",
		"--fail-fast", "-f", writeFile(t, "gate.yaml", manifest)).run().
		failsAt("1.34.3/kubelet/worker-1", "StatefulSet/gate is ready", `failed calling webhook "pods.gate.example.com"`)
}

// One walk holds three cases, since a cluster on kind takes minutes.
func TestReplacedNodesOnKind(t *testing.T) {
	onKind(t)
	args := []string{"--provider", "kind", "--from", "1.33.4", "--to", "1.34.3", "--node-strategy", "replace", "--ready-timeout", "45s"}
	for file, service := range map[string]string{"no-budget.yaml": "checkout", "with-budget.yaml": "guarded", "disk-on-one-node.yaml": ""} {
		original, err := os.ReadFile(nodesDir + file)
		must(t, err)
		runnable := strings.NewReplacer("registry.example.com/app:1", "skewwalk.local/agent:v1", "/mnt/disk", "/mnt", "checkout", service)
		args = append(args, "-f", writeFile(t, file, runnable.Replace(string(original))))
	}
	run := walkCommand(t, args...).run().exits(1).finds("broken", "broken").has("passed", "Service/guarded keeps a ready endpoint")
	for _, found := range run.Findings {
		if found.Stage != "1.34.3/replace-node/worker-1" || strings.Contains(fmt.Sprint(found.Results), "guarded") {
			run.fatalf("unexpected: %+v", found)
		}
	}
	run.mustContain(fmt.Sprint(run.Findings), "Service/checkout keeps a ready endpoint", "no PodDisruptionBudget", "Deployment/broker is ready", "olume")
}
