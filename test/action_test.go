package test

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// writeScript puts a shell script into dir and returns its path.
func writeScript(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o755))
	return path
}

// runIn runs a program in dir with only the given variables, and PATH unless they set it.
func runIn(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s with %q: %v\n%s", program, env, err, out)
	}
	return strings.TrimSpace(string(out))
}

func inRepository(t *testing.T, path string) string {
	t.Helper()
	full, err := filepath.Abs(filepath.Join("..", path))
	must(t, err)
	return full
}

func TestMakeWalksTheNewestReleasesUnlessToldOtherwise(t *testing.T) {
	dir := t.TempDir()
	writeScript(t, dir, "bin/skewwalk", `echo "$@"`)
	for variables, want := range map[string]string{
		"":                  "run --newest=true",
		"FROM=1.35":         "run --newest=true --from=1.35",
		"TO=1.36":           "run --newest=true --to=1.36",
		"FROM=1.35 TO=none": "run --newest=false --from=1.35",
		"TO=none":           "run --newest=true --until=baseline",
	} {
		got := runIn(t, dir, strings.Fields(variables), "make", "-s", "-f", inRepository(t, "Makefile"), "-o", "build", "e2e")
		if got != want {
			t.Errorf("%q: got %q, want %q", variables, got, want)
		}
	}
}

func TestTheActionWalksTheNewestReleasesUnlessItIsGivenAStart(t *testing.T) {
	dir := t.TempDir()
	common := []string{"SKEWWALK_BIN=" + writeScript(t, dir, "skewwalk", `echo "$@"`), "INPUT_MANIFESTS=deploy"}
	for input, want := range map[string]bool{
		"INPUT_FROM=":            true,
		"INPUT_TO=1.36":          true,
		"INPUT_FROM=1.35":        false,
		"INPUT_ARGS=--from=1.35": false,
		"INPUT_PLAN=" + writeFile(t, "plan.yaml", "workers: 1\n"):                true,
		"INPUT_PLAN=" + writeFile(t, "plan.yaml", "workers: 1\nfrom: 1.35\n"):    false,
		"INPUT_PLAN=" + writeFile(t, "plan.yaml", "\ufefffrom: 1.35\r\n"):        false,
		"INPUT_PLAN=" + writeFile(t, "plan.yaml", "snapshot: prod\n"):            false,
		"INPUT_PLAN=" + writeFile(t, "plan.json", `{"workers":1,"from":"1.35"}`): false,
	} {
		got := runIn(t, dir, append(common, input), inRepository(t, ".github/action/walk.sh"))
		if strings.Contains(got, "--newest") != want {
			t.Errorf("%s: got %q", input, got)
		}
	}
}

