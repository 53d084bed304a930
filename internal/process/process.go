// Package process runs children that cannot outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

// guard runs a program beside a watcher that reads a pipe from this process.
// The pipe closes however this process ends, SIGKILL included, and the watcher
// then kills the whole group. Unlike a parent-death signal, that reaches
// grandchildren and works on macOS.
const guard = `(trap '' INT TERM; read -r _ <&3; kill -9 0) >/dev/null 2>&1 &
exec "$@" 3<&-`

// Spec describes a child.
type Spec struct {
	Path string
	Args []string
	// Env holds NAME=value pairs that are added to this process's environment.
	Env []string
	Dir string
	// Input is the standard input, which is otherwise empty.
	Input *os.File
	// Log is the file that the output is appended to, unless Output is set.
	Log    string
	Output io.Writer
	// Errors, if set, takes the standard error apart from the rest.
	Errors io.Writer
}

// Shell returns the Spec of a user's command line.
func Shell(command string) Spec { return Spec{Path: "/bin/sh", Args: []string{"-c", command}} }

// Process is a child and everything that it starts.
type Process struct {
	spec      Spec
	logOffset int64
	pid       int
	done      chan struct{}
	err       error

	// reaped stops signals from going to a group ID that is free for reuse.
	mu     sync.Mutex
	reaped bool
}

// Start starts a child in a process group of its own.
func Start(spec Spec) (*Process, error) {
	p := &Process{spec: spec, done: make(chan struct{})}
	path, err := exec.LookPath(spec.Path)
	if err == nil {
		path, err = filepath.Abs(path) // The guard runs it from spec.Dir.
	}
	if err != nil {
		return nil, err
	}
	output := spec.Output
	if output == nil {
		log, err := os.OpenFile(spec.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
		if err != nil {
			return nil, err
		}
		defer func() { _ = log.Close() }()
		if p.logOffset, err = log.Seek(0, io.SeekEnd); err != nil {
			return nil, err
		}
		output = log
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = watched.Close() }()

	cmd := exec.Command("/bin/sh", append([]string{"-c", guard, "skewwalk-guard", path}, spec.Args...)...)
	cmd.Env, cmd.Dir = append(os.Environ(), spec.Env...), spec.Dir
	cmd.Stdout, cmd.Stderr = output, output
	if spec.Errors != nil {
		cmd.Stderr = spec.Errors
	}
	if spec.Input != nil {
		cmd.Stdin = spec.Input
	}
	cmd.ExtraFiles = []*os.File{watched}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second // A child left in the background may hold Output open.
	if err := cmd.Start(); err != nil {
		_ = lifeline.Close()
		return nil, fmt.Errorf("starting %s: %w", spec.Path, err)
	}
	p.pid = cmd.Process.Pid
	go func() {
		if p.err = cmd.Wait(); errors.Is(p.err, exec.ErrWaitDelay) {
			p.err = nil
		}
		p.mu.Lock()
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		p.reaped = true
		p.mu.Unlock()
		_ = lifeline.Close()
		close(p.done)
	}()
	return p, nil
}

// Run runs a child to its end. If ctx ends first, it kills the child's whole
// group and returns the context's cause.
func Run(ctx context.Context, spec Spec) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p, err := Start(spec)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return context.Cause(ctx)
	}
}

// Done is closed when the child has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Err is the child's exit error. It is valid once Done is closed.
func (p *Process) Err() error { return p.err }

// Kill ends the group at once and waits for the child.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// Stop asks the group to end, and kills it after grace.
func (p *Process) Stop(grace time.Duration) {
	p.signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

func (p *Process) signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		_ = syscall.Kill(-p.pid, signal)
	}
}

// LogEnd returns the end of what this child wrote to its log file.
func (p *Process) LogEnd() string {
	return fmt.Sprintf("The end of %s:\n%s", filepath.Base(p.spec.Log),
		textutil.Indent(textutil.LogEnd(textutil.FileEnd(p.spec.Log, p.logOffset)), "  "))
}

// Status says how the child ended, such as "exit status 1". It is valid once Done is closed.
func (p *Process) Status() string {
	if p.err == nil {
		return "exit status 0"
	}
	return p.err.Error()
}

// ExitError describes how the child ended, with the end of its log.
func (p *Process) ExitError(name string) error {
	return fmt.Errorf("%s exited (%s). %s", name, p.Status(), p.LogEnd())
}

// Signalled reports whether a signal ended the child. It is valid once Done is closed.
func (p *Process) Signalled() bool {
	var exit *exec.ExitError
	return errors.As(p.err, &exit) && !exit.Exited()
}
