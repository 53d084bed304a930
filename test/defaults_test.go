package test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// withListings makes the official source a server that lists the given releases
// and has no binaries. The last release is the stable one.
func (i *invocation) withListings(releases ...string) *invocation {
	if runtime.GOOS != "linux" {
		i.t.Skip("there are official servers only for Linux")
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for n, v := range releases {
			if r.URL.Path == "/stable-"+v[:strings.LastIndex(v, ".")]+".txt" || r.URL.Path == "/stable.txt" && n == len(releases)-1 {
				_, _ = io.WriteString(w, "v"+v)
				return
			}
		}
		http.NotFound(w, r)
	}))
	i.t.Cleanup(site.Close)
	return i.withEnv("SKEWWALK_BINARIES=official", "SKEWWALK_RELEASE_URL="+site.URL, "SKEWWALK_CACHE="+i.t.TempDir())
}

func (i *invocation) withEnv(variables ...string) *invocation {
	i.cmd.Env = append(i.cmd.Env, variables...)
	return i
}

func TestNewestFillsInTheVersionsThatAreLeftOut(t *testing.T) {
	t.Parallel()
	plan := func(args ...string) *invocation {
		return command(t, append([]string{"plan", "--newest"}, args...)...).withListings("1.35.4", "1.36.3", "1.37.2").run()
	}
	plan().exits(0, "versions: 1.36.3 to 1.37.2, the newest of the source official", "1.37.2/kube-apiserver")
	plan("--from", "1.35").exits(0, "1.36.3/kube-apiserver", "1.37.2/kube-apiserver")
	plan("--to", "1.36").exits(0, "1.35 is 1.35.4", "1.36.3/kube-apiserver")
	plan("--from", "1.37.9").exits(2, "1.37.9, is newer than 1.37.2")
	both := plan("--from", "1.35", "--to", "1.36").exits(0)
	if strings.Contains(both.output(), "1.37") {
		both.fatalf("it changed the versions that were given")
	}
	// With Go on PATH, auto could compile them.
	run := walkCommand(t, "--newest", "--binaries", "auto").withListings()
	dir := t.TempDir()
	writeScript(t, dir, "go", "echo k8s.io/kubernetes v1.36.3 v1.37.2")
	run.withEnv("PATH="+dir).run().exits(3, "without compiling", "--binaries gomod")
}

func TestAMinorNewerThanThisProgramGetsAWarning(t *testing.T) {
	t.Parallel()
	const warning = "Kubernetes 1.99 is newer than this skewwalk"
	command(t, "matrix", "--from", "1.98", "--to", "1.99").run().exits(0, "local-single-1.98-to-1.99", warning)
	command(t, "plan", "--from", "1.99").withListings("1.99.1").run().exits(0, "1.99 is 1.99.1", warning)

	run := walkCommand(t, "--newest").withListings("1.37.2", "1.98.0", "1.99.1").run()
	run.exits(3, "is not available").warns(warning)
	saved, err := os.ReadFile(filepath.Join(run.dir, "plan.yaml"))
	if err != nil || !strings.Contains(string(saved), "from: 1.98.0") || strings.Contains(string(saved), "newest") {
		run.fatalf("the saved plan would not repeat this walk (%v):\n%s", err, saved)
	}
}

// wantFallback checks both providers' answers to an engine that cannot start a container.
func wantFallback(t *testing.T, env ...string) {
	t.Helper()
	args := []string{"--from", "1.34.3", "--node-image", "build", "--check", "true", "--provider"}
	run := walkCommand(t, append(args, "auto")...).withEnv(env...).run().passes().exits(0, "kind cannot run here", "default_ulimits")
	if run.Provider != "local" {
		run.fatalf("it ran on %s", run.Provider)
	}
	run = walkCommand(t, append(args, "kind")...).withListings().withEnv(env...).run().exits(3, "default_ulimits", "--provider local")
	if strings.Contains(run.output(), "is not available") {
		run.fatalf("it looked for releases before it tried the engine")
	}
}

func TestAnEngineThatOnlyAnswersIsFoundOutFirst(t *testing.T) {
	withClusters(t)
	dir := t.TempDir()
	writeScript(t, dir, "podman", `case $1 in
info) echo '{"host": {"arch": "`+runtime.GOARCH+`"}}';;
run) echo 'Error: runc: error setting rlimit type 7: operation not permitted' >&2; exit 126;;
esac`)
	env := []string{"KIND_EXPERIMENTAL_PROVIDER=podman", "PATH=" + dir + ":" + os.Getenv("PATH")}
	wantFallback(t, env...)
	// plan starts no container, and so cannot know.
	command(t, "plan", "--from", "1.34.3", "--provider", "auto", "--node-image", "build").withEnv(env...).run().exits(0, "provider: kind")
}

func TestPodmanWithImpossibleLimitsOnKind(t *testing.T) {
	if onKind(t) != "podman" {
		t.Skip("it needs Podman")
	}
	// No Linux allows so many open files. The rest keeps the settings that work here.
	const format = `[containers]
default_ulimits = ["nofile=1099511627776:1099511627776"]
[engine]
runtime = "{{.Host.OCIRuntime.Name}}"
[network]
network_backend = "{{.Host.NetworkBackend}}"`
	settings, err := exec.Command("podman", "info", "--format", format).Output()
	must(t, err)
	wantFallback(t, "CONTAINERS_CONF="+writeFile(t, "containers.conf", string(settings)))
}
