package forward

import (
	"slices"
	"time"

	"quorill/fsm"
)

const (
	// maxBatchBytes stops the filling of a batch. A single request may be larger.
	maxBatchBytes = 256 << 10
	// With this much sent and not yet applied, requests wait here. It fills the log
	// entries in flight, and even a slow cluster applies it well within CommandTimeout.
	windowBytes = 1536 << 10
	// Larger requests have a queue of their own, so that they hold up no small one.
	smallRequestBytes = 16 << 10
	// requestOverheadBytes makes empty requests count too.
	requestOverheadBytes = 32
)

const (
	smallLane = iota
	largeLane
	insistingLane
	lanes
)

// An outbox numbers requests into batches, and keeps them until they are applied.
type outbox struct {
	// The lanes take turns. They need no order between them: a connection has one
	// request in flight.
	queues [lanes][]fsm.Request
	turn   int
	// settledAt is when the cluster last applied a batch.
	settledAt time.Time

	sent         []sentBatch
	sentBytes    int
	lastSequence uint64
}

type sentBatch struct {
	fsm.Batch
	lane, sizeBytes int
}

func (b *outbox) add(r fsm.Request) {
	lane := smallLane
	if r.Kind == fsm.PriorityRetry {
		lane = insistingLane
	} else if len(r.Encoded) >= smallRequestBytes {
		lane = largeLane
	}
	b.queues[lane] = append(b.queues[lane], r)
}

func (b *outbox) waiting() bool {
	return slices.ContainsFunc(b.queues[:], func(queue []fsm.Request) bool { return len(queue) > 0 })
}

// nextTurn moves on to a lane that may send, and reports whether there is one.
func (b *outbox) nextTurn() bool {
	for range lanes {
		b.turn = (b.turn + 1) % lanes
		if len(b.queues[b.turn]) > 0 && (b.turn != insistingLane || !slices.ContainsFunc(b.sent, func(s sentBatch) bool { return s.lane == insistingLane })) {
			return true
		}
	}
	return false
}

// batchAfter returns the next batch for a link that has carried those up to sequence.
func (b *outbox) batchAfter(sequence uint64, origin fsm.Origin) (batch fsm.Batch, found bool) {
	if unsent := min(b.lastSequence-sequence, uint64(len(b.sent))); unsent > 0 {
		return b.sent[len(b.sent)-int(unsent)].Batch, true
	}
	if b.sentBytes >= windowBytes || !b.nextTurn() {
		return fsm.Batch{}, false
	}
	queue, n, size := b.queues[b.turn], 0, 0
	for ; n < len(queue) && size < maxBatchBytes && (n == 0 || b.turn != insistingLane); n++ {
		size += requestOverheadBytes + len(queue[n].Encoded)
	}
	b.lastSequence++
	batch = fsm.Batch{Origin: origin, Sequence: b.lastSequence, Requests: slices.Clone(queue[:n])}
	b.queues[b.turn] = slices.Delete(queue, 0, n)
	b.sent, b.sentBytes = append(b.sent, sentBatch{batch, b.turn, size}), b.sentBytes+size
	return batch, true
}

// settle forgets the batches up to sequence, which have been applied.
func (b *outbox) settle(sequence uint64) {
	n := 0
	for ; n < len(b.sent) && b.sent[n].Sequence <= sequence; n++ {
		b.sentBytes -= b.sent[n].sizeBytes
	}
	if n > 0 {
		b.settledAt = time.Now()
	}
	b.sent = slices.Delete(b.sent, 0, n)
}

func isRun(id uint64) func(fsm.Request) bool {
	return func(r fsm.Request) bool { return (r.Kind == fsm.Run || r.Kind == fsm.PriorityRetry) && r.ID == id }
}

// withdraw takes back a request if it was never sent, and reports whether it did.
func (b *outbox) withdraw(id uint64) bool {
	for i, queue := range b.queues {
		if b.queues[i] = slices.DeleteFunc(queue, isRun(id)); len(b.queues[i]) < len(queue) {
			return true
		}
	}
	return false
}

// strike keeps a sent request from being sent again, so that it is not applied
// long after its client gave up, and turns down its offer. Its batch keeps its number: whichever version
// reaches the log first counts.
func (b *outbox) strike(id uint64) {
	isRunOrAccept := func(r fsm.Request) bool { return isRun(id)(r) || r.Kind == fsm.Accept && r.ID == id }
	for i := range b.sent {
		b.sent[i].Requests = slices.DeleteFunc(b.sent[i].Requests, isRunOrAccept)
	}
	b.queues[smallLane] = slices.DeleteFunc(b.queues[smallLane], isRunOrAccept)
}
