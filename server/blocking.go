package server

import (
	"context"
	"errors"
	"math"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
)

var errHungUp = errors.New("the client left")

const errUnblocked command.Error = "UNBLOCKED client unblocked via CLIENT UNBLOCK"

// A block is a wait in progress.
type block struct {
	stop context.CancelCauseFunc
	// answered may be read once done is closed.
	done     chan struct{}
	answered bool
}

// blockOn calls wait with a context that ends at the timeout, at CLIENT UNBLOCK or
// when the client leaves. It returns nil if wait got an answer even so, and
// otherwise wait's error or the reason that the context ended.
func (c *conn) blockOn(timeoutMillis int64, wait func(context.Context) (answered bool, err error)) error {
	ctx, stop := context.WithCancelCause(c.ctx)
	defer stop(nil)
	if c.out.Flush() != nil || c.closing {
		stop(errHungUp)
	}
	if timeoutMillis > 0 && timeoutMillis < math.MaxInt64/int64(time.Millisecond) {
		defer time.AfterFunc(time.Duration(timeoutMillis)*time.Millisecond, func() { stop(forward.ErrTimedOut) }).Stop()
	}
	c.in.Shrink()
	defer c.link.ExpectAnswers()()
	defer c.readAhead(stop)()

	b := &block{stop: stop, done: make(chan struct{})}
	c.setBlock(b, 1)
	answered, err := wait(ctx)
	c.setBlock(nil, -1)
	b.answered = answered
	close(b.done)

	if answered || err != nil {
		return err
	}
	cause := context.Cause(ctx)
	if !errors.Is(cause, forward.ErrTimedOut) && !errors.Is(cause, errUnblocked) && !errors.Is(cause, errOverflow) {
		c.closing = true
	}
	if errors.Is(cause, forward.ErrTimedOut) && !c.connected() {
		// The node began to stop after the timeout, and so declined any offer. nil could be untrue.
		c.closing = true
	}
	return cause
}

// connected reports whether the client can still be sent a reply. Any goroutine may call it.
func (c *conn) connected() bool { return c.ctx.Err() == nil && c.link.IsOpen() }

// isLeaving reports whether the client has gone while it was blocked. Its connection lasts
// until the log has withdrawn the wait, which can be long when the cluster is in trouble.
func (c *conn) isLeaving() bool {
	c.mu.Lock()
	blocked := c.block != nil
	c.mu.Unlock()
	return blocked && !c.connected()
}

func (c *conn) setBlock(b *block, countChange int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.block = b
	c.server.blocked.Add(countChange)
}

// unblock ends a client's wait, and reports whether it ended with no answer. It
// returns only then, so that no later write can feed that client.
func (c *conn) unblock(cause error) bool {
	c.mu.Lock()
	b := c.block
	c.mu.Unlock()
	if b == nil {
		return false
	}
	b.stop(cause)
	<-b.done
	return !b.answered
}
