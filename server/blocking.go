package server

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
)

var errHungUp = errors.New("the client left")

const errUnblocked command.Error = "UNBLOCKED client unblocked via CLIENT UNBLOCK"

// A timeout of maxTimeoutMillis or more could overflow a time.Duration, and is taken as for ever.
const maxTimeoutMillis = math.MaxInt64 / int64(time.Millisecond)

// A waitFunc waits for the answer to a blocked command, until ctx ends.
type waitFunc func(ctx context.Context) (answered bool, err error)

// A blocker keeps a client waiting for one command, such as BLPOP or WAIT. It ends the wait at the
// command's timeout, at CLIENT UNBLOCK, or when the client leaves. Only the connection's goroutine
// calls block. Any goroutine may call the other methods.
type blocker struct {
	socket   *clientSocket
	requests *requestReader
	replies  *replyWriter
	stats    *stats

	mu sync.Mutex
	// current is nil unless the client is blocked.
	current *blockedCommand
}

// A blockedCommand is a wait in progress.
type blockedCommand struct {
	interrupt context.CancelCauseFunc
	// answered may be read once done is closed.
	done     chan struct{}
	answered bool
}

// block calls wait with a context that ends when the client should stop waiting. It returns nil if
// wait got an answer, even after that. Otherwise it returns wait's error, or the reason that the
// context ended. If that reason leaves nobody to answer, the connection is marked as closing.
func (b *blocker) block(timeoutMillis int64, wait waitFunc) error {
	ctx, interrupt := context.WithCancelCause(b.socket.ctx)
	defer interrupt(nil)
	// wait is called even if the client has gone, because it must withdraw a parked command.
	if err := b.replies.Flush(); err != nil || b.replies.closing {
		interrupt(errHungUp)
	}
	if timeoutMillis > 0 && timeoutMillis < maxTimeoutMillis {
		timeout := time.Duration(timeoutMillis) * time.Millisecond
		timer := time.AfterFunc(timeout, func() { interrupt(forward.ErrTimedOut) })
		defer timer.Stop()
	}
	b.requests.input.Shrink()
	restoreTimeout := b.socket.liveness.ShortenTimeout()
	defer restoreTimeout()
	stopReadingAhead := b.requests.readAhead(interrupt)
	defer stopReadingAhead()

	blocked := b.begin(interrupt)
	answered, err := wait(ctx)
	b.end(blocked, answered)
	if answered || err != nil {
		return err
	}

	cause := context.Cause(ctx)
	// A node that began to stop after the timeout has declined any offer, so nil could be untrue.
	timedOut := errors.Is(cause, forward.ErrTimedOut) && b.socket.isConnected()
	hasReply := timedOut || errors.Is(cause, errUnblocked) || errors.Is(cause, errOverflow)
	if !hasReply {
		b.replies.closing = true
	}
	return cause
}

func (b *blocker) begin(interrupt context.CancelCauseFunc) *blockedCommand {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = &blockedCommand{interrupt: interrupt, done: make(chan struct{})}
	b.stats.blockedClients.Add(1)
	return b.current
}

func (b *blocker) end(blocked *blockedCommand, answered bool) {
	b.mu.Lock()
	b.current = nil
	b.stats.blockedClients.Add(-1)
	b.mu.Unlock()
	blocked.answered = answered
	close(blocked.done)
}

func (b *blocker) currentCommand() *blockedCommand {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

func (b *blocker) isBlocked() bool { return b.currentCommand() != nil }

// isAbandoned reports whether the client has gone while it was blocked. Its connection lasts
// until the log has withdrawn the wait, which can be long when the cluster is in trouble.
func (b *blocker) isAbandoned() bool { return b.isBlocked() && !b.socket.isConnected() }

// unblock ends the client's wait, and reports whether there was one that ended with no answer. It
// returns only when the wait is over, so that no later write can be handed to that client.
func (b *blocker) unblock(cause error) bool {
	blocked := b.currentCommand()
	if blocked == nil {
		return false
	}
	blocked.interrupt(cause)
	<-blocked.done
	return !blocked.answered
}
