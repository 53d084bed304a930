package engine

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func TestParseHost(t *testing.T) {
	hub := Registry{Location: DockerHub}
	for info, want := range map[string]Host{
		`{"Architecture": "aarch64", "MemTotal": 8, "CgroupVersion": "2", "MemoryLimit": true, "PidsLimit": true, "CPUShares": true,
		  "RegistryConfig": {"Mirrors": ["http://a.test:5000/", "https://b.test/hub/"]}}`: {
			Arch: "arm64", MemoryBytes: 8, CgroupV2: true, CanLimit: true, Hub: []Registry{{"a.test:5000", true}, {"b.test/hub", false}, hub},
		},
		`{"Architecture": "x86_64", "SecurityOptions": ["name=rootless"], "CgroupDriver": "none"}`: {
			Arch: "amd64", Rootless: true, Hub: []Registry{hub},
		},
		`{"host": {"arch": "amd64", "memTotal": 9}, "registries": {"search": ["docker.io"]}}`: {
			Arch: "amd64", MemoryBytes: 9, CanLimit: true, Hub: []Registry{hub},
		},
		`{"host": {"arch": "arm64", "cgroupVersion": "v2", "cgroupControllers": ["memory", "pids"], "security": {"rootless": true}},
		  "registries": {"docker.io": {"Location": "c.test/hub", "Mirrors": [{"Location": "d.test", "Insecure": true}]}}}`: {
			Arch: "arm64", Rootless: true, CgroupV2: true, Hub: []Registry{{"d.test", true}, {"c.test/hub", false}},
		},
		`{"Architecture": "x86_64", "OSType": "windows"}`: {},
		`{"ServerErrors": ["no daemon"]}`:                 {},
		`{}`:                                              {},
	} {
		got, err := parseHost(info)
		if !reflect.DeepEqual(got, want) || (err != nil) != (want.Arch == "") {
			t.Errorf("%s: got %+v, %v", info, got, err)
		}
	}
}

func TestTheTrialProgramExitsWithZero(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, _ := exitProgram(arch)
		file, err := elf.NewFile(strings.NewReader(program))
		if err != nil || file.Machine != machine || file.Progs[0].Filesz != uint64(len(program)) {
			t.Fatalf("%s: %+v, %v", arch, file, err)
		}
		if runtime.GOOS == "linux" && runtime.GOARCH == arch {
			out, err := exec.Command(writeProgram(t, program)).CombinedOutput()
			if err != nil {
				t.Errorf("%v: %s", err, out)
			}
		}
	}
}

func writeProgram(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFailedTrialGivesOneLineWithTheRemedy(t *testing.T) {
	dir := t.TempDir()
	for said, want := range map[string]string{
		"level=warning msg=old\nError: runc: error setting rlimit type 7: operation not permitted":         "default_ulimits",
		"Error: statfs /lib/modules: no such file or directory":                                            "create the folder /lib/modules",
		"docker: Error response from daemon: bind source path does not exist: " + dir + "/a\n\nRun --help": "set SKEWWALK_CACHE",
		"docker: Error response from daemon: Mounts denied:\nThe path " + dir + "/a is not shared":         "set SKEWWALK_CACHE",
		"something new": "(something new): kind needs",
	} {
		log := filepath.Join(t.TempDir(), "log")
		cli := CLI(writeProgram(t, "#!/bin/sh\necho $1 >>"+log+"\n[ $1 != run ] || { echo '"+said+"' >&2; exit 126; }"))
		err := cli.Try(t.Context(), Host{Arch: "amd64"}, dir)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
		commands, _ := os.ReadFile(log)
		left, _ := os.ReadDir(dir)
		if string(commands) != "load\nrun\nrm\nrmi\n" || len(left) > 0 {
			t.Errorf("it ran %q and left %v", commands, left)
		}
	}
	for want, host := range map[string]Host{"cgroup v2": {Rootless: true}, "Delegate=yes": {Rootless: true, CgroupV2: true}} {
		err := CLI("absent").Try(t.Context(), host, dir)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
