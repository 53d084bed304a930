package engine

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

// ErrShellEnded means that a shell's container has stopped or is out of reach.
var ErrShellEnded = errors.New("the shell in the container has ended")

// Shell runs short scripts in a container, one at a time. It keeps one "exec"
// open, because starting one costs a quarter of a second of CPU, which rules
// out polling. It ends with its input, so also when this process is killed.
type Shell struct {
	command *exec.Cmd
	input   io.WriteCloser
	turn    chan struct{}
	replies chan reply
	ended   chan struct{}
	marker  string
}

type reply struct{ output, status string }

// OpenShell starts bash in a container.
func (c CLI) OpenShell(container string) (*Shell, error) {
	return openShell(exec.Command(string(c), "exec", "--interactive", container, "bash"))
}

func openShell(command *exec.Cmd) (*Shell, error) {
	// Ctrl-C must not end it: logs are collected afterwards.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	s := &Shell{
		command: command, input: input, marker: rand.Text(),
		turn: make(chan struct{}, 1), replies: make(chan reply, 1), ended: make(chan struct{}),
	}
	go s.read(bufio.NewReader(output))
	return s, nil
}

func (s *Shell) read(output *bufio.Reader) {
	defer close(s.ended)
	defer func() { _ = s.command.Wait() }()
	var text strings.Builder
	for {
		line, err := output.ReadString('\n')
		if err != nil {
			return
		}
		last, status, done := strings.Cut(line, s.marker)
		text.WriteString(last)
		if done {
			s.replies <- reply{strings.TrimSpace(text.String()), strings.TrimSpace(status)}
			text.Reset()
		}
	}
}

// Run runs a script, which stops at its first failing command, and returns its
// trimmed output and errors together.
func (s *Shell) Run(ctx context.Context, script string) (string, error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	type result struct {
		output string
		err    error
	}
	done := make(chan result, 1)
	go func() { // It keeps the turn even if the caller leaves, so replies stay in order.
		defer func() { <-s.turn }()
		output, err := s.exchange(script)
		done <- result{output, err}
	}()
	select {
	case r := <-done:
		return r.output, r.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (s *Shell) exchange(script string) (string, error) {
	_, err := fmt.Fprintf(s.input, "(set -eo pipefail; eval %s) </dev/null 2>&1; echo %s $?\n", textutil.ShellQuote(script), s.marker)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrShellEnded, err)
	}
	select {
	case r := <-s.replies:
		if r.status != "0" {
			return r.output, fmt.Errorf("exit status %s: %s", r.status, textutil.LogEnd(r.output))
		}
		return r.output, nil
	case <-s.ended:
		return "", ErrShellEnded
	}
}

// Close ends the shell.
func (s *Shell) Close() {
	_ = s.input.Close()
	_ = s.command.Process.Kill()
	<-s.ended
}
