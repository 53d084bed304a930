package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// family starts a grandchild that outlasts any test, says so, and waits for it.
const family = "tail -f /dev/null & echo started; wait"

const parentRole = "SKEWWALK_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentRole) == "" {
		os.Exit(m.Run())
	}
	spec := Shell(family)
	spec.Output = os.Stdout
	_ = Run(context.Background(), spec)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// witness is a pipe that a whole family inherits. It ends when the last one has.
type witness struct {
	*bufio.Reader
	theirs *os.File
}

func newWitness(t *testing.T) witness {
	t.Helper()
	ours, theirs, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = ours.Close() })
	must(t, ours.SetReadDeadline(time.Now().Add(time.Minute)))
	return witness{bufio.NewReader(ours), theirs}
}

func (w witness) shell(command string) Spec {
	spec := Shell(command)
	spec.Output = w.theirs
	return spec
}

func (w witness) awaitStart(t *testing.T) {
	t.Helper()
	_, err := w.ReadString('\n')
	must(t, err)
}

func (w witness) awaitAllGone(t *testing.T) string {
	t.Helper()
	must(t, w.theirs.Close())
	rest, err := io.ReadAll(w)
	if err != nil {
		t.Fatalf("a process is left: %v", err)
	}
	return string(rest)
}

func TestKillingTheParentLeavesNoGrandchild(t *testing.T) {
	w := newWitness(t)
	self, err := os.Executable()
	must(t, err)
	parent := exec.CommandContext(t.Context(), self)
	parent.Env, parent.Stdout = append(os.Environ(), parentRole+"=1"), w.theirs
	must(t, parent.Start())
	w.awaitStart(t)
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	w.awaitAllGone(t)
}

func TestATimeoutEndsTheFamilyAndIsTheError(t *testing.T) {
	w, timeout := newWitness(t), errors.New("took too long")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	ended := make(chan error)
	go func() { ended <- Run(ctx, w.shell(family)) }()
	w.awaitStart(t)
	cancel(timeout)
	if err := <-ended; !errors.Is(err, timeout) {
		t.Errorf("got %v", err)
	}
	w.awaitAllGone(t)
}

func TestNothingStartsAfterTheContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	spec := Shell("true")
	spec.Log = filepath.Join(t.TempDir(), "log")
	err := Run(ctx, spec)
	if _, statErr := os.Stat(spec.Log); !errors.Is(err, context.Canceled) || statErr == nil {
		t.Errorf("got %v; the log was opened: %t", err, statErr == nil)
	}
}

func TestAChildTakesWhatItLeftBehindWithIt(t *testing.T) {
	w := newWitness(t)
	must(t, Run(t.Context(), w.shell("tail -f /dev/null &")))
	w.awaitAllGone(t)
}

func TestStopAsksFirstAndThenInsists(t *testing.T) {
	for _, c := range []struct {
		onTerm string
		grace  time.Duration
		said   string
	}{{"echo bye; exit", time.Hour, "bye\n"}, {"", 0, ""}} {
		w := newWitness(t)
		p, err := Start(w.shell("trap '" + c.onTerm + "' TERM; " + family))
		must(t, err)
		w.awaitStart(t)
		p.Stop(c.grace)
		if said := w.awaitAllGone(t); !strings.Contains(said, c.said) || !p.Exited() {
			t.Errorf("it said %q; exited: %t", said, p.Exited())
		}
	}
}

func TestExitErrorShowsOnlyThisChildsLog(t *testing.T) {
	spec := Shell(`echo "$WORD" >&2; exit 7`)
	spec.Env, spec.Log = []string{"WORD=now"}, filepath.Join(t.TempDir(), "x.log")
	must(t, os.WriteFile(spec.Log, []byte("earlier\n"), 0o644))
	p, err := Start(spec)
	must(t, err)
	<-p.Done()
	if got, want := p.ExitError("x").Error(), "x exited (exit status 7). The end of x.log:\n  now"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestARelativeProgramRunsInAnotherFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("/bin/sh", "sh"))
	var out strings.Builder
	must(t, Run(t.Context(), Spec{Path: "./sh", Args: []string{"-c", `pwd; echo "$0"`, "a  $b"}, Dir: "/", Output: &out}))
	if out.String() != "/\na  $b\n" {
		t.Errorf("got %q", out.String())
	}
}
