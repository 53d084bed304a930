package test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

const verdictDir = "testdata/verdict/"

// finds checks the kinds of the findings, in their order.
func (i *invocation) finds(kinds ...string) *invocation {
	i.t.Helper()
	if !slices.EqualFunc(i.Findings, kinds, func(f finding, kind string) bool { return f.Kind == kind }) {
		i.fatalf("the findings are %+v, want %q", i.Findings, kinds)
	}
	return i
}

// checkoutOf copies a folder into a Git repository.
func checkoutOf(t *testing.T, folder string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(folder)))
	must(t, exec.Command("git", "init", "--quiet", dir).Run())
	must(t, exec.Command("git", "-C", dir, "remote", "add", "origin", "https://git.example.invalid/team/platform.git").Run())
	return dir
}

func TestWhatCannotBeReadIsNoPass(t *testing.T) {
	withClusters(t)
	args := []string{"--from", "1.34.3", "--gitops", checkoutOf(t, verdictDir+"mostly-unchecked") + "/clusters/prod"}
	run := walkCommand(t, args...).run().finds("unchecked").exits(3, "products.git", "2 things were not checked", "Checked: 1 of 3 inputs")
	if run.Verdict != "error" || run.Coverage.Inputs.Checked != 1 || len(run.Findings[0].Subjects) != 2 {
		run.fatalf("the verdict is %s, with %+v", run.Verdict, run.Coverage)
	}
	walkCommand(t, append(args, "--allow-unchecked")...).run().passes().finds("unchecked").exits(0, "2 things were not checked")
}

func TestWhatTheUpgradeBreaksComesBeforeWhatWasBroken(t *testing.T) {
	withClusters(t)
	run := walkCommand(t, "--from", "1.24.3", "--to", "1.25.3", "-f", verdictDir+"old-and-new-trouble.yaml", "--no-probes").run().
		finds("broken", "preexisting").exits(1, "The upgrade breaks 1 thing")
	run.mustContain(fmt.Sprint(run.Findings[0]), "1.25.3/kube-apiserver", "Move to policy/v1.", "/web", "/cart", "/search")
	run.mustContain(fmt.Sprint(run.Findings[1]), "HorizontalPodAutoscaler/web", "spec.minReplicas")
}

func TestAProgramsLogDoesNotBlameThisMachine(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.33.4", "--to", "1.34.3", "--addon", "leaky=exec:"+verdictDir+"leaks-descriptors.sh", "--check", "true").run().
		finds("broken").exits(1, "leaky", "too many open files")
}

func TestACopyFailsAtTheDrainIfRunningPodsCannotComeBack(t *testing.T) {
	inFullRun(t)
	dir, _ := snapshotOf(t, keep(t, "--from", "1.33.4", "--setup", verdictDir+"running-on-borrowed-time.sh").kubeconfig)
	walkCommand(t, "--snapshot", dir, "--to", "1.34.3", "--no-probes", "--ready-timeout", "15s").run().
		failsAt("1.34.3/drain/worker-1", "Deployment/reports", "cannot come back", "PodSecurity").finds("broken")
}
