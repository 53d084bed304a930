package kind

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

const watchInterval = time.Second

func (c *cluster) Died() <-chan error { return c.died }

func (c *cluster) Exits() []clusters.Exit {
	var exits []clusters.Exit
	for _, n := range c.nodes() {
		n.mu.Lock()
		exits = append(exits, n.exits...)
		n.mu.Unlock()
	}
	return exits
}

// watch reports the first death on a node for as long as the cluster lives.
func (c *cluster) watch(n *node) {
	err := n.firstCrash(c.life, 0, func(s listing) listing {
		// kube-proxy's pods belong to a DaemonSet, and a spec may delete them.
		s.containers = s.of(etcd, skew.APIServer, skew.ControllerManager, skew.Scheduler)
		return s
	})
	if c.life.Err() == nil && !n.removed.Load() {
		select {
		case c.died <- err:
		default: // One death is already waiting to be heard.
		}
	}
}

// firstCrash blocks until the node or a program on it stops, or ctx ends.
func (n *node) firstCrash(ctx context.Context, tolerated int, relevant func(listing) listing) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		s, err := n.listing(ctx)
		if errors.Is(err, engine.ErrShellEnded) {
			return n.stopped(ctx)
		}
		if err == nil { // Any other failure says nothing about the cluster.
			if err := n.crash(ctx, relevant(s), tolerated); err != nil {
				return err
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *node) stopped(ctx context.Context) error {
	console, err := n.engine.Output(ctx, "logs", "--tail=15", n.container)
	if err != nil {
		console = err.Error()
	}
	return fmt.Errorf("node %s (container %s) stopped:\n%s", n.name, n.container, indented(console))
}

// unlessCrashed does work that would otherwise wait minutes for a program that
// has already exited.
func (n *node) unlessCrashed(ctx context.Context, tolerated int, work func(context.Context) error) error {
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(n.firstCrash(watched, tolerated, func(s listing) listing { return s })) }()
	err := work(watched)
	if err != nil && ctx.Err() == nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return err
}

// ignoreStartupExits forgets the exits of programs that came up before what they
// depend on.
func (n *node) ignoreStartupExits(ctx context.Context) error {
	if err := n.do(ctx, "rm -f "+kubeadm.KubeletCrashFile); err != nil {
		return err
	}
	s, err := n.listing(ctx)
	for _, c := range s.containers {
		if !c.running {
			n.expectExit(c)
		}
	}
	return err
}
