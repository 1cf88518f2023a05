package forward

import (
	"slices"

	"quorill/fsm"
)

const (
	// maxBatchBytes stops the filling of a batch. A single request may be larger.
	maxBatchBytes = 256 << 10
	// With this much sent and not yet applied, requests wait here.
	windowBytes = 4 << 20
	// requestOverheadBytes makes empty requests count too.
	requestOverheadBytes = 32
)

// An outbox numbers requests into batches, and keeps them until they are applied.
type outbox struct {
	queue        []fsm.Request
	sent         []sentBatch
	sentBytes    int
	lastSequence uint64
}

type sentBatch struct {
	fsm.Batch
	sizeBytes int
}

// batchAfter returns the next batch for a link that has carried those up to sequence.
func (b *outbox) batchAfter(sequence uint64, origin fsm.Origin) (batch fsm.Batch, found bool) {
	if unsent := min(b.lastSequence-sequence, uint64(len(b.sent))); unsent > 0 {
		return b.sent[len(b.sent)-int(unsent)].Batch, true
	}
	if len(b.queue) == 0 || b.sentBytes >= windowBytes {
		return fsm.Batch{}, false
	}
	n, size := 0, 0
	for ; n < len(b.queue) && size < maxBatchBytes; n++ {
		size += requestOverheadBytes + len(b.queue[n].Encoded)
	}
	b.lastSequence++
	batch = fsm.Batch{Origin: origin, Sequence: b.lastSequence, Requests: slices.Clone(b.queue[:n])}
	b.queue = slices.Delete(b.queue, 0, n)
	b.sent, b.sentBytes = append(b.sent, sentBatch{batch, size}), b.sentBytes+size
	return batch, true
}

// settle forgets the batches up to sequence, which have been applied.
func (b *outbox) settle(sequence uint64) {
	n := 0
	for ; n < len(b.sent) && b.sent[n].Sequence <= sequence; n++ {
		b.sentBytes -= b.sent[n].sizeBytes
	}
	b.sent = slices.Delete(b.sent, 0, n)
}

func isRun(id uint64) func(fsm.Request) bool {
	return func(r fsm.Request) bool { return r.Kind == fsm.Run && r.ID == id }
}

// withdraw takes back a request if it was never sent, and reports whether it did.
func (b *outbox) withdraw(id uint64) bool {
	before := len(b.queue)
	b.queue = slices.DeleteFunc(b.queue, isRun(id))
	return len(b.queue) < before
}

// strike keeps a sent request from being sent again, so that it is not applied
// long after its client gave up. Its batch keeps its number: whichever version
// reaches the log first counts.
func (b *outbox) strike(id uint64) {
	for i := range b.sent {
		b.sent[i].Requests = slices.DeleteFunc(b.sent[i].Requests, isRun(id))
	}
}
