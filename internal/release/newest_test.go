package release

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

var linux = Platform{"linux", runtime.GOARCH}

// onlyTools makes PATH a folder of scripts, given by name.
func onlyTools(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range scripts {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+text), 0o755))
	}
	t.Setenv("PATH", dir)
}

func wantNewest(t *testing.T, s *Store, p Platform, want string) {
	t.Helper()
	older, newer, place, err := s.Newest(t.Context(), p)
	if got := fmt.Sprintf("%s %s %s", older, newer, place); err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestNewestTakesTheFirstQuickSource(t *testing.T) {
	onlyTools(t, map[string]string{
		"go": "echo k8s.io/kubernetes v1.36.3 v1.37.2 v1.38.0-rc.1",
		"micromamba": `echo '{"result": {"pkgs": [{"version": "1.31.4"}, {"version": "1.32.3"}, {"version": "1.32.10"},
			{"version": "1.31.2"}, {"version": "1.34.3"}]}}'`,
	})
	m := newMirror(t, nil)
	wantNewest(t, m.store(t, "auto"), linux, "1.34.10 1.35.2 the source official")
	wantNewest(t, m.store(t, "auto"), Platform{"darwin", "arm64"}, "1.31.4 1.32.10 the source conda")
	wantNewest(t, m.store(t, "gomod"), linux, "1.36.3 1.37.2 the source gomod")

	own := t.TempDir()
	install(t, filepath.Join(own, "1.30.1"), "v1.30.1")
	wantNewest(t, m.store(t, own+",official"), linux, "1.34.10 1.35.2 the source official")
	install(t, filepath.Join(own, "v1.29.7"), "v1.29.7")
	wantNewest(t, m.store(t, own+",official"), linux, "1.29.7 1.30.1 the folder "+own)
}

func TestNewestNeverCompilesUnasked(t *testing.T) {
	asked := filepath.Join(t.TempDir(), "asked")
	onlyTools(t, map[string]string{"go": ": >" + asked + "; echo k8s.io/kubernetes v1.36.3 v1.37.2"})
	m := newMirror(t, nil)
	s := m.store(t, "auto")
	wantRelease(t, s, servers("1.33.4"))
	m.Close()
	_, _, _, err := s.Newest(t.Context(), Host())
	wantError(t, err, "--binaries gomod")

	m = &mirror{Server: newMirror(t, nil).Server, cacheDir: m.cacheDir}
	s = m.store(t, "auto")
	wantRelease(t, s, servers("1.34.3"))
	m.Close()
	wantNewest(t, s, Host(), "1.33.4 1.34.3 the cache")
	_, err = s.Get(t.Context(), Request{skew.MustParse("1.34.3"), Host(), []string{"kubelet"}})
	wantError(t, err, "is not available")
	if _, err := os.Stat(asked); err == nil {
		t.Error("go was run")
	}
}

func TestADownloadSaysWhatItCostsAndHowFarItIs(t *testing.T) {
	var said []string
	s, err := NewStore(newMirror(t, nil).cacheDir, "official", func(text string) { said = append(said, text) })
	must(t, err)
	wantRelease(t, s, servers("1.34.3"))
	for _, want := range []string{"Kubernetes 1.34.3, once: about 150 MB", "kube-scheduler 1.34.3 (2 of 2): 0 of 0 MB"} {
		if !strings.Contains(strings.Join(said, "\n"), want) {
			t.Errorf("no %q in %q", want, said)
		}
	}
}

// Alpine has no loader for a program that was linked with glibc.
func TestAKubeletNeedNotRunOnThisMachine(t *testing.T) {
	shell, err := os.ReadFile("/bin/sh")
	if err != nil || !needsLoader("/bin/sh") {
		t.Skip("it needs a dynamically linked Linux shell")
	}
	foreign, dir := bytes.Replace(shell, []byte("/ld-"), []byte("/no-"), 1), t.TempDir()
	for program, content := range map[string][]byte{"kubelet": foreign, "kubectl": foreign, "kubeadm": []byte("an error page")} {
		must(t, os.WriteFile(filepath.Join(dir, program), content, 0o755))
		err := checkVersion(t.Context(), dir, program, servers("1.27.3"))
		if (err == nil) != (program == "kubelet") {
			t.Errorf("%s: got %v", program, err)
		}
	}
}
