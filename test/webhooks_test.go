package test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/skewwalk/skewwalk/internal/pki"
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

// kubebuilderProject copies the example, builds its manager, and makes replacements in its plan, whose path it returns.
func kubebuilderProject(t *testing.T, replacements ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS("../examples/kubebuilder/config")))
	program, err := manager()
	must(t, err)
	original, err := os.ReadFile("../examples/kubebuilder/skewwalk.yaml")
	must(t, err)
	plan := strings.ReplaceAll(strings.NewReplacer(replacements...).Replace(string(original)), "bin/manager", program)
	must(t, os.WriteFile(filepath.Join(dir, "skewwalk.yaml"), []byte(plan), 0o644))
	return filepath.Join(dir, "skewwalk.yaml")
}

var manager = sync.OnceValues(func() (string, error) { return build("../examples/kubebuilder/cmd") })

// onAnyPort makes the example's plan one that can run beside others, with more flags for the manager.
func onAnyPort(flags string) []string {
	return []string{"webhookPort: 9443", "", "address=0", "address=0 --webhook-port=$SKEWWALK_WEBHOOK_PORT " + flags}
}

func TestTheKubebuilderExample(t *testing.T) {
	inFullRun(t)
	plan := kubebuilderProject(t)
	run := walkCommand(t, "--plan", plan, "--no-probes", "--from", "1.33.4", "--to", "1.34.3", "--until", "1.34.3/kube-apiserver").run().passes()
	run.mustContain(strings.Join(run.named("passed"), "\n"), "Widget/empty is refused", "Widget/old takes a real update", "manager can start again")
	for _, name := range run.named("skipped") {
		if !strings.HasPrefix(name, "Certificate/") && !strings.HasPrefix(name, "Issuer/") {
			run.fatalf("%s was skipped", name)
		}
	}

	other, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:9443")
	must(t, err)
	defer func() { _ = other.Close() }()
	walkCommand(t, "--plan", plan, "--no-probes", "--from", "1.34.3").run().exits(3, "the webhookPort of manager is not free")
}

func TestAProgramThatDoesNotServeItsWebhooks(t *testing.T) {
	inFullRun(t)
	stranger, err := pki.NewAuthority("stranger")
	must(t, err)
	pair, err := stranger.Server("127.0.0.1")
	must(t, err)
	certificates := t.TempDir()
	must(t, pair.Write(filepath.Join(certificates, "tls")))
	for reason, plan := range map[string]string{
		"does not listen":          kubebuilderProject(t, "webhookPort: 9443", "", "exec: ", "exec: sleep 600; "),
		"not with the certificate": kubebuilderProject(t, onAnyPort("--webhook-cert-path="+certificates)...),
	} {
		walkCommand(t, "--plan", plan, "--no-probes", "--from", "1.34.3", "--ready-timeout", "5s").run().
			failsAt("baseline", "everything installs", reason, "gave up after 5s")
	}
}
