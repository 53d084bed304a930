package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const binary = "bin/skewwalk"

// walkArgs names the built node image, because plain kind's is made from it.
func walkArgs(provider, out string, args ...string) []string {
	return append([]string{"run", "--provider", provider, "--node-image", "build", "--from", from, "--to", to, "--out", out}, args...)
}

// interruptible lets a command remove its cluster when ctx ends.
func interruptible(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func walk(provider string, args ...string) func(context.Context) (measurement, error) {
	return within(nil, func(ctx context.Context, dir string) (measurement, error) {
		return measure(ctx, dir, 0, walkArgs(provider, "out", args...)...)
	})
}

func walkOf(input files, args ...string) func(context.Context) (measurement, error) {
	return within(input, func(ctx context.Context, dir string) (measurement, error) {
		return measure(ctx, dir, 0, walkArgs("local", "out", args...)...)
	})
}

// files is a folder's texts by their paths.
type files map[string]string

// within gives a job a new folder with some files. The folder stays if the job fails.
func within(input files, run func(ctx context.Context, dir string) (measurement, error)) func(context.Context) (measurement, error) {
	return func(ctx context.Context) (measurement, error) {
		dir, err := os.MkdirTemp("", "skewwalk-bench")
		for name, text := range input {
			if path := filepath.Join(dir, name); err == nil {
				err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
			}
		}
		if err != nil {
			return measurement{}, err
		}
		m, err := run(ctx, dir)
		if err != nil {
			return m, fmt.Errorf("in %s: %w", dir, err)
		}
		return m, os.RemoveAll(dir)
	}
}

// measure runs skewwalk in a folder, and expects an exit status.
func measure(ctx context.Context, dir string, status int, args ...string) (m measurement, _ error) {
	program, err := filepath.Abs(binary)
	if err != nil {
		return m, err
	}
	var output bytes.Buffer
	cmd := interruptible(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return m, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(500 * time.Millisecond):
			m.megabytes = max(m.megabytes, runnerMegabytes(cmd.Process.Pid))
		case <-ended:
			if m.took = time.Since(started); cmd.ProcessState.ExitCode() != status {
				return m, fmt.Errorf("%s\n%s", cmd.ProcessState, output.String())
			}
			return m, nil
		}
	}
}

// runnerMegabytes adds up the runner and its suite processes. They share one
// binary, so it counts each page once, by proportional set size.
func runnerMegabytes(runner int) int {
	pids := []string{fmt.Sprint(runner)}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", runner))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // A process that has ended uses nothing.
		for _, pid := range strings.Fields(string(children)) {
			if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); bytes.Contains(command, []byte("run-suite")) {
				pids = append(pids, pid)
			}
		}
	}
	total := 0
	for _, pid := range pids {
		rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		var kilobytes int
		if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found {
			_, _ = fmt.Sscan(rest, &kilobytes)
		}
		total += kilobytes
	}
	return total / 1024
}
