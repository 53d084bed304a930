package control

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/exit"
)

func serve(t *testing.T, mux *http.ServeMux) (*Client, *http.Server) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return Dial("socket"), server
}

func TestAnErrorKeepsItsClassAcrossTheSocket(t *testing.T) {
	errs := map[string]error{
		"cluster": errors.New("kube-scheduler exited"), "input": exit.Usagef("no such image"),
		"disk": &fs.PathError{Op: "write", Path: "log", Err: syscall.EIO}, "engine": exit.Infrastructure(errors.New("no engine")),
	}
	mux := http.NewServeMux()
	GetAddonLog.Handle(mux, func(_ context.Context, name string) (string, error) { return name, errs[name] })
	client, server := serve(t, mux)
	for name, want := range map[string]int{"cluster": exit.Failed, "input": exit.BadInput, "disk": exit.Machine, "engine": exit.Machine} {
		if _, err := GetAddonLog.Do(t.Context(), client, name); err == nil || err.Error() != errs[name].Error() || exit.Class(err) != want {
			t.Errorf("%s: %v, want the class %d", name, err, want)
		}
	}
	if answer, err := GetAddonLog.Do(t.Context(), client, "fine"); answer != "fine" || err != nil {
		t.Errorf("a good call: %q, %v", answer, err)
	}
	_ = server.Close()
	if _, err := GetAddonLog.Do(t.Context(), client, "fine"); !errors.Is(err, ErrUnreachable) || exit.Class(err) != exit.Machine {
		t.Errorf("without a supervisor: %v", err)
	}
}

func TestCancellingACallCancelsItsWork(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause, ended, mux := errors.New("interrupted"), make(chan struct{}), http.NewServeMux()
	DrainNode.Handle(mux, func(ctx context.Context, _ string) (None, error) {
		defer close(ended)
		cancel(cause)
		<-ctx.Done()
		return None{}, ctx.Err()
	})
	client, _ := serve(t, mux)
	if _, err := DrainNode.Do(ctx, client, "worker-1"); !errors.Is(err, cause) {
		t.Errorf("the call ended with %v", err)
	}
	<-ended
}

func TestSomeoneElsesStepEvictsOnlyFromTheNodesThatItTouched(t *testing.T) {
	external := Status{Position: Position{Step: skew.Step{Kind: skew.StepExternal}, NotEvicted: []types.UID{"stayed"}}}
	own := Status{Position: Position{Step: skew.Step{Kind: skew.StepDrain}}, Evicted: []types.UID{"moved"}}
	for _, status := range []Status{external, own} {
		if !status.MayHaveEvicted("moved") || status.MayHaveEvicted("stayed") {
			t.Errorf("after the step %s", status.Step.Kind)
		}
	}
}
