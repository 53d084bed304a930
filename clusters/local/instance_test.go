package local

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/process"
)

func newInstance(t *testing.T, component skew.Component, version string) *instance {
	c := &cluster{config: clusters.Config{Dir: t.TempDir(), LogDir: t.TempDir()}, died: make(chan error, 1), life: t.Context(), closedPort: 1}
	return &instance{Instance: skew.Instance{Component: component, Node: "control-plane-1", Version: skew.MustParse(version)}, cluster: c}
}

func TestNoReleaseListensBeyondLoopback(t *testing.T) {
	for _, c := range []struct {
		component         skew.Component
		version, insecure string
		needed            bool
	}{
		{skew.APIServer, "1.19.0", "--insecure-port=0", true}, {skew.APIServer, "1.24.0", "--insecure-port=0", false},
		{skew.ControllerManager, "1.22.4", "--port=0", true}, {skew.Scheduler, "1.22.4", "--port=0", true}, {skew.Scheduler, "1.24.0", "--port=0", false},
	} {
		flags := newInstance(t, c.component, c.version).flags()
		if !slices.Contains(flags, "--bind-address=127.0.0.1") || slices.Contains(flags, c.insecure) != c.needed {
			t.Errorf("%s %s: %q", c.component, c.version, flags)
		}
	}
}

// A shell stands for the component, and there is no binary to start in its place.
func TestOnlyAControllerThatChoseToExitIsStartedAgain(t *testing.T) {
	const losesLease = "echo leader election lost; exit 1"
	for name, c := range map[string]struct {
		component skew.Component
		script    string
		again     bool
	}{
		"a lost lease":  {skew.Scheduler, losesLease, true},
		"a panic":       {skew.Scheduler, "echo panic: nil map; exit 2", false},
		"a signal":      {skew.Scheduler, "kill -9 $$", false},
		"an API server": {skew.APIServer, losesLease, false},
	} {
		i, spec := newInstance(t, c.component, "1.34.3"), process.Shell(c.script)
		i.cluster.config.Releases = map[skew.Version]string{i.Version: t.TempDir()}
		spec.Log = filepath.Join(t.TempDir(), "log")
		var err error
		if i.process, err = process.Start(spec); err != nil {
			t.Fatal(err)
		}
		i.watch(i.process)
		exits, death := i.cluster.Exits(), <-i.cluster.Died()
		if listed := len(exits) == 1 && strings.Contains(exits[0].LastLines, "election lost"); listed != c.again {
			t.Errorf("%s: the exits are %+v", name, exits)
		}
		if strings.HasPrefix(death.Error(), "starting ") != c.again {
			t.Errorf("%s: %v", name, death)
		}
	}
}

func TestTheAuditLogIsReadFromAnOffset(t *testing.T) {
	server := newInstance(t, skew.APIServer, "1.34.3")
	c := server.cluster
	c.instances, c.config.Audit = []*instance{server}, true
	if err := os.WriteFile(server.auditLog(), []byte("one\ntwo\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := c.AuditLogFrom(t.Context(), server.Node, 4)
	if err != nil {
		t.Fatal(err)
	}
	rest, err := io.ReadAll(log)
	if err := errors.Join(err, log.Close()); err != nil || string(rest) != "two\n" {
		t.Errorf("%q, %v", rest, err)
	}
}
