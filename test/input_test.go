package test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadInputExitsBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	const object = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{}, "--from"},
		{[]string{"--from", "1.34.3", "--to", ""}, "names no version"},
		{[]string{"--from", "banana"}, "1.34, 1.34.3 or v1.34.3"},
		{[]string{"--from", "1.9.0"}, "1.17 to 1.37"},
		{[]string{"--from", "1.34.3", "deploy"}, `unexpected argument "deploy": give manifests with -f`},
		{[]string{"--from", "1.24.3", "--to", "1.23.6", "--provider", "kind"}, "runs Kubernetes 1.24 and later, not 1.23.6"},
		{[]string{"--from", "1.34.3", "--frobnicate"}, "unknown flag"},
		{[]string{"--from", "1.34.3", "--provider", "minikube"}, "auto, kind or local"},
		{[]string{"--from", "1.34.3", "--binaries", "nowhere"}, "official, conda, gomod"},
		{[]string{"--from", "1.34.3", "--label-filter", "deamonset"}, "daemonset"},
		{[]string{"--from", "1.34.3", "--label-filter", "gc && !slwo"}, `unknown label "slwo"`},
		{[]string{"--from", "1.34.3", "--label-filter", "gc &&"}, "malformed"},
		{[]string{"--from", "1.34.3", "--label-filter", "gc && broker"}, "select no spec"},
		{[]string{"--from", "1.34.3", "--until", "dawn"}, "the stages are baseline"},
		{[]string{"--from", "1.34.3", "--addon", "olm=download"}, "builtin, exec:COMMAND"},
		{[]string{"--from", "1.34.3", "--addon", "olm-catalog=builtin"}, "give both as exec:COMMAND"},
		{[]string{"--plan", writeFile(t, "plan.yaml", "from: 1.34.3\ninstall: [{exec: x, webhookPort: 9443}]\n")}, "webhookPort goes with serves"},
		{[]string{"--plan", writeFile(t, "plan.yaml", "from: 1.34.3\ninstall: [{exec: x, serves: a/b, webhookPort: 65536}]\n")}, "use 1 to 65535"},
		{[]string{"--from", "1.34.3", "--defect", "none"}, "broker-legacy-route"},
		{[]string{"--from", "1.34.3", "--check", " "}, "could never fail"},
		{[]string{"--from", "1.34.3", "--values", "values.yaml"}, "needs --helm"},
		{[]string{"--from", "1.34.3", "--pin", "kubelet=1.33.4"}, "--provider kind"},
		{[]string{"--from", "1.34.3", "--provider", "kind", "--pin", "kubelet=1.30.3"}, "at most 3 minors older than kube-apiserver"},
		{[]string{"--plan", writeFile(t, "plan.yaml", "from: 1.34.3\nwrokers: 3\n")}, `line 2: unknown field "wrokers"; the fields here are`},
		{[]string{"--from", "1.34.3", "-f", writeFile(t, "bad.yaml", object+"data: [\n")}, "bad.yaml:"},
		{[]string{"--from", "1.34.3", "-f", writeFile(t, "twice.yaml", object+"---\n"+object)}, "twice.yaml:6: duplicate"},
	} {
		run := walkCommand(t, c.args...).run().exits(2, c.want)
		if left, _ := os.ReadDir(run.dir); len(left) > 0 {
			run.fatalf("it wrote %v", left)
		}
	}
}

func TestReportRefusesAFileInPlaceOfAFolder(t *testing.T) {
	t.Parallel()
	command(t, "report", writeFile(t, "report.json", "{}"), "--out", t.TempDir()).run().exits(2, "give each run's folder")
}

func TestAnUnquotedMinorKeepsItsZero(t *testing.T) {
	t.Parallel()
	plan := writeFile(t, "plan.yaml", "from: 1.29\nto: 1.30\nbinaries: "+t.TempDir()+"\nlabelFilter: daemonset\n")
	run := command(t, "plan", "--plan", plan, "-o", "json")
	run.cmd.Env = append(run.cmd.Env, "SKEWWALK_CACHE="+t.TempDir())
	run.run().exits(0, `"id": "1.30/kube-apiserver"`, `"step": "drain"`)
}

func TestAReleaseThatCannotBeHadNamesEachSource(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	run := walkCommand(t, "--from", "1.34.99", "--binaries", "official,"+t.TempDir())
	run.cmd.Env = append(run.cmd.Env, "SKEWWALK_CACHE="+t.TempDir(), "SKEWWALK_RELEASE_URL="+site.URL)
	if run.run().exits(3, "official: ", "404", "cache: ", "folder ", "To get it"); run.Verdict != "error" {
		run.fatalf("verdict %q", run.Verdict)
	}

	// A second run in the same folder keeps the first one's report whole.
	again := command(t, run.cmd.Args[1:]...)
	again.cmd.Env = run.cmd.Env
	again.run().exits(3)
	if kept, _ := filepath.Glob(filepath.Join(run.dir, "earlier-*", "report.json")); len(kept) != 1 {
		again.fatalf("earlier reports: %v", kept)
	}
	command(t, "report", run.dir, filepath.Join(run.dir, "absent"), "--out", t.TempDir()).run().exits(1)
}

func TestAnOutFolderThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	own := writeFile(t, "plan.yaml", "from: 1.34.3\n")
	command(t, "run", "--plan", own, "--out", filepath.Dir(own)).run().exits(2, "would overwrite")
	command(t, "run", "--plan", own, "--out", filepath.Join(own, "below-a-file")).run().exits(2, "not a directory")
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	for name := range strings.FieldsSeq("run plan verify bisect matrix report list doctor clean version") {
		command(t, name, "--help").run().exits(0, "Examples:\n  skewwalk "+name)
	}
}
