package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/kind"
)

const plainScript = "hack/bench/plain-kind.sh"

// plainKind runs plainScript. Its first walk makes the node image, outside the measurement.
type plainKind struct {
	work, engine, image string
	env                 []string
}

func (p *plainKind) walk(ctx context.Context) (measurement, error) {
	if p.work == "" {
		if err := p.prepare(ctx); err != nil {
			return measurement{}, fmt.Errorf("making plain kind's node image: %w", err)
		}
	}
	started := time.Now()
	err := p.run(ctx, plainScript, "walk")
	return measurement{took: time.Since(started)}, err
}

func (p *plainKind) prepare(ctx context.Context) error {
	engine, err := kind.DetectEngine(ctx)
	if err != nil {
		return err
	}
	if p.work, err = os.MkdirTemp("", "skewwalk-bench-"); err != nil {
		return err
	}
	name := filepath.Base(p.work)
	p.engine, p.image = engine.Name, "localhost/"+name+":plain"
	p.env = []string{"WORK=" + p.work, "NAME=" + name, "IMAGE=" + p.image, "FROM=" + from, "TO=" + to, "KIND_EXPERIMENTAL_PROVIDER=" + p.engine}
	if err := p.run(ctx, "go", "build", "-o", p.work, "sigs.k8s.io/kind"); err != nil {
		return err
	}
	return p.run(ctx, binary, walkArgs("kind", filepath.Join(p.work, "run"), "--no-probes", "--check", plainScript+" image")...)
}

func (p *plainKind) run(ctx context.Context, program string, args ...string) error {
	cmd := interruptible(ctx, program, args...)
	cmd.Env = append(os.Environ(), p.env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return nil
}

func (p *plainKind) close() error {
	if p.work == "" {
		return nil
	}
	return errors.Join(exec.Command(p.engine, "rmi", "--force", p.image).Run(), os.RemoveAll(p.work))
}
