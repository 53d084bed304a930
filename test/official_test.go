package test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/skewwalk/skewwalk/clusters/kind"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/release"
)

// onlyLoopback returns the settings that send to a proxy of the test's own whatever
// would leave this machine. Any such request fails the test.
func onlyLoopback(t *testing.T) []string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request for %s would have left this machine", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
}

// The user's path, with loopback in place of dl.k8s.io and Docker Hub.
func TestOfficialImageAndReleasesOnKind(t *testing.T) {
	if onKind(t) != "podman" || os.Geteuid() != 0 {
		t.Skip("it needs Podman as root, to keep a stand-in for kindest/node out of the engine's own storage")
	}
	hub := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer hub.Close()
	site := releaseSite(t, skew.MustParse("1.33.4"), skew.MustParse("1.34.3"))
	defer site.Close()
	// Neither the release that is walked nor the first of its minor.
	pushOfficialLayout(t, hub.Listener.Addr().String()+"/kindest/node:v1.33.2")

	// Another storage knows nothing of the addresses in use on kind's usual network.
	network := "skewwalk-test-" + strings.ToLower(rand.Text()[:6])
	t.Cleanup(func() { _ = exec.Command("podman", "network", "rm", network).Run() }) // An early failure leaves none.
	registries := fmt.Sprintf("[[registry]]\nprefix = \"docker.io\"\nlocation = %q\ninsecure = true\n", hub.Listener.Addr())
	env := append([]string{
		"SKEWWALK_CACHE=" + t.TempDir(), "SKEWWALK_RELEASE_URL=" + site.URL, "KIND_EXPERIMENTAL_PODMAN_NETWORK=" + network,
		"CONTAINERS_STORAGE_CONF=" + emptyStorage(t), "CONTAINERS_REGISTRIES_CONF=" + writeFile(t, "registries.conf", registries),
	}, onlyLoopback(t)...)
	plan := planFile(t, `
provider: auto
binaries: official
nodeImage: auto
workers: 1
kind:
  patches:
    - 'kubeadmConfigPatches: ["{kind: KubeletConfiguration, resolvConf: /kind/resolv.conf}"]'
checks:
  - |
    # No pod's call to a Service can leave the nodes.
    for node in `+containersOfRun("podman")+`; do podman exec $node iptables -C FORWARD -d 10.96.0.0/16 -j DROP || exit; done
    test -n "$node"
  - kubectl -n kube-system get pods -o jsonpath='{..image}' | grep registry.k8s.io/coredns/coredns
`)
	run := walkCommand(t, "--plan", plan, "--newest").withEnv(env...).run()
	run.passes().exits(0, "provider: kind", "pulling docker.io/kindest/node:v1.33.2", "downloading kubelet 1.34.3", "7 of 7: kube-proxy")
	t.Log(run.output())

	// Now with neither server, and the snapshotter that kind chooses on ZFS.
	hub.Close()
	site.Close()
	run = walkCommand(t, "--plan", plan, "--from", "1.33").withEnv(env...).withEnv("KIND_EXPERIMENTAL_CONTAINERD_SNAPSHOTTER=native")
	run.run().passes().exits(0, "nodes from docker.io/kindest/node:v1.33.2")
}

func TestABuiltNodeRunsOnFuseOverlayfsOnKind(t *testing.T) {
	onKind(t)
	run := walkCommand(t, "--provider", "kind", "--node-image", "build", "--from", "1.34.3", "--workers", "1", "--check",
		fmt.Sprintf(`for node in %s; do %s exec $node grep -q fuse-overlayfs /proc/mounts || exit; done; test -n "$node"`,
			containersOfRun(onKind(t)), onKind(t)))
	run.withEnv("KIND_EXPERIMENTAL_CONTAINERD_SNAPSHOTTER=fuse-overlayfs").run().passes()
}

// releaseSite serves real releases with the layout of dl.k8s.io. The last is the stable one.
func releaseSite(t *testing.T, versions ...skew.Version) *httptest.Server {
	site := http.NewServeMux()
	serveText := func(path, text string) {
		site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	serveText("/stable.txt", versions[len(versions)-1].Tag())
	for _, v := range versions {
		dir := releaseFolder(t, v, release.NodePrograms()...)
		prefix := fmt.Sprintf("/%s/bin/linux/%s/", v.Tag(), release.Host().Arch)
		site.Handle(prefix, http.StripPrefix(prefix, http.FileServer(http.Dir(dir))))
		serveText(fmt.Sprintf("/stable-%s.txt", v.Series()), v.Tag())
		for _, program := range release.NodePrograms() {
			content, err := os.ReadFile(filepath.Join(dir, program))
			must(t, err)
			serveText(prefix+program+".sha256", fmt.Sprintf("%x", sha256.Sum256(content)))
		}
	}
	return httptest.NewServer(site)
}

func pushOfficialLayout(t *testing.T, target string) {
	cacheDir, err := release.CacheDir()
	must(t, err)
	built, err := kind.GetNodeImage(t.Context(), kind.Options{NodeImage: "build"}, skew.MustParse("1.33"), cacheDir, nil)
	must(t, err)
	script := exec.CommandContext(t.Context(), "testdata/official-layout/build.sh", built, emptyStorage(t), t.TempDir(), target)
	out, err := script.CombinedOutput()
	if err != nil {
		t.Fatalf("building the stand-in: %v\n%s", err, out)
	}
}

// emptyStorage returns the configuration of a storage for Podman that ends with the test.
func emptyStorage(t *testing.T) string {
	// Podman refuses a long path here.
	runRoot, err := os.MkdirTemp("", "skewwalk-run")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(runRoot)) })
	return writeFile(t, "storage.conf", fmt.Sprintf(
		"[storage]\ndriver = \"overlay\"\ngraphroot = %q\nrunroot = %q\n[storage.options.overlay]\nskip_mount_home = \"true\"\n",
		t.TempDir(), runRoot))
}
