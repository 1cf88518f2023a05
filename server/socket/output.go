package socket

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Queued input and output are held in pieces of at most this size.
	maxPieceBytes = 64 << 10
	// Once this much is unsent, Write waits for the client, unless the Output is Buffering.
	streamingBytes = 128 << 10
	// A client may send a whole pipeline before it reads any reply. Its replies are kept
	// up to this much, and after that its commands, by Input.ReadAhead.
	maxUnsentBytes = 64 << 20
)

// An Output sends replies to a client, in the background if it is slow.
type Output struct {
	// Buffering lets more than streamingBytes be unsent, within the budget. The writing goroutine
	// sets it for a client that may not read until it has sent its whole pipeline.
	Buffering bool
	// WhileStalled, unless nil, is called when Write has to wait for the client. The function that
	// it returns is called when the wait is over. The writing goroutine sets it.
	WhileStalled func() (stop func())

	conn net.Conn
	// plain is conn, or nil under TLS, where every write goes through the queue.
	plain        *TCP
	budget       *Budget
	stallTimeout time.Duration
	stalled      atomic.Bool

	mu sync.Mutex
	// progress is signalled each time that a piece leaves the queue.
	progress    sync.Cond
	queue       []piece
	unsentBytes int
	err         error
}

type piece struct {
	bytes []byte
	// budgeted is set if its size was acquired from the budget.
	budgeted bool
}

// NewOutput returns an Output that closes conn if the client takes nothing for
// stallTimeout.
func NewOutput(conn net.Conn, budget *Budget, stallTimeout time.Duration) *Output {
	o := &Output{conn: conn, budget: budget, stallTimeout: stallTimeout}
	o.progress.L = &o.mu
	o.plain, _ = conn.(*TCP)
	return o
}

// Write sends b, or queues a copy of what the socket does not take at once.
func (o *Output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rest := b
	if o.plain != nil && len(o.queue) == 0 && o.err == nil {
		written := o.plain.writeNow(rest) // if this fails, drain meets the error again
		rest = rest[written:]
	}
	for len(rest) > 0 && o.err == nil {
		n := min(len(rest), maxPieceBytes)
		budgeted := o.unsentBytes >= streamingBytes
		if budgeted && !o.tryAcquire(n) {
			o.awaitClient()
			continue
		}
		o.queue = append(o.queue, piece{bytes: bytes.Clone(rest[:n]), budgeted: budgeted})
		o.unsentBytes += n
		rest = rest[n:]
		if len(o.queue) == 1 {
			go o.drain()
		}
	}
	return len(b) - len(rest), o.err
}

// tryAcquire takes n bytes of the budget, if the client may have so much more unsent.
func (o *Output) tryAcquire(n int) bool {
	if !o.Buffering || o.unsentBytes >= maxUnsentBytes {
		return false
	}
	return o.budget.TryAcquire(n)
}

// awaitClient waits until a piece has been sent. The caller holds o.mu.
func (o *Output) awaitClient() {
	if o.WhileStalled == nil {
		o.progress.Wait()
		return
	}
	stop := o.WhileStalled()
	o.progress.Wait()
	// stop may take a while, and sending must go on meanwhile.
	o.mu.Unlock()
	stop()
	o.mu.Lock()
}

// drain sends the queue, and ends when that is empty. After an error it only discards the pieces.
func (o *Output) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		p := o.queue[0]
		if o.err == nil {
			o.mu.Unlock()
			err := o.send(p.bytes)
			o.mu.Lock()
			o.err = err
		}
		if p.budgeted {
			o.budget.Release(len(p.bytes))
		}
		o.queue[0] = piece{}
		o.queue = o.queue[1:]
		o.unsentBytes -= len(p.bytes)
		o.progress.Broadcast()
	}
}

func (o *Output) send(b []byte) error {
	_ = o.conn.SetWriteDeadline(time.Now().Add(o.stallTimeout)) // a closed connection fails the Write too
	if _, err := o.conn.Write(b); err != nil {
		o.stalled.Store(errors.Is(err, os.ErrDeadlineExceeded))
		return errors.Join(err, o.conn.Close())
	}
	return o.conn.SetWriteDeadline(time.Time{})
}

// Wait returns once everything is sent, or sending has failed.
func (o *Output) Wait() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		o.progress.Wait()
	}
}

// AwaitRoom returns once a Write could begin without waiting for the client.
func (o *Output) AwaitRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unsentBytes >= streamingBytes {
		o.progress.Wait()
	}
}

// Stalled reports whether the connection was closed because the client took nothing.
func (o *Output) Stalled() bool { return o.stalled.Load() }
