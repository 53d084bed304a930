// Package balancer forwards TCP connections: to whichever API server is ready,
// or through any other dialer.
package balancer

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// Dial opens the far side of one forwarded connection.
type Dial func(context.Context) (io.ReadWriteCloser, error)

// Serve forwards each connection on listener until ctx ends, then closes the
// listener and every connection.
func Serve(ctx context.Context, listener net.Listener, dial Dial) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go forward(ctx, near, dial)
	}
}

func forward(ctx context.Context, near net.Conn, dial Dial) {
	defer func() { _ = near.Close() }()
	far, err := dial(ctx)
	if err != nil {
		return // The client sees the connection close, which is all that TCP can say.
	}
	defer func() { _ = far.Close() }()
	ended := make(chan struct{}, 2)
	go func() { _, _ = io.Copy(far, near); ended <- struct{}{} }()
	go func() { _, _ = io.Copy(near, far); ended <- struct{}{} }()
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

// Health says whether the server at an address is ready for requests.
type Health func(ctx context.Context, address string) error

const (
	healthTimeout = 2 * time.Second
	// promptTimeout bounds the first round of asking, because a starting server
	// holds connections for seconds while the others could answer.
	promptTimeout = 200 * time.Millisecond
)

// RoundRobin dials the addresses in turn, passing over any that is not ready.
// It asks at each new connection rather than on a timer, so it never sends one
// to a server that is still starting. If none is ready it takes any that
// listens, because a starting API server may itself be the caller.
func RoundRobin(addresses []string, ready Health) Dial {
	var mu sync.Mutex
	next := 0
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		mu.Lock()
		first := next
		next = (next + 1) % len(addresses)
		mu.Unlock()

		prompt := func(ctx context.Context, address string) error {
			ctx, cancel := context.WithTimeout(ctx, promptTimeout)
			defer cancel()
			return ready(ctx, address)
		}
		return dialFirst(ctx, slices.Concat(addresses[first:], addresses[:first]), prompt, ready, listens)
	}
}

// InOrder is RoundRobin for a client whose connections should all reach the same
// server: each goes to the first address that is ready.
func InOrder(addresses []string, ready Health) Dial {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		return dialFirst(ctx, addresses, ready, listens)
	}
}

func listens(context.Context, string) error { return nil }

// dialFirst goes through the addresses once for each test of health.
func dialFirst(ctx context.Context, addresses []string, tests ...Health) (io.ReadWriteCloser, error) {
	var failures error
	for _, health := range tests {
		for _, address := range addresses {
			conn, err := dialIf(ctx, address, health)
			if err == nil {
				return conn, nil
			}
			failures = errors.Join(failures, err)
		}
	}
	return nil, failures
}

func dialIf(ctx context.Context, address string, ready Health) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	if err := ready(ctx, address); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
