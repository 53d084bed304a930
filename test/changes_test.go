package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const changesDir = "testdata/changes/"

// changed checks that exactly one change has this stage and kind, and parts of its text.
func (i *invocation) changed(stage, kind, subject string, phrases ...string) *invocation {
	i.t.Helper()
	matching := slices.DeleteFunc(slices.Clone(i.Changes), func(c change) bool {
		return c.Stage != stage || c.Kind != kind || !strings.Contains(c.Subject, subject)
	})
	if len(matching) != 1 {
		i.fatalf("%d changes of the kind %s for %s at %s, among %+v", len(matching), kind, subject, stage, i.Changes)
	}
	i.mustContain(fmt.Sprintf("%+v", matching[0]), phrases...)
	return i
}

func quietInputs() []string {
	var args []string
	for _, name := range []string{"spread-by-label", "rule-crd", "storage-alert", "migration-job"} {
		args = append(args, "-f", changesDir+name+".yaml")
	}
	return append(args, "--no-probes", "--nodes", "never")
}

func policyInputs() []string {
	return []string{"-f", changesDir + "confinement-policy.yaml", "--refuse", changesDir + "unconfined-pod.yaml"}
}

func TestWhatANewAPIServerTreatsDifferently(t *testing.T) {
	withClusters(t)
	const stage = "1.34.3/kube-apiserver"
	astray := writeFile(t, "astray.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: astray, namespace: nowhere}}")
	args := slices.Concat([]string{"--from", "1.33.4", "--to", "1.34.3", "--until", stage, "--refuse", astray}, quietInputs(), policyInputs())
	run := walkCommand(t, args...).withEnv("GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+inRepository(t, ".")).run()
	run.failsAt("baseline", "ConfigMap/astray is refused", "shows nothing of your rules", "nowhere").
		only("failed", "ConfigMap/astray is refused", "Pod/unconfined is refused").
		changed(stage, "restore", "Deployment/spread", "refused when it is created again", "topologySpreadConstraints").
		changed(stage, "pod", "Deployment/spread", "labelSelector.matchExpressions[0].key: track").
		changed(stage, "metric", "SlowNamespaceStorage", "etcd_request_duration_seconds", "lost the label type")
	run.mustContain(run.failure("Pod/unconfined is refused"), "kube-apiserver 1.34.3 admits it")
	run.mustContain(strings.Join(run.named("passed"), "\n"), "Pod/unconfined is refused", "Deployment/spread could be restored")
	run.mustContain(run.stdout.String(),
		"::error title=Broken before any upgrade::ConfigMap/astray is refused",
		"::error file=test/"+changesDir+"unconfined-pod.yaml,line=1,title=Broken after kube-apiserver",
		"::warning file=test/"+changesDir+"spread-by-label.yaml,line=1,title=Changed after kube-apiserver",
		"::warning file=test/"+changesDir+"storage-alert.yaml,line=1,")
	if len(run.Changes) != 3 {
		run.fatalf("there are other changes: %+v", run.Changes)
	}
}

func TestAChangeFailsOnlyUnderStrict(t *testing.T) {
	withClusters(t)
	const stage = "1.31.4/kube-controller-manager"
	args := []string{"--from", "1.30.3", "--to", "1.31.4", "--until", stage, "--no-probes", "-f", changesDir + "migration-job.yaml"}
	walkCommand(t, args...).run().passes().changed(stage, "controller", "Job/migration", "After:conditions: SuccessCriteriaMet=True, Complete=True")
	walkCommand(t, append(args, "--strict")...).run().failsAt(stage, "Job/migration is handled as at the baseline", "SuccessCriteriaMet")
}

func TestProgramsThatANewAPIServerLeavesBehind(t *testing.T) {
	inFullRun(t)
	const poller = "poller=exec:while :; do kubectl get --raw /apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas >/dev/null; sleep 0.2; done"
	run := walkCommand(t, "--from", "1.31.4", "--to", "1.32.3", "--until", "1.32.3/kube-apiserver", "--no-probes", "--dwell", "3s", "--check", "true",
		"--addon", "looker=exec:"+changesDir+"looks-once.sh", "--addon", poller).withKubectl().run()
	run.failsAt("1.32.3/kube-apiserver", "looker can start again", "exit status 1", "could not find the requested resource").
		only("failed", "looker can start again", "the calls of poller keep succeeding").
		mustContain(run.failure("the calls of poller keep succeeding"), "list flowschemas.flowcontrol.apiserver.k8s.io (v1beta3)", "404")
}

func TestNothingChangesBetweenTwoPatches(t *testing.T) {
	inFullRun(t)
	run := walkCommand(t, slices.Concat([]string{"--from", "1.32.2", "--to", "1.32.3", "--strict"}, quietInputs(), policyInputs())...).run().passes()
	run.mustContain(strings.Join(run.named("passed"), "\n"), "Job/migration is handled as at the baseline", "(SlowNamespaceStorage) finds its metrics")
	if len(run.Changes) > 0 {
		run.fatalf("%+v", run.Changes)
	}
}
