// Package engine drives Docker or Podman through its command line.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strings"

	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// CLI is an engine's command.
type CLI string

// The engines, in the order in which they are preferred.
const (
	Docker CLI = "docker"
	Podman CLI = "podman"
)

// failure is a command of the engine that did not succeed.
type failure struct {
	command, said string
	cause         error
}

func (f *failure) Unwrap() error { return f.cause }

func (f *failure) Error() string {
	if f.said == "" {
		return fmt.Sprintf("%s: %v", f.command, f.cause)
	}
	return fmt.Sprintf("%s: %v: %s", f.command, f.cause, textutil.LogEnd(f.said))
}

// Both engines put warnings before this line, and Docker a pointer to its help after it.
var errorLine = regexp.MustCompile(`(?m)^(?:docker: |Error: |ERROR: |Error response|Cannot connect|permission denied).*$`)

// Reason returns an engine's error as one line.
func Reason(err error) string {
	var failed *failure
	if !errors.As(err, &failed) || failed.said == "" || !errors.As(err, new(*exec.ExitError)) {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return first
	}
	return textutil.LastLines(cmp.Or(errorLine.FindString(failed.said), failed.said), 1)
}

// Stream runs a command of the engine and copies its standard output.
func (c CLI) Stream(ctx context.Context, out io.Writer, args ...string) error {
	return c.run(ctx, out, io.Discard, args)
}

// Follow runs a command of the engine and passes on each line of both its outputs, possibly at once.
func (c CLI) Follow(ctx context.Context, each func(line string), args ...string) error {
	return c.run(ctx, &textutil.Lines{Each: each}, &textutil.Lines{Each: each}, args)
}

func (c CLI) run(ctx context.Context, out, errs io.Writer, args []string) error {
	var stderr bytes.Buffer
	err := process.Run(ctx, process.Spec{Path: string(c), Args: args, Output: out, Errors: io.MultiWriter(&stderr, errs)})
	if err != nil {
		return &failure{fmt.Sprintf("%s %s", c, args[0]), strings.TrimSpace(stderr.String()), err}
	}
	return nil
}

// Output runs a command of the engine and returns its trimmed standard output.
func (c CLI) Output(ctx context.Context, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := c.Stream(ctx, &stdout, args...)
	return strings.TrimSpace(stdout.String()), err
}

// Run runs a command of the engine for its effect.
func (c CLI) Run(ctx context.Context, args ...string) error {
	return c.Stream(ctx, io.Discard, args...)
}

// Images lists the engine's images as REPOSITORY:TAG.
func (c CLI) Images(ctx context.Context) ([]string, error) {
	out, err := c.Output(ctx, "images", "--format", "{{.Repository}}:{{.Tag}}")
	return strings.Fields(out), err
}

// HasImage reports whether an image is there without pulling it.
func (c CLI) HasImage(ctx context.Context, name string) bool {
	return c.Run(ctx, "image", "inspect", "--format", "{{.Id}}", name) == nil
}

// PublishedAddress returns where this machine reaches a container's TCP port.
func (c CLI) PublishedAddress(ctx context.Context, container string, port int) (string, error) {
	out, err := c.Output(ctx, "port", container, fmt.Sprintf("%d/tcp", port))
	if err != nil {
		return "", err
	}
	first, _, _ := strings.Cut(out, "\n")
	host, published, err := net.SplitHostPort(first)
	if err != nil {
		return "", fmt.Errorf("reading the published port of %s: %w", container, err)
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, published), nil
}
