package transport

import (
	"context"
	"slices"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
)

// receivingRPC asks a node whether a slow request from the given sender is still arriving.
// The sender cannot tell by itself: sockets and proxies buffer megabytes, so on a slow link
// its last write returns many seconds before the last byte arrives.
const receivingRPC peer.RPC[member.ID, bool] = "receiving"

const (
	// slowRequest is how long a request must be under way to count as a slow transfer.
	slowRequest = 250 * time.Millisecond
	// progressInterval is how often a request that has no response yet is checked.
	progressInterval = 500 * time.Millisecond
	// progressStepBytes is the unit in which writes are seen to advance. A smaller request
	// is not worth asking about.
	progressStepBytes = 64 << 10
)

// An outboundConn closes itself once a request has made no progress for idleTimeout. It takes
// the place of NetworkTransport's deadline, which covers the whole of an RPC, so that a large
// entry on a slow link would be sent again for ever.
type outboundConn struct {
	*peer.Conn
	idleTimeout time.Duration
	// stillArriving asks the other end whether it is still receiving the request. It returns
	// within about progressInterval.
	stillArriving func() bool
	// progress is told whenever a slow request advances.
	progress *peer.Progress

	mu sync.Mutex
	// request is nil while the connection is idle.
	request *pendingRequest
}

// A pendingRequest is one whose response has not begun to arrive.
type pendingRequest struct {
	watchdog     *time.Timer
	writtenBytes int
	// checkedBytes is what had been written at the last check, or zero before the first.
	checkedBytes int
	advancedAt   time.Time
}

func (c *outboundConn) Write(b []byte) (written int, err error) {
	for step := range slices.Chunk(b, progressStepBytes) {
		c.noteWrite(len(step))
		n, err := c.Conn.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *outboundConn) noteWrite(sizeBytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request == nil {
		request := &pendingRequest{advancedAt: time.Now()}
		request.watchdog = time.AfterFunc(progressInterval, func() { c.check(request) })
		c.request = request
	}
	c.request.writtenBytes += sizeBytes
}

func (c *outboundConn) Read(b []byte) (int, error) {
	// Responses are small, so once one has begun a deadline will do for the rest.
	var deadline time.Time
	if !c.isPending() {
		deadline = time.Now().Add(c.idleTimeout)
	}
	_ = c.SetReadDeadline(deadline) // a closed connection fails the Read too
	defer c.endRequest()
	return c.Conn.Read(b)
}

func (c *outboundConn) Close() error {
	c.endRequest()
	return c.Conn.Close()
}

func (c *outboundConn) isPending() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.request != nil
}

func (c *outboundConn) endRequest() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request != nil {
		c.request.watchdog.Stop()
		c.request = nil
	}
}

// check is run by the request's watchdog. It closes the connection if the request has made no
// progress for idleTimeout, and otherwise sets the watchdog again.
func (c *outboundConn) check(request *pendingRequest) {
	c.mu.Lock()
	isLarge := request.writtenBytes > progressStepBytes
	// The first writes show nothing: they may only have filled the buffers.
	wroteMore := request.checkedBytes > 0 && request.writtenBytes > request.checkedBytes
	request.checkedBytes = request.writtenBytes
	c.mu.Unlock()

	advanced := isLarge && (wroteMore || c.stillArriving())

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request != request {
		return
	}
	if advanced {
		request.advancedAt = time.Now()
		c.progress.Note()
	}
	if time.Since(request.advancedAt) >= c.idleTimeout {
		_ = c.Conn.Close()
		return
	}
	request.watchdog.Reset(progressInterval)
}

// isReceiving calls receivingRPC. An older node refuses it, and then only writes show progress.
func isReceiving(ctx context.Context, network *peer.Network, self member.ID, to member.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*progressInterval)
	defer cancel()
	receiving, err := receivingRPC.Call(ctx, network, to, self)
	return err == nil && receiving
}
