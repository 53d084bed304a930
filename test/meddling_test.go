package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const shop = "testdata/meddling/shop.yaml"

// onNewServer gives the flags of an operator that runs a shell command on a 1.34 API server, until it has
// once come to its end, and of a check that waits for that.
func onNewServer(t *testing.T, name, command string) []string {
	done := filepath.Join(t.TempDir(), "done")
	return []string{
		"--addon", fmt.Sprintf("%s=exec:testdata/meddling/once-on.sh 1.34 sh -c 'test -e %s || { %s && touch %[2]s; }'", name, done, command),
		"--check", fmt.Sprintf(`until test "$SKEWWALK_STEP" = baseline -o -e %s; do sleep 0.1; done`, done),
	}
}

func meddledWalk(t *testing.T, args ...[]string) *invocation {
	walk := []string{"--from", "1.33.4", "--to", "1.34.3", "--until", "1.34.3/kube-apiserver", "--no-probes", "-f", shop}
	return walkCommand(t, append(walk, slices.Concat(args...)...)...).withKubectl()
}

// failure returns the messages with which a result failed, at any stage but the baseline.
func (i *invocation) failure(name string) string {
	var messages []string
	for _, stage := range i.Stages[1:] {
		for _, r := range stage.Results {
			if r.Name == name && r.Status == "failed" {
				messages = append(messages, r.Message)
			}
		}
	}
	return strings.Join(messages, "\n")
}

func TestWhatAnOperatorDoesToTheUsersObjectsFailsByFieldAndWriter(t *testing.T) {
	withClusters(t)
	run := meddledWalk(t,
		onNewServer(t, "rewriter", `kubectl -n shop patch configmap settings -p "{\"data\":{\"mode\":\"test\"}}"`),
		onNewServer(t, "scaler", `kubectl -n shop scale deployment web --replicas=0`),
		onNewServer(t, "undoer", `kubectl -n shop patch cronjob nightly -p "{\"spec\":{\"schedule\":\"1 1 1 1 1\"}}" &&
			kubectl -n shop patch cronjob nightly -p "{\"spec\":{\"schedule\":\"0 3 29 2 *\"}}" &&
			kubectl -n shop patch secret till -p "{\"stringData\":{\"key\":\"second-value-5678\"}}" &&
			kubectl label namespace shop pod-security.kubernetes.io/enforce- &&
			kubectl -n shop delete role reader --ignore-not-found && kubectl -n shop create role reader --verb=get --resource=pods`),
	).run().exits(1)
	want := map[string][]string{
		"ConfigMap/settings is undisturbed": {"- data.mode: live", "+ data.mode: test", "the program rewriter"},
		"Deployment/web is undisturbed":     {"+ spec.replicas: 0", "the program scaler"},
		"CronJob/nightly is undisturbed":    {"+ spec.schedule: 1 1 1 1 1", "the program undoer"},
		"Secret/till is undisturbed":        {"data.key: (hidden)", "the program undoer"},
		"Namespace/shop is undisturbed":     {"- metadata.labels.pod-security.kubernetes.io/enforce: baseline"},
		"Role/reader is undisturbed":        {"deleted and created again", "the program undoer"},
	}
	for name, phrases := range want {
		run.mustContain(run.failure(name), phrases...)
	}
	if others := slices.DeleteFunc(run.named("failed"), func(name string) bool { return want[name] != nil }); len(others) > 0 {
		run.fatalf("these failed too: %q", others)
	}
	history, err := os.ReadFile(filepath.Join(run.dir, "history.jsonl"))
	must(t, err)
	run.mustContain(string(history), `"path":"data.mode"`)
	for _, value := range []string{"first-value-1234", "second-value-5678", "c2Vjb25kLXZhbHVlLTU2Nzg"} {
		if strings.Contains(string(history)+run.output(), value) {
			run.fatalf("the history or the output holds the Secret's value %s", value)
		}
	}
}

func TestWhatTheUserLeftAloneOrDidThemselvesIsNoFailure(t *testing.T) {
	withClusters(t)
	const deletion = `test "$SKEWWALK_STEP" != baseline || kubectl -n shop delete pod -l app=web`
	meddledWalk(t,
		[]string{"--setup", "kubectl -n shop autoscale deployment web --min=2 --max=5", "--check", deletion},
		onNewServer(t, "annotator", `kubectl -n shop annotate deployment web example.com/seen=yes`),
		onNewServer(t, "autoscaler", `kubectl -n shop scale deployment web --replicas=2`),
	).run().passes().warns(deletion, "removed pods of Deployment shop/web")
}

func TestAProgramThatCrashesAndRecoversFailsItsStage(t *testing.T) {
	withClusters(t)
	// The check makes it crash, and waits until it is back.
	mark := filepath.Join(t.TempDir(), "mark")
	program := fmt.Sprintf(`panicky=exec:test -e %s && touch %[1]s.back && exec sleep 600; until test -e %[1]s; do sleep 0.1; done; echo "panic: nil map"; exit 2`, mark)
	check := fmt.Sprintf(`test "$SKEWWALK_STEP" = baseline || { touch %s; until test -e %[1]s.back; do sleep 0.1; done; }`, mark)
	walkCommand(t, "--from", "1.34.3", "--to", "1.34.3", "--until", "1.34.3/kube-apiserver", "--no-probes", "--addon", program, "--check", check).run().
		failsAt("1.34.3/kube-apiserver", "add-ons do not crash", "panicky exited (exit status 2)", "panic: nil map")
}

func TestARetryDoesNotHideWhatASurvivalSpecSaw(t *testing.T) {
	withClusters(t)
	run := walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--until", "1.34.3/kube-apiserver", "--no-probes",
		"--label-filter", "daemonset && survival", "--flake-attempts", "2",
		"--check", `test "$SKEWWALK_STEP" = baseline || kubectl delete pods --all-namespaces -l controller-revision-hash`).run()
	run.failsAt("1.34.3/kube-apiserver", "DaemonSet")
}

func TestAnEntrysUpgradeExplainsOnlyWhatItChanged(t *testing.T) {
	inFullRun(t)
	original, err := os.ReadFile(shop)
	must(t, err)
	done := filepath.Join(t.TempDir(), "done")
	next := writeFile(t, "next.yaml", strings.Replace(string(original), "mode: live", "mode: next", 1))
	plan := planFile(t, `
from: 1.34.3
to: 1.34.3
probes: {off: true}
install:
  - {name: app, files: meddling/shop.yaml, upgrade: {when: before, files: `+next+`}}
  - name: follower
    exec: |
      until kubectl -n shop get configmap settings -o yaml | grep -q "mode: next"; do sleep 0.1; done
      kubectl -n shop delete pod -l app=web; touch `+done+`; exec sleep 600
checks: ['until test "$SKEWWALK_STEP" = baseline -o -e `+done+`; do sleep 0.1; done']
`)
	walkCommand(t, "--plan", plan, "--until", "1.34.3/addons/app").withKubectl().run().
		failsAt("1.34.3/addons/app", "Deployment/web is undisturbed", "were replaced", "the program follower").
		only("failed", "Deployment/web is undisturbed")
}
