package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skewwalk/skewwalk/internal/ports"
	"github.com/skewwalk/skewwalk/internal/release"
)

// soak walks an upgrade that really breaks something, so that whatever fault
// strikes, and whenever, a pass is always false.
type soak struct {
	random *rand.Rand
	cache  string
	// length is how long an undisturbed walk takes.
	length time.Duration
}

// TestSoakOfDefaultWalks looks for false alarms.
func TestSoakOfDefaultWalks(t *testing.T) {
	walks, _ := strconv.Atoi(os.Getenv("SOAK_WALKS"))
	if walks == 0 {
		t.Skip("make soak runs this")
	}
	provider := cmp.Or(os.Getenv("PROVIDER"), "local")
	for n := 1; n <= walks; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			if n%3 == 0 && provider == "local" {
				t.Log("beside a process that keeps a core busy")
				busy := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
				must(t, busy.Start())
				t.Cleanup(func() { _ = busy.Wait() })
			}
			command(t, "run", "--out", t.ArtifactDir(), "--provider", provider, "--from", "1.33.4", "--to", "1.34.3").run().passes()
		})
	}
}

func TestSoakWithFaults(t *testing.T) {
	rounds, _ := strconv.Atoi(os.Getenv("SOAK_RUNS"))
	if rounds == 0 {
		t.Skip("make soak runs this")
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SOAK_SEED"), fmt.Sprint(time.Now().Unix())), 10, 64)
	must(t, err)
	t.Logf("SOAK_SEED=%d", seed)
	s := &soak{random: rand.New(rand.NewPCG(seed, 0)), cache: t.TempDir()}
	s.findsTheBug(s.walk(t).run()) // This one also fills the cache.
	started := time.Now()
	s.findsTheBug(s.walk(t).run())
	s.length = time.Since(started)

	faults := []struct {
		name string
		run  func(*testing.T)
	}{
		{"SIGINT", s.signal(syscall.SIGINT, true, "", 130, -1)},
		{"SIGTERM", s.signal(syscall.SIGTERM, true, "", 130, -1)},
		{"SIGKILL", s.signal(syscall.SIGKILL, true, "", -1)},
		{"SIGKILL with the supervisor", s.signal(syscall.SIGKILL, true, supervisorProcess, -1)},
		{"a killed supervisor", s.signal(syscall.SIGKILL, false, supervisorProcess, 3)},
		{"a killed component", s.signal(syscall.SIGKILL, false, `^\S+/kube-(apiserver|scheduler) `, 3)},
		{"a full disk", s.fullDisk}, {"a corrupt cache entry", s.corruptCache}, {"taken ports", s.takenPorts}, {"four runs at once", s.fourAtOnce},
		{"a stopped node", s.stoppedNode},
	}
	for round := range rounds {
		fault := faults[round%len(faults)]
		t.Run(fault.name, func(t *testing.T) {
			fault.run(t)
			s.leavesNothing(t)
		})
	}
}

func (s *soak) inCache(i *invocation) *invocation {
	i.cmd.Env = append(i.cmd.Env, "SKEWWALK_CACHE="+s.cache)
	return i
}

func (s *soak) walk(t *testing.T, args ...string) *invocation {
	return s.inCache(command(t, slices.Concat([]string{"run"}, args,
		[]string{"--from", "1.33.4", "--to", "1.34.0", "-f", "testdata/untouched-workloads.yaml"}, outUnless(t, args))...))
}

func outUnless(t *testing.T, args []string) []string {
	if slices.Contains(args, "--out") {
		return nil
	}
	return []string{"--out", t.TempDir()}
}

func (s *soak) findsTheBug(run *invocation) {
	run.t.Helper()
	run.failsAt("1.34.0/kube-controller-manager", "StatefulSet/ledger is undisturbed").only("failed", "StatefulSet/ledger is undisturbed")
}

func (s *soak) untilARandomMoment(t *testing.T) {
	moment := time.Duration(s.random.Float64() * float64(s.length))
	t.Logf("striking after %s", moment.Round(time.Millisecond))
	<-time.After(moment)
}

// signal accepts the given exit statuses, and 1, for the walk may have found its
// bug by then. -1 is death by a signal.
func (s *soak) signal(signal syscall.Signal, runner bool, others string, codes ...int) func(*testing.T) {
	return func(t *testing.T) {
		run := s.walk(t).start()
		s.untilARandomMoment(t)
		family, _ := run.signal(signal, runner, others)
		var blamed []string
		if !runner && others != supervisorProcess {
			blamed = clusterFailures
		}
		run.wait().neverPasses(blamed, codes...)
		awaitEnd(t, family...)
	}
}

// clusterFailures are the results that may fail when a part of the cluster is killed.
var clusterFailures = []string{"the cluster keeps running", "the step finishes", "everything installs"}

// neverPasses accepts the exit status 1 only for the walk's own bug, or for the blamed results.
func (i *invocation) neverPasses(blamed []string, codes ...int) {
	i.t.Helper()
	verdicts := map[int]string{1: "fail", 3: "error", 130: "interrupted"}
	if i.Verdict == "pass" || (i.code != 1 && !slices.Contains(codes, i.code)) || (i.Verdict != "" && i.code > 0 && i.Verdict != verdicts[i.code]) {
		i.fatalf("exit status %d with the verdict %q", i.code, i.Verdict)
	}
	for _, name := range i.named("failed") {
		if name != "StatefulSet/ledger is undisturbed" && !slices.Contains(blamed, name) {
			i.fatalf("the fault was put on the cluster, as the failure of %q", name)
		}
	}
}

func (s *soak) fullDisk(t *testing.T) {
	disk := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("needs the right to mount a small disk: %v: %s", err, out)
	}
	defer func() { must(t, exec.Command("umount", "-l", disk).Run()) }()
	run := s.walk(t, "--out", filepath.Join(disk, "run")).start()
	s.untilARandomMoment(t)
	if os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 128<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	if run.wait().neverPasses(nil, 3); run.code == 3 {
		run.mustContain(run.output(), "no space left")
	}
}