func TestTheActionPassesEachLineOfAListAsAFlag(t *testing.T) {
	dir := t.TempDir()
	env := []string{"SKEWWALK_BIN=" + writeScript(t, dir, "skewwalk", `printf '[%s]' "$@"`), "INPUT_GITOPS=clusters/a b\r\n\nclusters/c\n"}
	got := runIn(t, dir, env, inRepository(t, ".github/action/walk.sh"))
	if want := "[run][--gitops][clusters/a b][--gitops][clusters/c][--provider][kind]"; !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheActionLeavesTheJobsGoAlone(t *testing.T) {
	dir, action := t.TempDir(), inRepository(t, ".github/action/walk.sh")
	path := "PATH=" + dir + ":" + os.Getenv("PATH")
	for version, needsGo := range map[string]bool{"go1.20.14": true, "go1.24.1": false} {
		writeScript(t, dir, "go", "echo go version "+version+" linux/amd64")
		outputs := runIn(t, dir, []string{path}, inRepository(t, ".github/action/cache.sh"), "prepare")
		if strings.Contains(outputs, "needs-go=true") != needsGo {
			t.Errorf("with %s: %s", version, outputs)
		}
	}
	// This go builds a program that does nothing.
	writeScript(t, dir, "go", `echo "$GOTOOLCHAIN $GOMODCACHE $GOCACHE"; echo '#!/bin/sh' >"$5"; chmod +x "$5"`)
	got := runIn(t, dir, []string{path, "GOTOOLCHAIN=local", "GOMODCACHE=/job", "SKEWWALK_GO_CACHES=/own", "INPUT_MANIFESTS=deploy"}, action)
	if want := "auto /own/modules /own/builds"; got != want {
		t.Errorf("it built with %q, want %q", got, want)
	}
}

func TestEachInputOfTheActionReachesAFlagOfRun(t *testing.T) {
	var action struct {
		Inputs map[string]struct{}
		Runs   struct {
			Steps []struct {
				ID  string
				Env map[string]string
			}
		}
	}
	text, err := os.ReadFile(inRepository(t, "action.yml"))
	must(t, errors.Join(err, yaml.Unmarshal(text, &action)))
	dir := t.TempDir()
	env := []string{"SKEWWALK_BIN=" + writeScript(t, dir, "skewwalk", `printf '%s\n' "$@"`)}
	value := func(input string) string { return "$(false) * " + input + "." }
	for _, step := range action.Runs.Steps {
		for variable, expression := range step.Env {
			input, isInput := strings.CutPrefix(strings.Trim(expression, "${ }"), "inputs.")
			if step.ID == "walk" && isInput {
				env = append(env, variable+"="+value(input))
			}
		}
	}
	got := runIn(t, dir, env, inRepository(t, ".github/action/walk.sh"))
	for input := range action.Inputs {
		if !strings.Contains(got, value(input)) {
			t.Errorf("the input %s does not arrive whole:\n%s", input, got)
		}
	}
	help := command(t, "run", "--help").run().exits(0)
	for _, flag := range regexp.MustCompile(`(?m)^--[a-z-]+`).FindAllString(got, -1) {
		help.mustContain(help.output(), " "+flag+" ")
	}
}

func TestTheActionRunsASnapshotsImagesOnlyWhenAskedTo(t *testing.T) {
	dir := t.TempDir()
	common := []string{"SKEWWALK_BIN=" + writeScript(t, dir, "skewwalk", `echo "$@"`), "INPUT_CHECK=true"}
	plan := writeFile(t, "plan.yaml", "snapshot: prod\n")
	for _, input := range []string{"INPUT_SNAPSHOT=prod", "INPUT_ARGS=--snapshot=prod", "INPUT_PLAN=" + plan} {
		got := runIn(t, dir, append(common, input), inRepository(t, ".github/action/walk.sh"))
		if strings.Contains(got, "--provider") || strings.Contains(got, "--newest") {
			t.Errorf("%s: got %q", input, got)
		}
	}
}

// cacheOutput returns one output of the copy of cache.sh in a checkout.
func cacheOutput(t *testing.T, checkout, phase, name string, env ...string) string {
	t.Helper()
	outputs := runIn(t, checkout, append(env, "SKEWWALK_CACHE="+checkout+"/_artifacts"), ".github/action/cache.sh", phase)
	_, value, _ := strings.Cut("\n"+outputs, "\n"+name+"=")
	value, _, _ = strings.Cut(value, "\n")
	return value
}

func checkoutOfTheAction(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, ".github/action"), os.DirFS(inRepository(t, ".github/action"))))
	for _, name := range []string{"go.mod", "go.sum", "cmd/main.go"} {
		writeScript(t, dir, name, "")
	}
	return dir
}

func TestTheActionBuildsAgainWhenItsSourceChanges(t *testing.T) {
	key := cacheOutput(t, checkoutOfTheAction(t), "prepare", "binary-key")
	for file, again := range map[string]bool{
		"cmd/main.go": true, "go.sum": true, "new/page.css": true, "cmd/main_test.go": false, "_artifacts/report.json": false, ".git/HEAD": false,
	} {
		dir := checkoutOfTheAction(t)
		writeScript(t, dir, file, "changed")
		got := cacheOutput(t, dir, "prepare", "binary-key")
		if (got != key) != again {
			t.Errorf("with another %s, the key %q becomes %q", file, key, got)
		}
	}
}

func TestTheActionSavesReleasesWhenItHasFetchedSome(t *testing.T) {
	dir := checkoutOfTheAction(t)
	prefix := cacheOutput(t, dir, "prepare", "releases-prefix")
	releases, restored := cacheOutput(t, dir, "prepare", "releases"), ""
	for _, c := range []struct {
		file  string
		saves bool
	}{
		{"1.33.4/linux-amd64.lock", false},
		{"1.33.4/linux-amd64/kube-apiserver", true},
		{"1.33.4/linux-amd64/kube-apiserver", false},
		{"1.34.3/linux-amd64/kube-apiserver", true},
	} {
		writeScript(t, releases, c.file, "")
		key := cacheOutput(t, dir, "fetched", "releases-key", "PREFIX="+prefix, "RESTORED="+restored)
		if (key != "") != c.saves || c.saves && !strings.HasPrefix(key, prefix) {
			t.Errorf("after %s and %q, the key is %q", c.file, restored, key)
		}
		restored = cmp.Or(key, restored)
	}
}
