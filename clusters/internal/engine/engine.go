// Package engine drives Docker or Podman through its command line.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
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

// Stream runs a command of the engine and copies its standard output.
func (c CLI) Stream(ctx context.Context, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	if err := process.Run(ctx, process.Spec{Path: string(c), Args: args, Output: out, Errors: &stderr}); err != nil {
		if said := strings.TrimSpace(stderr.String()); said != "" {
			return fmt.Errorf("%s %s: %w: %s", c, args[0], err, textutil.LogEnd(said))
		}
		return fmt.Errorf("%s %s: %w", c, args[0], err)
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

// Host describes the machine that an engine's containers run on.
type Host struct {
	// Arch is in Go's name.
	Arch        string
	MemoryBytes int64
}

// Host asks the engine about its machine, which also shows that it works.
func (c CLI) Host(ctx context.Context) (Host, error) {
	out, err := c.Output(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return Host{}, err
	}
	return parseHost(out)
}

func parseHost(info string) (Host, error) {
	var answer struct {
		Architecture string
		MemTotal     int64
		ServerErrors []string
		Podman       struct {
			Arch     string
			MemTotal int64
		} `json:"host"`
	}
	if err := json.Unmarshal([]byte(info), &answer); err != nil {
		return Host{}, fmt.Errorf("reading the engine's description of itself: %w", err)
	}
	switch {
	case len(answer.ServerErrors) > 0: // Docker exits 0 without a daemon.
		return Host{}, errors.New(strings.Join(answer.ServerErrors, "; "))
	case answer.Podman.Arch != "":
		return Host{answer.Podman.Arch, answer.Podman.MemTotal}, nil
	case answer.Architecture == "":
		return Host{}, errors.New("no daemon answered")
	}
	arch := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(answer.Architecture)
	return Host{arch, answer.MemTotal}, nil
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
