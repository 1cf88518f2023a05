package socket

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"

	"quorill/cluster/watch"
)

// The kernel probes a quiet connection, and the client's kernel answers however idle the
// program is. One that has stopped answering is closed after about two and a half minutes,
// or after 13 s while it waits for a job.
const (
	probeAfter, probeInterval    = 5 * time.Second, 2 * time.Second
	patientProbes, waitingProbes = 70, 4

	unsentInterval = time.Second
)

// A Link is what the kernel knows of a client's connection, below any TLS.
type Link struct {
	tcp *net.TCPConn
	raw syscall.RawConn
}

// NewLink starts probing a connection.
func NewLink(tcp *net.TCPConn) Link {
	// These fail only on a closed connection, which the first read reports.
	_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeInterval, Count: patientProbes})
	raw, _ := tcp.SyscallConn()
	return Link{tcp, raw}
}

// IsOpen reports whether the client has neither hung up nor been given up. It does not
// block, reads nothing, and may be called from any goroutine.
func (l Link) IsOpen() (open bool) {
	err := l.raw.Control(func(fd uintptr) { open = isOpen(int(fd)) })
	return err == nil && open
}

// ExpectAnswers has a silent client given up quickly, until relax is called. That begins
// only once the client has taken its earlier replies: to the kernel, one that is slow to
// read looks the same.
func (l Link) ExpectAnswers() (relax func()) {
	if !l.hasUnsent() {
		l.setWaiting(true)
		return func() { l.setWaiting(false) }
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for watch.Pause(ctx, unsentInterval) {
			if !l.hasUnsent() {
				l.setWaiting(true)
				return
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
		l.setWaiting(false)
	}
}
