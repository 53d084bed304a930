package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAWebhookThatMustApproveItsOwnPod(t *testing.T) {
	inFullRun(t)
	original, err := os.ReadFile("testdata/own-gatekeeper.yaml")
	must(t, err)
	harmless := writeFile(t, "ignore.yaml", strings.NewReplacer("Fail", "Ignore", "gate", "lax").Replace(string(original)))
	run := walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--workers", "1", "--no-probes", "--ready-timeout", "12s",
		"-f", "testdata/own-gatekeeper.yaml", "-f", harmless).run()
	run.failsAt("1.34.3/drain/worker-1", "StatefulSet/gate is ready", `failed calling webhook "pods.gate.example.com"`, "no endpoints available").
		only("failed", "StatefulSet/gate can get new pods", "StatefulSet/gate is ready").exits(1, "The logic of webhooks in pods did not run")
}

func servedPlan(t *testing.T, command, more string) string {
	t.Helper()
	return planFile(t, fmt.Sprintf(`
probes: {off: true}
install:
  - files: widgets/widgets.yaml
  - {name: operator, exec: %q, serves: widgets/webhook}
%s`, command, more))
}

func TestAProgramServesAdmissionAndConversion(t *testing.T) {
	inFullRun(t)
	program, err := build("./testdata/widgets")
	must(t, err)
	widget := func(name, size string) string {
		return writeFile(t, name+".yaml", "{apiVersion: example.com/v1beta1, kind: Widget, metadata: {name: "+name+"}, spec: {size: "+size+"}}")
	}
	run := walkCommand(t, "--plan", servedPlan(t, "exec "+program, "  - files: "+widget("good", "1")), "--refuse", widget("empty", "0"),
		"--from", "1.33.4", "--to", "1.34.3", "--until", "1.34.3/kube-apiserver").run().passes().only("skipped")
	run.mustContain(strings.Join(run.named("passed"), "\n"), "Widget/empty is refused", "Widget/good takes a real update", "operator can start again")

	for command, reason := range map[string]string{"sleep 600": "does not listen", "SKEWWALK_WEBHOOK_CERTS= " + program: "not with the certificate"} {
		walkCommand(t, "--plan", servedPlan(t, command, ""), "--from", "1.34.3", "--ready-timeout", "5s", "--check", "true").run().
			failsAt("baseline", "everything installs", reason, "gave up after 5s")
	}
}
