package socket

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

const (
	initialBufferBytes = 4 << 10
	// A buffer up to unbudgetedBytes is outside the budget, so small requests never wait.
	unbudgetedBytes = 16 << 10
	// A buffer grows to pipelineBytes to take in more of a long pipeline at once.
	pipelineBytes = 256 << 10

	// A client that holds shared memory with half a request has this long to finish it, or to send
	// the next pipelineBytes of it. It has less time if it holds the overdraft, which others await.
	budgetedTimeout  = 30 * time.Second
	overdrawnTimeout = 3 * time.Second
)

// longAgo is a deadline that makes a Read fail at once.
var longAgo = time.Unix(1, 0)

// An Input holds what a client has sent and the server has not yet consumed. One goroutine at a
// time may use it.
type Input struct {
	ctx context.Context
	// conn is tcp itself, or TLS on top of it.
	conn   net.Conn
	tcp    *TCP
	budget *Budget
	pool   *Pool

	// buf[start:] has not been consumed.
	buf   []byte
	start int
	// lastReadWasFull is set if the last read filled all the room that it was given, which suggests
	// that more is waiting.
	lastReadWasFull bool
	// lastNeededBytes is the size that buf needed before it last shrank. Clients tend to repeat
	// themselves, so it grows back to that in one step.
	lastNeededBytes int
	// ahead has what ReadAhead has read. It cannot use buf, which a running command points into.
	ahead spool

	// budgetedBytes have been acquired for buf. overdrawn is set while this holds the overdraft.
	budgetedBytes int
	overdrawn     bool
	// While a request holds shared memory, buf must reach dueBytes by dueAt.
	dueBytes int
	dueAt    time.Time

	// deadlineMu keeps a new read deadline from replacing the one that is set when ctx ends.
	deadlineMu sync.Mutex
	// hasDeadline is set if the last Fill set a deadline, which the next must then clear.
	hasDeadline bool
}

// InputMemory is what the Inputs of all connections share.
type InputMemory struct {
	// What is read ahead has a budget of its own, so that clients that wait cannot starve the others.
	Budget, AheadBudget *Budget
	Pool                *Pool
}

// NewInput returns an Input whose reads fail once ctx has ended. conn is tcp, or TLS on top of it.
func NewInput(ctx context.Context, conn net.Conn, tcp *TCP, memory InputMemory) *Input {
	in := &Input{
		ctx:    ctx,
		conn:   conn,
		tcp:    tcp,
		budget: memory.Budget,
		pool:   memory.Pool,
		buf:    make([]byte, 0, initialBufferBytes),
		ahead:  spool{budget: memory.AheadBudget},
	}
	context.AfterFunc(ctx, func() { in.setDeadline(longAgo) })
	return in
}

// setDeadline sets the deadline for reads, unless ctx has ended. Then they fail at once.
func (in *Input) setDeadline(deadline time.Time) {
	in.deadlineMu.Lock()
	defer in.deadlineMu.Unlock()
	if in.ctx.Err() != nil {
		deadline = longAgo
	}
	_ = in.conn.SetReadDeadline(deadline) // a closed connection fails the Read too
}

// Buffered returns the bytes that have not been consumed. They stay in place until the next Fill.
func (in *Input) Buffered() []byte { return in.buf[in.start:] }

// Consume drops the first n buffered bytes.
func (in *Input) Consume(n int) {
	in.start += n
	in.dueBytes = 0 // the next request gets a deadline of its own
}

// Pipelining reports whether the client seems to be still sending.
func (in *Input) Pipelining() bool { return in.lastReadWasFull || in.start < len(in.buf) }

// Fill reads more, waiting at most timeout unless that is zero. If the buffer
// must grow and the budget is spent it waits for memory, which slows the client.
func (in *Input) Fill(maxRequestBytes int, timeout time.Duration) error {
	if err := in.makeRoom(maxRequestBytes); err != nil {
		return err
	}
	in.setFillDeadline(timeout)
	// One Fill brings at most pipelineBytes. That bounds what is left in the buffer behind a large
	// request, and so what must be kept when the buffer shrinks again.
	if n, err := in.read(pipelineBytes); n == 0 {
		return err
	}
	in.readArrived()
	return nil
}

// read adds up to maxBytes to the buffer, which must have room.
func (in *Input) read(maxBytes int) (n int, err error) {
	room := in.buf[len(in.buf):min(cap(in.buf), len(in.buf)+maxBytes)]
	n = in.ahead.read(room)
	if n == 0 {
		n, err = in.conn.Read(room)
	}
	if n > 0 {
		in.buf = in.buf[:len(in.buf)+n]
		in.lastReadWasFull = n == len(room)
	}
	return n, err
}

// readArrived takes in more of a pipeline, as far as that needs no waiting. Commands that are read
// together share one round trip to the cluster, and those that are left behind need another.
func (in *Input) readArrived() {
	// TLS gives one record for each Read, so there a short one does not show that nothing is left.
	_, isPlain := in.conn.(*TCP)
	in.tcp.readsDoNotWait = true
	defer func() { in.tcp.readsDoNotWait = false }()
	for (in.lastReadWasFull || !isPlain) && len(in.buf) < pipelineBytes {
		if len(in.buf) == cap(in.buf) && !in.tryGrow() {
			return
		}
		if n, _ := in.read(pipelineBytes - len(in.buf)); n == 0 {
			return
		}
	}
}

