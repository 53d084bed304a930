package kind

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// fakeEngines makes PATH a folder of scripts, given by name.
func fakeEngines(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
}

const fakePodman = `case $1 in -v) echo podman version 3.4.4;; info) echo '{"host": {"arch": "amd64"}}';; esac`

func TestPodmansWrapperIsNotTakenForDocker(t *testing.T) {
	fakeEngines(t, map[string]string{"podman": fakePodman, "docker": `exec podman "$@"`})
	found, err := DetectEngine(t.Context())
	if found.Name != "podman" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAnEngineThatCannotStartAContainerIsPassedOver(t *testing.T) {
	fakeEngines(t, map[string]string{
		"podman": fakePodman,
		"docker": `case $1 in -v) echo Docker version 20.10.24;; info) echo '{"Architecture": "x86_64"}';; run) exit 125;; esac`,
	})
	answering, _ := DetectEngine(t.Context())
	working, err := TryEngine(t.Context(), t.TempDir())
	if answering.Name != "docker" || working.Name != "podman" {
		t.Errorf("%q answers and %q works (%v)", answering.Name, working.Name, err)
	}
}

func TestRemoveOnPodman3(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	fakeEngines(t, map[string]string{"podman": `case "$*" in
ps*) echo a b;; volume\ ls*) echo '[]';; rm*--time*) echo unknown flag >&2; exit 125;; *) echo "$*" >>` + log + `;; esac`})
	err := Remove(t.Context(), "podman", "run")
	commands, _ := os.ReadFile(log)
	if err != nil || string(commands) != "stop --time=0 a b\nrm --force --volumes a b\n" {
		t.Errorf("got %v after %q", err, commands)
	}
}

func TestOnlyContainerd2ImportsLocally(t *testing.T) {
	for version, want := range map[string]bool{"1.6.9": false, "1.7.18": false, "2.3.4": true} {
		if script := importScript(version, "arm64", "a.tar"); strings.Contains(script, "--local --platform=linux/arm64 a.tar") != want {
			t.Errorf("%s: %s", version, script)
		}
	}
}

func TestNodesThatANewKubeletRefusesAreMentioned(t *testing.T) {
	old, current := &images{cgroupV1: true, containerdVersion: "1.7.18"}, &images{containerdVersion: "2.3.4"}
	for release, want := range map[string]int{"1.34.3": 0, "1.35.0": 1, "1.38.0": 2} {
		releases := []skew.Version{skew.MustParse("1.33.4"), skew.MustParse(release)}
		if len(old.kubeletNotes(releases)) != want || len(current.kubeletNotes(releases)) > 0 {
			t.Errorf("up to %s: %q and %q", release, old.kubeletNotes(releases), current.kubeletNotes(releases))
		}
	}
}

// Official images from about 1.27 to 1.29 are Debian 11, where /lib is not /usr/lib.
func TestKubeProxysToolsFromDebian11OnKind(t *testing.T) {
	if os.Getenv("SKEWWALK_TEST_KIND") != "1" {
		t.Skip("it needs mmdebstrap and Debian's archive: set SKEWWALK_TEST_KIND=1")
	}
	script := filepath.Join(t.TempDir(), "script")
	text := "mkdir " + shareMount + " /layer\n[ ! -L /lib ]\n(" + systemLayerScript + ")\n" +
		"tar --extract --directory=/layer --file=" + shareMount + "/" + systemLayer + "\n" +
		"chroot /layer /usr/sbin/iptables --match comment --help | grep 'comment match options'\n"
	if err := os.WriteFile(script, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), "mmdebstrap", "--variant=essential", "--include=iptables,conntrack,mawk",
		"--dpkgopt=force-unsafe-io", "--customize-hook=upload "+script+" /script", `--customize-hook=chroot "$1" bash -eo pipefail /script`,
		"bullseye", os.DevNull).CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, indented(string(out)))
	}
}
