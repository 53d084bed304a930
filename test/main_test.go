// Package test runs the skewwalk binary, as a user does, against real releases.
package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var binDir string

func TestMain(m *testing.M) {
	// What the tests build is static, as a release is. Under the race detector it would all be compiled a third time.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		panic(err)
	}
	var err error
	if binDir, err = os.MkdirTemp("", "skewwalk-test"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
}

func build(pkg string) (string, error) {
	path := filepath.Join(binDir, filepath.Base(pkg))
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}

var binary = sync.OnceValues(func() (string, error) { return build("../cmd/skewwalk") })

// walkReport holds the contract's fields, spelt out here so that renaming one
// in the product breaks a test.
type walkReport struct {
	SchemaVersion int    `json:"schemaVersion"`
	Provider      string `json:"provider"`
	Verdict       string `json:"verdict"`
	FirstFailure  *struct {
		Stage, Step, Name, Message string
	} `json:"firstFailure"`
	Stages []struct {
		ID, Step string
		Versions map[string][]string
		Results  []result
	} `json:"stages"`
	Warnings []struct{ Stage, Message string } `json:"warnings"`
	Changes  []change                          `json:"changes"`
	Findings []finding                         `json:"findings"`
	Coverage struct {
		Inputs, Objects struct{ Total, Checked int }
	} `json:"coverage"`
	Subjects []struct {
		Title, File string
		Line        int
	} `json:"subjects"`
	Probes []struct {
		Name    string
		Samples int
		Outages []struct {
			Step    string
			Seconds float64
		}
	} `json:"probes"`
}

type result struct{ Suite, Name, Status, Message, CarriedFrom string }

type finding struct {
	Kind, Stage, Step, Message, Remedy string
	Subjects, Results                  []string
}

type change struct{ Stage, Step, Kind, Subject, Message, Before, After string }

// invocation is one call of the binary.
type invocation struct {
	t   testing.TB
	cmd *exec.Cmd
	// dir is the run's folder, if the command has one.
	dir            string
	stdout, stderr bytes.Buffer
	code           int
	walkReport
}

func command(t testing.TB, args ...string) *invocation {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	i := &invocation{t: t, cmd: exec.Command(path, args...)}
	if n := slices.Index(args, "--out"); n >= 0 {
		i.dir = args[n+1]
	}
	i.cmd.Env = append(os.Environ(), "SKEWWALK_PROVIDER=local", "KUBECONFIG="+os.DevNull, "GITHUB_ACTIONS=")
	i.cmd.Stdout, i.cmd.Stderr = &i.stdout, &i.stderr
	return i
}

// walkCommand is "skewwalk run" into a new folder.
func walkCommand(t testing.TB, args ...string) *invocation {
	t.Helper()
	return command(t, append([]string{"run", "--out", t.TempDir()}, args...)...)
}

func (i *invocation) run() *invocation {
	i.t.Helper()
	return i.ended(i.cmd.Run())
}

func (i *invocation) ended(err error) *invocation {
	i.t.Helper()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		i.t.Fatal(err)
	}
	i.code = i.cmd.ProcessState.ExitCode()
	if data, err := os.ReadFile(filepath.Join(i.dir, "report.json")); err == nil && i.dir != "" {
		if err := json.Unmarshal(data, &i.walkReport); err != nil {
			i.t.Fatalf("report.json: %v", err)
		}
	}
	return i
}

// withClusters marks a test that starts real clusters.
func withClusters(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts real clusters")
	}
	t.Parallel()
}

// inFullRun is withClusters for a test that would take a cold .ci/run past its half hour.
func inFullRun(t *testing.T) {
	t.Helper()
	if os.Getenv("SKEWWALK_TEST_ALL") == "" {
		t.Skip("make test-all runs this")
	}
	withClusters(t)
}

func (i *invocation) output() string { return i.stderr.String() + i.stdout.String() }

func (i *invocation) fatalf(format string, args ...any) {
	i.t.Helper()
	i.t.Fatalf("%s\n%q printed:\n%s", fmt.Sprintf(format, args...), i.cmd.Args[1:], i.output())
}

func (i *invocation) exits(code int, phrases ...string) *invocation {
	i.t.Helper()
	if i.code != code {
		i.fatalf("exit status %d, want %d", i.code, code)
	}
	i.mustContain(i.output(), phrases...)
	return i
}

func (i *invocation) mustContain(text string, phrases ...string) {
	i.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			i.fatalf("%q is missing from %q", phrase, text[:min(len(text), 2000)])
		}
	}
}

func (i *invocation) passes() *invocation {
	i.t.Helper()
	if i.exits(0); i.Verdict != "pass" || i.FirstFailure != nil || len(i.named("passed")) == 0 {
		i.fatalf("the report does not show a pass")
	}
	return i
}

// failsAt checks the first failure: its stage, part of its name, and parts of its message.
func (i *invocation) failsAt(stage, name string, phrases ...string) *invocation {
	i.t.Helper()
	if i.exits(1); i.Verdict != "fail" || i.FirstFailure == nil || i.FirstFailure.Stage != stage {
		i.fatalf("verdict %s, first failure %+v; want one at %s", i.Verdict, i.FirstFailure, stage)
	}
	i.mustContain(i.FirstFailure.Name, name)
	i.mustContain(i.FirstFailure.Message, phrases...)
	return i
}

// named returns the sorted names of the results that had a status at any stage.
func (i *invocation) named(status string) []string {
	var names []string
	for _, stage := range i.Stages {
		for _, r := range stage.Results {
			if r.Status == status {
				names = append(names, r.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (i *invocation) only(status string, names ...string) *invocation {
	i.t.Helper()
	if got := i.named(status); !slices.Equal(got, names) {
		i.fatalf("%s: %q, want %q", status, got, names)
	}
	return i
}

func (i *invocation) warns(phrases ...string) *invocation {
	i.t.Helper()
	i.mustContain(fmt.Sprint(i.Warnings), phrases...)
	return i
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// planFile writes a plan whose relative paths begin at testdata.
func planFile(t testing.TB, content string) string {
	t.Helper()
	dir, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	return writeFile(t, "plan.yaml", fmt.Sprintf("workDir: %q\n%s", dir, content))
}
