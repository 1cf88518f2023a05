// Package ports reserves loopback ports for tests. A port stays reserved while its server is stopped, so that the
// server can start again at the same address even though other tests run on the machine.
package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// Ports are chosen from this range, which lies below those that the system gives to outgoing connections.
const lowest, highest = 12000, 32000

// A Pool holds reserved ports until Close. Its zero value is ready.
type Pool struct{ claims []io.Closer }

// Addr returns the loopback address of a port.
func Addr(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// Reserve returns a free TCP port, and also holds those at the offsets above it.
func (p *Pool) Reserve(offsets ...int) (int, error) {
	var err error
	for range 100 {
		port := lowest + rand.N(highest-lowest)
		err = p.claim(port)
		for _, offset := range offsets {
			err = errors.Join(err, p.claim(port+offset))
		}
		if err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port: %w", err)
}

// claim binds the UDP port of the same number, which keeps the pools of other
// processes away while the TCP port is unbound.
func (p *Pool) claim(port int) error {
	var config net.ListenConfig
	claim, err := config.ListenPacket(context.Background(), "udp", Addr(port))
	if err != nil {
		return err
	}
	p.claims = append(p.claims, claim)
	probe, err := config.Listen(context.Background(), "tcp", Addr(port))
	if err != nil {
		return err
	}
	return probe.Close()
}

// Close gives the ports back.
func (p *Pool) Close() {
	for _, claim := range p.claims {
		_ = claim.Close()
	}
	p.claims = nil
}