// setFillDeadline bounds the next read by timeout or, if that is zero, by the time for which the
// client may hold shared memory. A client that holds none may be idle for ever.
func (in *Input) setFillDeadline(timeout time.Duration) {
	var deadline time.Time
	switch {
	case timeout > 0:
		deadline = time.Now().Add(timeout)
	case in.overdrawn:
		deadline = in.renewProgressDeadline(overdrawnTimeout)
	case in.budgetedBytes > 0 && len(in.buf) >= unbudgetedBytes:
		deadline = in.renewProgressDeadline(budgetedTimeout)
	}
	if !deadline.IsZero() || in.hasDeadline {
		in.setDeadline(deadline)
	}
	in.hasDeadline = !deadline.IsZero()
}

// renewProgressDeadline returns the time by which more of a large request is due. The deadline moves
// only when all that was due has come, so a client cannot hold memory by sending a byte at a time.
func (in *Input) renewProgressDeadline(timeout time.Duration) time.Time {
	if len(in.buf) >= in.dueBytes {
		in.dueBytes = len(in.buf) + pipelineBytes
		in.dueAt = time.Now().Add(timeout)
	}
	return in.dueAt
}

// makeRoom moves the buffered bytes to the start of a buffer that has room for more.
func (in *Input) makeRoom(maxRequestBytes int) error {
	if in.isOversized() {
		in.lastNeededBytes = min(ceilPowerOfTwo(len(in.buf)+1), maxPooledBytes)
		in.pool.Put(in.shrink())
	}
	sizeBytes := cap(in.buf)
	if len(in.Buffered()) == sizeBytes {
		// One request fills the buffer, so it has to grow.
		if err := in.awaitBudget(in.extraBytesFor(2 * sizeBytes)); err != nil {
			return err
		}
		sizeBytes = min(2*sizeBytes, max(sizeBytes, maxRequestBytes)+unbudgetedBytes)
	}
	in.pool.Put(in.compact(sizeBytes))
	return nil
}

// tryGrow enlarges the buffer if the budget allows that at once, and reports whether it did.
func (in *Input) tryGrow() bool {
	sizeBytes := max(2*cap(in.buf), in.lastNeededBytes)
	extraBytes := in.extraBytesFor(sizeBytes)
	if in.overdrawn || extraBytes > 0 && !in.budget.TryAcquire(extraBytes) {
		return false
	}
	in.budgetedBytes += extraBytes
	in.pool.Put(in.compact(sizeBytes))
	return true
}

// extraBytesFor returns how much more the budget must give for a buffer of this size.
func (in *Input) extraBytesFor(sizeBytes int) int {
	return max(0, sizeBytes-unbudgetedBytes-in.budgetedBytes)
}

// isOversized reports whether the buffer should shrink before a wait for the client. A client keeps
// shared memory only while it is in the middle of a large request, which has a deadline.
func (in *Input) isOversized() bool {
	switch {
	case cap(in.buf) <= unbudgetedBytes:
		return false
	case len(in.Buffered()) < unbudgetedBytes:
		return true
	default:
		grewForEarlierRequest := in.start > 0
		return grewForEarlierRequest && (cap(in.buf) > maxPooledBytes || in.overdrawn)
	}
}

// awaitBudget waits until the buffer may grow by extraBytes of shared memory.
func (in *Input) awaitBudget(extraBytes int) error {
	if in.overdrawn || extraBytes == 0 {
		return nil
	}
	overdrawn, err := in.budget.acquire(in.ctx, extraBytes)
	if err != nil {
		return err
	}
	if overdrawn {
		in.overdrawn = true
	} else {
		in.budgetedBytes += extraBytes
	}
	in.dueBytes = 0 // the wait was not the client's fault, so its deadline starts again
	return nil
}

// compact moves the buffered bytes to the start of a buffer of this size. If that is another buffer,
// it returns the old one.
func (in *Input) compact(sizeBytes int) (old []byte) {
	switch {
	case sizeBytes != cap(in.buf):
		old = in.buf
		in.buf = append(in.pool.get(sizeBytes), in.Buffered()...)
	case in.start > 0:
		in.buf = append(in.buf[:0], in.Buffered()...)
	}
	in.start = 0
	return old
}

// Shrink gives back the memory that the buffered bytes do not need. The old buffer does not go to
// the pool, because a running command may still point into it.
func (in *Input) Shrink() { in.shrink() }

// shrink returns the old buffer, if it has replaced it.
func (in *Input) shrink() (old []byte) {
	if sizeBytes := ceilPowerOfTwo(max(unbudgetedBytes, len(in.Buffered()))); sizeBytes < cap(in.buf) {
		old = in.compact(sizeBytes)
	}
	neededBytes := min(in.budgetedBytes, max(0, cap(in.buf)-unbudgetedBytes))
	in.budget.Release(in.budgetedBytes - neededBytes)
	in.budgetedBytes = neededBytes
	if in.overdrawn {
		in.overdrawn = false
		in.budget.releaseOverdraft()
	}
	return old
}

// Release drops what is buffered, and returns all shared memory.
func (in *Input) Release() {
	in.start = len(in.buf)
	in.Shrink()
	in.ahead.clear()
}

// Linger ends the server's side, and discards input for up to d. Closing a socket
// with unread input resets it, which can destroy the last replies on their way.
func (in *Input) Linger(d time.Duration) {
	halfCloser, ok := in.conn.(interface{ CloseWrite() error })
	if !ok {
		return
	}
	if err := halfCloser.CloseWrite(); err != nil {
		return
	}
	in.deadlineMu.Lock()
	defer in.deadlineMu.Unlock()
	_ = in.conn.SetReadDeadline(time.Now().Add(d))
	_, _ = io.Copy(io.Discard, in.conn)
}