func (s *soak) corruptCache(t *testing.T) {
	file, err := os.OpenFile(filepath.Join(s.cache, "releases", "1.34.0", release.Host().String(), "kube-scheduler"), os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("rot"), s.random.Int64N(10<<20))
	must(t, cmp.Or(err, file.Close()))
	s.findsTheBug(s.walk(t).run())
}

func (s *soak) takenPorts(t *testing.T) {
	for port := 20000; port < 30000; port += 1 + s.random.IntN(2) {
		if listener, err := net.Listen("tcp", ports.Address(port)); err == nil {
			defer func() { _ = listener.Close() }()
		}
	}
	s.findsTheBug(s.walk(t).run())
}

func (s *soak) fourAtOnce(t *testing.T) {
	for _, run := range []*invocation{s.walk(t).start(), s.walk(t).start(), s.walk(t).start(), s.walk(t).start()} {
		s.findsTheBug(run.wait())
	}
}

// stoppedNode strikes within the time of a local walk after the nodes appear, or
// some multiple of it, so that it can hit the start as well as a step.
func (s *soak) stoppedNode(t *testing.T) {
	engine := onKind(t)
	run := s.walk(t, "--provider", "kind").start()
	var list *exec.Cmd
	var nodes []string
	eventually(t, func() error {
		runs, _ := filepath.Glob(filepath.Join(s.cache, "runs", "*"))
		if len(runs) != 1 {
			return fmt.Errorf("the runs are %v", runs)
		}
		list = exec.Command(engine, "ps", "--all", "--quiet", "--filter", "label=io.x-k8s.kind.cluster=skewwalk-"+filepath.Base(runs[0]))
		out, err := list.Output()
		if nodes = strings.Fields(string(out)); len(nodes) < 3 {
			return cmp.Or(err, fmt.Errorf("the nodes are %v", nodes))
		}
		return nil
	})
	for range 1 + s.random.IntN(5) {
		s.untilARandomMoment(t)
	}
	must(t, exec.Command(engine, "kill", nodes[s.random.IntN(len(nodes))]).Run())
	run.wait().neverPasses(clusterFailures, 3)
	run.mustContain(run.output(), "stopped")
	if left, err := exec.Command(engine, list.Args[1:]...).Output(); err != nil || len(left) > 0 {
		t.Errorf("the containers that are left: %q, %v", left, err)
	}
}

func (s *soak) leavesNothing(t *testing.T) {
	s.inCache(command(t, "clean")).run().exits(0)
	if left, _ := filepath.Glob(filepath.Join(s.cache, "runs", "*")); len(left) > 0 {
		t.Errorf("clean has left %v", left)
	}
}
