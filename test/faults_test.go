package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skewwalk/skewwalk/internal/await"
)

const waitLimit = 3 * time.Minute

type processEntry struct {
	pid, parent int
	command     string
}

// processes lists what is running, without zombies.
func processes(t testing.TB) []processEntry {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	var found []processEntry
	for line := range strings.Lines(string(out)) {
		var p processEntry
		var state string
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &state); err == nil && state[0] != 'Z' {
			p.command = strings.Join(strings.Fields(line)[3:], " ")
			found = append(found, p)
		}
	}
	return found
}

func descendants(all []processEntry, pid int) []processEntry {
	var found []processEntry
	for _, p := range all {
		if p.parent == pid {
			found = append(append(found, p), descendants(all, p.pid)...)
		}
	}
	return found
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := await.Within(t.Context(), waitLimit, func(context.Context) error { return check() }); err != nil {
		t.Fatal(err)
	}
}

func awaitEnd(t testing.TB, pids ...int) {
	t.Helper()
	eventually(t, func() error {
		for _, p := range processes(t) {
			for _, pid := range pids {
				if p.pid == pid {
					return fmt.Errorf("still running: %d %s", pid, p.command)
				}
			}
		}
		return nil
	})
}

func readNumber(t testing.TB, path string) (pid int) {
	t.Helper()
	eventually(t, func() error {
		text, err := os.ReadFile(path)
		if err == nil {
			pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		return err
	})
	return pid
}

func (i *invocation) start() *invocation {
	i.t.Helper()
	if err := i.cmd.Start(); err != nil {
		i.t.Fatal(err)
	}
	i.t.Cleanup(func() { _ = i.cmd.Process.Kill() })
	return i
}

func (i *invocation) wait() *invocation {
	i.t.Helper()
	return i.ended(i.cmd.Wait())
}

// signal sends a signal to the runner and to those of its descendants whose
// command matches. It returns the IDs of all descendants.
func (i *invocation) signal(signal syscall.Signal, runner bool, pattern string) (family []int, hit bool) {
	for _, p := range descendants(processes(i.t), i.cmd.Process.Pid) {
		family = append(family, p.pid)
		if pattern != "" && regexp.MustCompile(pattern).MatchString(p.command) {
			hit = syscall.Kill(p.pid, signal) == nil || hit
		}
	}
	if runner {
		hit = i.cmd.Process.Signal(signal) == nil || hit
	}
	return family, hit
}

const (
	supervisorProcess = `^\S+ supervise$`
	schedulerProcess  = `^\S+/kube-scheduler `
)

func TestFaultsInTheMiddleOfAWalk(t *testing.T) {
	withClusters(t)
	for name, c := range map[string]struct {
		signal  syscall.Signal
		runner  bool
		others  string
		code    int
		verdict string
		says    string
	}{
		"Ctrl-C":                  {syscall.SIGINT, true, "", 130, "interrupted", "INTERRUPTED"},
		"kill -9":                 {syscall.SIGKILL, true, "", -1, "error", ""},
		"a component dies":        {syscall.SIGKILL, false, schedulerProcess, 1, "fail", "The end of kube-scheduler-control-plane-1.log"},
		"the supervisor is ended": {syscall.SIGKILL, false, supervisorProcess, 3, "error", "the supervisor has gone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := walkCommand(t, "--from", "1.34.3", "--check", `sleep 600 & echo $! > "$SKEWWALK_STATE/pid"; wait`).start()
			readNumber(t, filepath.Join(run.dir, "state", "commands", "pid"))
			family, _ := run.signal(c.signal, c.runner, c.others)
			if run.wait().exits(c.code, c.says); run.Verdict != c.verdict {
				run.fatalf("verdict %q, want %q", run.Verdict, c.verdict)
			}
			awaitEnd(t, family...)
		})
	}
}

func TestAFlagThatTheTargetRejectsIsAFindingInItsOwnWords(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.32.3", "--to", "1.33.4", "--feature-gates", "AppArmor=true", "--check", "true").run().
		failsAt("1.33.4/kube-apiserver", "the step finishes", "unrecognized feature gate: AppArmor")
}

func TestAnAddonThatDoesNotStartIsReportedWithItsLog(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.34.3", "--addon", "mine=exec:echo no licence file; exit 7", "--check", "true").run().
		failsAt("baseline", "", "no licence file", "exit status 7")
}

func TestSkipsAreNeverAPass(t *testing.T) {
	withClusters(t)
	walkCommand(t, "--from", "1.34.3", "--label-filter", "daemonset && needs-kubelet").run().exits(2, "nothing ran")
}
