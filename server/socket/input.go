package socket

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

const (
	startBytes = 4 << 10
	// A buffer up to freeBytes is outside the budget, so small requests never wait.
	freeBytes = 16 << 10
	// A buffer grows to pipelineBytes to take in more of a long pipeline at once.
	pipelineBytes = 256 << 10

	// A client that holds shared memory with half a request has this long to finish
	// it, or to send the next pipelineBytes of it.
	budgetedPatience  = 30 * time.Second
	overdrawnPatience = 3 * time.Second
)

// An Input holds what a client has sent and the server has not yet used.
type Input struct {
	conn   net.Conn
	budget *Budget
	ctx    context.Context

	buf        []byte
	start      int
	filledLast bool
	takenBytes int
	overdrawn  bool
	// ahead was read by ReadAhead, which may not touch buf.
	ahead spool
	// dueBytes of the present request must have come by dueAt.
	dueBytes int
	dueAt    time.Time

	// deadlines orders the reader's own deadlines with the one that ends ctx.
	deadlines   sync.Mutex
	hasDeadline bool
}

// NewInput returns an Input whose reads fail once ctx has ended. What it reads ahead has a
// budget of its own, so that clients that wait cannot starve the others.
func NewInput(ctx context.Context, conn net.Conn, budget, aheadBudget *Budget) *Input {
	in := &Input{conn: conn, budget: budget, ahead: spool{budget: aheadBudget}, ctx: ctx, buf: make([]byte, 0, startBytes)}
	context.AfterFunc(ctx, func() { in.setDeadline(time.Time{}) })
	return in
}

func (in *Input) setDeadline(deadline time.Time) {
	in.deadlines.Lock()
	defer in.deadlines.Unlock()
	if in.ctx.Err() != nil {
		deadline = time.Unix(1, 0)
	}
	_ = in.conn.SetReadDeadline(deadline) // a closed connection fails the Read too
}

// Buffered returns the unused bytes. They stay in place until the next Fill.
func (in *Input) Buffered() []byte { return in.buf[in.start:] }

// Use drops the first n of them.
func (in *Input) Use(n int) { in.start, in.dueBytes = in.start+n, 0 }

// Pipelining reports whether the client seems to be still sending.
func (in *Input) Pipelining() bool { return in.filledLast || in.start < len(in.buf) }

// Fill reads more, waiting at most patience unless that is zero. If the buffer
// must grow and the budget is spent it waits, which slows the client.
func (in *Input) Fill(maxRequestBytes int, patience time.Duration) error {
	if err := in.makeRoom(maxRequestBytes); err != nil {
		return err
	}
	// One read brings at most a pipeline's worth, which bounds what outlives a large request.
	free := in.buf[len(in.buf):min(cap(in.buf), len(in.buf)+pipelineBytes)]
	n := in.ahead.read(free)
	var err error
	if n == 0 {
		in.limitSilence(patience)
		n, err = in.conn.Read(free)
	}
	in.buf, in.filledLast = in.buf[:len(in.buf)+n], n == len(free)
	if n > 0 {
		return nil
	}
	return err
}

func (in *Input) limitSilence(patience time.Duration) {
	var deadline time.Time
	switch {
	case patience > 0:
		deadline = time.Now().Add(patience)
	case in.overdrawn:
		deadline = in.due(overdrawnPatience)
	case in.takenBytes > 0 && len(in.buf) > freeBytes:
		deadline = in.due(budgetedPatience)
	}
	if !deadline.IsZero() || in.hasDeadline {
		in.setDeadline(deadline)
	}
	in.hasDeadline = !deadline.IsZero()
}

func (in *Input) due(patience time.Duration) time.Time {
	if len(in.buf) >= in.dueBytes {
		in.dueBytes, in.dueAt = len(in.buf)+pipelineBytes, time.Now().Add(patience)
	}
	return in.dueAt
}

func (in *Input) makeRoom(maxRequestBytes int) (err error) {
	kept, size := len(in.Buffered()), cap(in.buf)
	if in.start > 0 && size > freeBytes && (size > pipelineBytes || in.overdrawn || !in.filledLast) {
		// The large request or long pipeline is over.
		in.Shrink()
		size = cap(in.buf)
	}
	extra := max(0, 2*size-freeBytes-in.takenBytes)
	switch {
	case kept == size && !in.overdrawn && extra > 0:
		if in.overdrawn, err = in.budget.take(in.ctx, extra); err != nil {
			return err
		} else if !in.overdrawn {
			in.takenBytes += extra
		}
		in.dueBytes = 0 // the wait was not the client's doing
		fallthrough
	case kept == size:
		size = min(2*size, max(size, maxRequestBytes)+freeBytes)
	case in.filledLast && size < pipelineBytes && !in.overdrawn && (extra == 0 || in.budget.TryTake(extra)):
		size, in.takenBytes = min(2*size, pipelineBytes), in.takenBytes+extra
	}
	in.moveTo(size)
	return nil
}

func (in *Input) moveTo(size int) {
	switch {
	case size != cap(in.buf):
		in.buf = append(make([]byte, 0, size), in.Buffered()...)
	case in.start > 0:
		in.buf = append(in.buf[:0], in.Buffered()...)
	}
	in.start = 0
}

// Shrink gives back the memory that the unused bytes do not need.
func (in *Input) Shrink() {
	if size := max(freeBytes, len(in.Buffered())); size < cap(in.buf) {
		in.moveTo(size)
	}
	needed := min(in.takenBytes, max(0, cap(in.buf)-freeBytes))
	in.budget.Give(in.takenBytes - needed)
	if in.takenBytes = needed; in.overdrawn {
		in.overdrawn = false
		<-in.budget.overdraft
	}
}

// Release drops what is unused, and returns all shared memory.
func (in *Input) Release() {
	in.start = len(in.buf)
	in.Shrink()
	in.ahead.clear()
}

// Linger ends the server's side, and discards input for up to d. Closing a socket
// with unread input resets it, which can destroy the last replies on their way.
func (in *Input) Linger(d time.Duration) {
	if half, ok := in.conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		in.deadlines.Lock()
		defer in.deadlines.Unlock()
		_ = in.conn.SetReadDeadline(time.Now().Add(d))
		_, _ = io.Copy(io.Discard, in.conn)
	}
}
