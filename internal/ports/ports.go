// Package ports hands out loopback ports for children to listen on.
package ports

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The range lies below every system's ephemeral ports, so no outgoing
// connection takes a port while its owner restarts.
const (
	first = 20000
	count = 10000
)

// Reservation holds ports until Release. Runs keep clear of each other by
// holding the UDP port of the same number, which ends with the process.
type Reservation struct {
	mu   sync.Mutex
	held []net.PacketConn
}

// Next reserves a port on which nothing listens.
func (r *Reservation) Next() (int, error) {
	var last error
	for _, offset := range rand.Perm(count) {
		if last = r.Take(first + offset); last == nil {
			return first + offset, nil
		}
	}
	return 0, fmt.Errorf("no free loopback port from %d to %d: %w", first, first+count-1, last)
}

// Take reserves one port, unless something listens there or another run has it.
func (r *Reservation) Take(port int) error {
	claim, err := net.ListenPacket("udp", Address(port))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", Address(port))
	if err != nil {
		return errors.Join(err, claim.Close())
	}
	r.mu.Lock()
	r.held = append(r.held, claim)
	r.mu.Unlock()
	return listener.Close()
}

// Release gives the ports back.
func (r *Reservation) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, claim := range r.held {
		_ = claim.Close()
	}
	r.held = nil
}

// Address returns a port's loopback address.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
