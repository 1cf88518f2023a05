package forward

import (
	"context"
	"runtime"
	"sync"
	"time"

	"quorill/fsm"
)

// maxGatherTime is how long after an unanswered question the next is held back, so that more reads
// share it. It is short, so that distant nodes have many questions in flight.
const maxGatherTime = time.Millisecond

// A readBatch is the reads that arrived together, and so share one question to the leader.
type readBatch struct {
	askedAt time.Time
	// answered is closed once the fields below are set.
	answered chan struct{}

	// isCurrent is set if the local state holds every write that was acknowledged before the reads
	// began. They may then run on it, at nowMicros.
	isCurrent bool
	nowMicros int64
	err       error
}

// awaitBriefly waits for the batch's answer, but only until maxGatherTime after its question.
func (b *readBatch) awaitBriefly() {
	select {
	case <-b.answered:
		return
	default:
	}
	select {
	case <-b.answered:
	case <-time.After(maxGatherTime - time.Since(b.askedAt)):
	}
}

// A readBatcher gathers reads into batches. The zero value is ready for use.
type readBatcher struct {
	mu sync.Mutex
	// open is the batch whose question has not been asked yet, or nil.
	open *readBatch
	// last is the batch before it, or nil.
	last *readBatch
}

// join adds a read to the open batch, and returns that once it has its answer. The first read of
// a batch calls ask for all of them, after the last has joined.
func (b *readBatcher) join(ask func(*readBatch)) *readBatch {
	b.mu.Lock()
	if batch := b.open; batch != nil {
		b.mu.Unlock()
		<-batch.answered
		return batch
	}
	batch := &readBatch{answered: make(chan struct{})}
	b.open = batch
	previous := b.last
	b.mu.Unlock()

	if previous != nil {
		previous.awaitBriefly()
	}
	// Yielding lets other connections that are ready join the batch.
	runtime.Gosched()

	batch.askedAt = time.Now()
	b.mu.Lock()
	b.open = nil
	b.last = batch
	b.mu.Unlock()
	ask(batch)
	close(batch.answered)
	return batch
}

// catchUpBatch brings the local state up to the leader's for a batch of reads, if that is quick.
func (o *Origin) catchUpBatch(batch *readBatch) {
	if o.lag.isLagging(o.state.applied.Get(), o.config.Healthy) {
		return
	}
	ctx, cancel := o.WithCommandTimeout(o.ctx)
	defer cancel()
	answer, err := o.askLeader(ctx, fsm.Commands{})
	if err != nil {
		batch.err = err
		return
	}
	if o.state.applied.Get() < answer.index {
		soon, stop := context.WithTimeout(ctx, maxLag)
		defer stop()
		if !o.state.awaitApplied(soon, answer.index) {
			o.lag.noteMiss(answer.index)
			return
		}
	}
	batch.isCurrent = true
	batch.nowMicros = answer.nowMicros
}
