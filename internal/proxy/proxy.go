// Package proxy puts a faulty network between nodes on loopback, by relaying their TCP connections. It does not look at
// the bytes. A cut holds them back and closes nothing, as when packets are dropped, so only timeouts reveal it.
package proxy

import (
	"context"
	"net"
	"sync"
	"time"
)

// A Fault is what happens to bytes that go from one node to another.
type Fault struct {
	Cut   bool
	Delay time.Duration
	// BytesPerSecond is zero for no limit.
	BytesPerSecond int
}

type direction struct{ from, to int }

// A Network carries all traffic between numbered nodes.
type Network struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	faults map[direction]Fault
	routes []*route
	down   map[int]bool
	// changed is closed and replaced at each change, to wake those who wait for a cut to end.
	changed chan struct{}
	// err is why a route could not listen again.
	err error
	// connections is the context of those made since the last Reset.
	connections      context.Context
	closeConnections context.CancelFunc
}

// New returns a network with no routes and no faults.
func New() *Network {
	n := &Network{faults: map[direction]Fault{}, down: map[int]bool{}, changed: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.connections, n.closeConnections = context.WithCancel(n.ctx)
	return n
}

// Close ends every connection. It returns an error if a route could not listen again at some time.
func (n *Network) Close() error {
	n.change(n.cancel)
	n.running.Wait()
	return n.err
}

// Set applies a fault to one direction, whichever end opened the connection.
func (n *Network) Set(from, to int, f Fault) {
	n.change(func() { n.faults[direction{from, to}] = f })
}

// Heal ends all faults. What a cut held back then arrives, late.
func (n *Network) Heal() { n.change(func() { clear(n.faults) }) }

// Reset closes every connection, and drops the bytes that are on their way.
func (n *Network) Reset() {
	n.change(func() {
		n.closeConnections()
		n.connections, n.closeConnections = context.WithCancel(n.ctx)
	})
}

// change makes a change under the lock, and then brings the listeners and the waiting connections up to date.
func (n *Network) change(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.updateListeners()
	close(n.changed)
	n.changed = make(chan struct{})
}

// awaitOpen returns a direction's fault, once that is not a cut or ctx has ended.
func (n *Network) awaitOpen(ctx context.Context, d direction) Fault {
	for {
		n.mu.Lock()
		f, changed := n.faults[d], n.changed
		n.mu.Unlock()
		if !f.Cut {
			return f
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return f
		}
	}
}

// connect dials the target for a caller, and relays both directions until either ends.
func (n *Network) connect(caller net.Conn, d direction, target string) {
	n.mu.Lock()
	ctx, cancel := context.WithCancel(n.connections)
	n.mu.Unlock()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	n.awaitOpen(ctx, d)
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })
	n.running.Go(func() {
		defer cancel()
		n.relay(ctx, direction{d.to, d.from}, callee, caller)
	})
	n.relay(ctx, d, caller, callee)
}
