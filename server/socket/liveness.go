package socket

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"

	"quorill/cluster/watch"
)

// The kernel sends TCP keepalive probes on a quiet connection, and the client's kernel answers
// however idle the program is. A client that has stopped answering is closed after about two and a
// half minutes, or after 13 s while it is blocked, since a job could then be handed to it.
const (
	probeAfter    = 5 * time.Second
	probeInterval = 2 * time.Second
	usualProbes   = 70
	blockedProbes = 4

	unsentPollInterval = time.Second
)

// Liveness asks the kernel whether a client is still there. It works below any TLS.
type Liveness struct {
	tcp *net.TCPConn
	raw syscall.RawConn
}

// NewLiveness starts keepalive probes on a connection.
func NewLiveness(tcp *net.TCPConn) Liveness {
	// These fail only on a closed connection, which the first read reports.
	_ = tcp.SetKeepAliveConfig(keepAlive(usualProbes))
	raw, _ := tcp.SyscallConn()
	return Liveness{tcp: tcp, raw: raw}
}

func keepAlive(probes int) net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeInterval, Count: probes}
}

// IsOpen reports whether the client has neither hung up nor timed out. It does not
// block, reads nothing, and may be called from any goroutine.
func (l Liveness) IsOpen() (open bool) {
	err := l.raw.Control(func(fd uintptr) { open = isOpen(int(fd)) })
	return err == nil && open
}

// ShortenTimeout has the kernel give up on a silent client quickly, until restore is called. That
// begins only once the client has taken its earlier replies: to the kernel, a client that is slow
// to read looks the same as one that is gone.
func (l Liveness) ShortenTimeout() (restore func()) {
	if !l.hasUnsent() {
		l.setShortTimeout(true)
		return func() { l.setShortTimeout(false) }
	}
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for watch.Pause(ctx, unsentPollInterval) {
			if !l.hasUnsent() {
				l.setShortTimeout(true)
				return
			}
		}
	})
	return func() {
		cancel()
		polling.Wait()
		l.setShortTimeout(false)
	}
}
