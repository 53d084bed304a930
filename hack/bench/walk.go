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
	return func(ctx context.Context) (m measurement, err error) {
		out, err := os.MkdirTemp("", "skewwalk-bench")
		if err != nil {
			return m, err
		}
		var output bytes.Buffer
		cmd := interruptible(ctx, binary, walkArgs(provider, out, args...)...)
		cmd.Stdout, cmd.Stderr = &output, &output
		started := time.Now()
		if err := cmd.Start(); err != nil {
			return m, errors.Join(err, os.Remove(out))
		}
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		for {
			select {
			case <-time.After(500 * time.Millisecond):
				m.megabytes = max(m.megabytes, runnerMegabytes(cmd.Process.Pid))
			case err := <-ended:
				if m.took = time.Since(started); err != nil {
					return m, fmt.Errorf("%w; its reports and logs are in %s\n%s", err, out, output.String())
				}
				return m, os.RemoveAll(out)
			}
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

// walkObjects walks a mix of ConfigMaps, Services and Deployments: 8 to 1 to 1.
func walkObjects(count int) func(context.Context) (measurement, error) {
	return func(ctx context.Context) (measurement, error) {
		file, err := os.CreateTemp("", "skewwalk-bench-*.yaml")
		if err != nil {
			return measurement{}, err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		for n := range count {
			object := "{apiVersion: v1, kind: ConfigMap, metadata: {name: o%d}, data: {key: value}}"
			switch n % 10 {
			case 0:
				object = "{apiVersion: v1, kind: Service, metadata: {name: o%d}, spec: {ports: [{port: 80}]}}"
			case 1:
				object = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: o%d}, spec: {selector: {matchLabels: {app: o%[1]d}}, " +
					"template: {metadata: {labels: {app: o%[1]d}}, spec: {containers: [{name: main, image: none}]}}}}"
			}
			if _, err := fmt.Fprintf(file, "---\n"+object+"\n", n); err != nil {
				return measurement{}, err
			}
		}
		if err := file.Close(); err != nil {
			return measurement{}, err
		}
		return walk("local", "-f", file.Name())(ctx)
	}
}
