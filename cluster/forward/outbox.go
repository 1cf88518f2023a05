package forward

import (
	"slices"
	"time"

	"quorill/fsm"
)

const (
	// maxBatchBytes stops the filling of a batch. A single request may be larger.
	maxBatchBytes = 256 << 10
	// With windowBytes sent and not yet applied, further requests wait in the outbox. That is enough
	// to fill the log entries in flight, and even a slow cluster applies it well within CommandTimeout.
	windowBytes = 1536 << 10
	// Requests of largeRequestBytes or more have a lane of their own, so that they hold up no small one.
	largeRequestBytes = 16 << 10
	// requestOverheadBytes makes empty requests count too.
	requestOverheadBytes = 32
)

// A lane is one of the outbox's queues.
type lane int

const (
	smallLane lane = iota
	largeLane
	priorityRetryLane
	laneCount
)

// An outbox packs requests into numbered batches, and keeps those until they are applied, so
// that they can be sent again.
type outbox struct {
	// queues holds the requests that are in no batch yet. The lanes are served round robin. They
	// need no order between them, because a connection has only one request in flight.
	queues      [laneCount][]fsm.Request
	currentLane lane

	// sent holds the batches that are not known to be applied, oldest first.
	sent         []sentBatch
	sentBytes    int
	lastSequence uint64
	// lastAppliedAt is when a batch was last found to be applied.
	lastAppliedAt time.Time
}

type sentBatch struct {
	fsm.Batch
	lane      lane
	sizeBytes int
}

func (b *outbox) add(r fsm.Request) {
	to := smallLane
	if r.Kind == fsm.PriorityRetry {
		to = priorityRetryLane
	} else if len(r.Encoded) >= largeRequestBytes {
		to = largeLane
	}
	b.queues[to] = append(b.queues[to], r)
}

func (b *outbox) hasUnsent() bool {
	return slices.ContainsFunc(b.queues[:], func(queue []fsm.Request) bool { return len(queue) > 0 })
}

// maySend reports whether a lane has something to send. Only one priority retry may be in flight.
func (b *outbox) maySend(l lane) bool {
	if len(b.queues[l]) == 0 {
		return false
	}
	return l != priorityRetryLane || !slices.ContainsFunc(b.sent, func(s sentBatch) bool { return s.lane == l })
}

// advanceLane moves on to the next lane that may send, and reports whether there is one.
func (b *outbox) advanceLane() bool {
	for range laneCount {
		b.currentLane = (b.currentLane + 1) % laneCount
		if b.maySend(b.currentLane) {
			return true
		}
	}
	return false
}

// batchAfter returns the next batch for a link that has carried those up to sequence. That is an
// earlier batch which is still not applied, if there is one, and otherwise a new one.
func (b *outbox) batchAfter(sequence uint64, origin fsm.Origin) (batch fsm.Batch, found bool) {
	if toResend := min(b.lastSequence-sequence, uint64(len(b.sent))); toResend > 0 {
		return b.sent[len(b.sent)-int(toResend)].Batch, true
	}
	if b.sentBytes >= windowBytes || !b.advanceLane() {
		return fsm.Batch{}, false
	}
	queue := b.queues[b.currentLane]
	maxCount := len(queue)
	if b.currentLane == priorityRetryLane {
		maxCount = 1
	}
	count, sizeBytes := 0, 0
	for count < maxCount && sizeBytes < maxBatchBytes {
		sizeBytes += requestOverheadBytes + len(queue[count].Encoded)
		count++
	}
	b.lastSequence++
	batch = fsm.Batch{Origin: origin, Sequence: b.lastSequence, Requests: slices.Clone(queue[:count])}
	b.queues[b.currentLane] = slices.Delete(queue, 0, count)
	b.sent = append(b.sent, sentBatch{batch, b.currentLane, sizeBytes})
	b.sentBytes += sizeBytes
	return batch, true
}

// forgetApplied drops the batches up to sequence, which have been applied.
func (b *outbox) forgetApplied(sequence uint64) {
	count := 0
	for count < len(b.sent) && b.sent[count].Sequence <= sequence {
		b.sentBytes -= b.sent[count].sizeBytes
		count++
	}
	if count > 0 {
		b.lastAppliedAt = time.Now()
	}
	b.sent = slices.Delete(b.sent, 0, count)
}

// carriesCommands reports whether r holds the commands of the call with this ID. Other requests
// with that ID, such as a Release, only refer to the call.
func carriesCommands(r fsm.Request, id uint64) bool {
	return (r.Kind == fsm.Run || r.Kind == fsm.PriorityRetry) && r.ID == id
}

// withdraw takes back a call's commands if they were never sent, and reports whether it did.
func (b *outbox) withdraw(id uint64) bool {
	for i, queue := range b.queues {
		b.queues[i] = slices.DeleteFunc(queue, func(r fsm.Request) bool { return carriesCommands(r, id) })
		if len(b.queues[i]) < len(queue) {
			return true
		}
	}
	return false
}

// stopResending keeps a call's commands from being sent again, so that they are not applied long
// after their client gave up. It also drops the call's acceptance of an offer. The batch keeps its
// number, so whichever version of it reaches the log first is the one that is applied.
func (b *outbox) stopResending(id uint64) {
	isCommandsOrAccept := func(r fsm.Request) bool {
		return carriesCommands(r, id) || r.Kind == fsm.Accept && r.ID == id
	}
	for i := range b.sent {
		b.sent[i].Requests = slices.DeleteFunc(b.sent[i].Requests, isCommandsOrAccept)
	}
	b.queues[smallLane] = slices.DeleteFunc(b.queues[smallLane], isCommandsOrAccept)
}
