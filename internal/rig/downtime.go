package rig

import (
	"slices"
	"sync"
	"syscall"
	"time"
)

// A Downtime is a time in which a node certainly ran no code: it was frozen or dead.
// End is zero while it lasts.
type Downtime struct{ Start, End time.Time }

// A downtimeLog records a node's downtimes. It has a lock, because the goroutine that waits for the process writes to
// it too.
type downtimeLog struct {
	mu    sync.Mutex
	spans []Downtime
}

func (l *downtimeLog) isDown() bool {
	return len(l.spans) > 0 && l.spans[len(l.spans)-1].End.IsZero()
}

// begin is called after the node has stopped.
func (l *downtimeLog) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isDown() {
		l.spans = append(l.spans, Downtime{Start: time.Now()})
	}
}

// end is called before the node can run again.
func (l *downtimeLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isDown() {
		l.spans[len(l.spans)-1].End = time.Now()
	}
}

// Downtimes returns the node's downtimes since its first start, in order.
func (n *Node) Downtimes() []Downtime {
	n.downtimes.mu.Lock()
	defer n.downtimes.mu.Unlock()
	return slices.Clone(n.downtimes.spans)
}

// Freeze suspends the node, if it runs, and returns once all of its threads have stopped.
func (n *Node) Freeze() {
	if !n.Running() {
		return
	}
	n.Signal(syscall.SIGSTOP)
	if awaitSuspended(n.PID()) {
		n.downtimes.begin()
	}
}

// Thaw lets a frozen node go on.
func (n *Node) Thaw() {
	if n.Running() {
		n.downtimes.end()
		n.Signal(syscall.SIGCONT)
	}
}
