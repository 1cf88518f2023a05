package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"quorill/cluster/watch"
	"quorill/fsm"
)

// maxEntryBytes stops the packing of a log entry. A single batch may be larger.
const maxEntryBytes = 512 << 10

// A proposalQueue holds what waits for the next log entry. It needs no bound of its own, since
// each origin bounds what it has in flight.
type proposalQueue struct {
	// wake tells next to look again, and timer does so when an entry falls due.
	wake  watch.Signal
	timer *time.Timer
	// finishedEntries changes whenever an entry ceases to be in flight.
	finishedEntries watch.Value[uint64]

	mu      sync.Mutex
	batches []queuedBatch
	notices []originNotice
	// queued is the sum over batches. expected is what the leader's own origin has yet to make
	// into batches, which it does when collect is called.
	queued, expected backlog
	collect          func()
	pacer            entryPacer
	// timerAt is when the timer fires, or has last fired.
	timerAt     time.Time
	isSuspended bool
}

type queuedBatch struct {
	encoded  []byte
	requests int
	// priorityRetry is set if the batch holds a command that may take a whole budget of work.
	priorityRetry bool
}

// An originNotice tells the state machine of origins that have detached or ended. It must not
// overtake the batches queued before it: an origin's last batch may park a waiter that the notice
// is to release, and writes the record that the notice is to delete.
type originNotice struct {
	// gone and ended are for the fields of fsm.Entry with those names.
	gone, ended []fsm.Origin
	// batchesAhead counts the queued batches that come before it.
	batchesAhead int
}

func newProposalQueue() *proposalQueue {
	q := &proposalQueue{wake: watch.NewSignal(), collect: func() {}}
	q.timer = time.AfterFunc(0, q.wake.Notify)
	return q
}

// change makes a change under the lock, and sees that next wakes if that makes an entry due.
func (q *proposalQueue) change(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	if q.checkDue() {
		q.wake.Notify()
	}
}

// add queues an encoded fsm.Batch.
func (q *proposalQueue) add(batch []byte) {
	requests, priorityRetry := fsm.CountRequests(batch)
	q.change(func() {
		q.batches = append(q.batches, queuedBatch{batch, requests, priorityRetry})
		q.queued = q.queued.plus(backlog{requests, len(batch)})
	})
}

// expect counts requests that collect would add.
func (q *proposalQueue) expect(more backlog) {
	q.change(func() { q.expected = q.expected.plus(more) })
}

func (q *proposalQueue) setCollect(collect func()) { q.change(func() { q.collect = collect }) }

func (q *proposalQueue) setRoundTrip(d time.Duration) { q.change(func() { q.pacer.roundTrip = d }) }

func (q *proposalQueue) addNotice(notice originNotice) {
	q.change(func() {
		notice.batchesAhead = len(q.batches)
		q.notices = append(q.notices, notice)
	})
}

// checkDue reports whether an entry should be proposed now. If the passing of time alone will
// bring that about, it sets the timer. The caller holds q.mu.
func (q *proposalQueue) checkDue() bool {
	isEmpty := len(q.batches)+len(q.notices)+q.expected.requests == 0
	if isEmpty || q.isSuspended || !q.pacer.hasRoom() {
		return false
	}
	dueAt := q.pacer.dueAt(q.queued.plus(q.expected))
	wait := time.Until(dueAt)
	if wait > 0 && !dueAt.Equal(q.timerAt) {
		q.timerAt = dueAt
		q.timer.Reset(wait)
	}
	return wait <= 0
}

// next waits until an entry is due, and returns it. The entry then counts as in flight, until
// finishEntry is called. ok is false if ctx has ended first.
func (q *proposalQueue) next(ctx context.Context) (entry fsm.Entry, requests int, ok bool) {
	for ctx.Err() == nil {
		if collect := q.takeExpected(); collect != nil {
			collect()
			if entry, requests, ok = q.pack(); ok {
				return entry, requests, true
			}
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	return entry, 0, false
}

// takeExpected returns nil unless an entry is due. Otherwise it returns the function that adds the
// expected requests.
func (q *proposalQueue) takeExpected() (collect func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.checkDue() {
		return nil
	}
	q.expected = backlog{}
	return q.collect
}

// pack takes from the queue what goes into the next entry, if anything. A priority retry ends the
// entry, so that no entry holds two long commands.
func (q *proposalQueue) pack() (entry fsm.Entry, requests int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.isSuspended || len(q.batches)+len(q.notices) == 0 {
		return entry, 0, false
	}
	for len(q.notices) > 0 && q.notices[0].batchesAhead == 0 {
		entry.Gone = append(entry.Gone, q.notices[0].gone...)
		entry.Ended = append(entry.Ended, q.notices[0].ended...)
		q.notices = q.notices[1:]
	}

	eligible := q.batches
	if len(q.notices) > 0 {
		eligible = eligible[:q.notices[0].batchesAhead]
	}
	sizeBytes := 0
	for i, batch := range eligible {
		if i > 0 && (sizeBytes+len(batch.encoded) > maxEntryBytes || eligible[i-1].priorityRetry) {
			break
		}
		entry.Batches = append(entry.Batches, batch.encoded)
		requests += batch.requests
		sizeBytes += len(batch.encoded)
	}

	taken := len(entry.Batches)
	q.batches = slices.Delete(q.batches, 0, taken)
	q.queued = q.queued.plus(backlog{-requests, -sizeBytes})
	for i := range q.notices {
		q.notices[i].batchesAhead -= taken
	}
	q.pacer.noteProposed(time.Now(), requests)
	q.timer.Stop()
	q.timerAt = time.Time{}
	select {
	case <-q.wake: // next looks at the queue anyway before it waits
	default:
	}
	return entry, requests, true
}

// finishEntry is called when an entry has been applied or has failed.
func (q *proposalQueue) finishEntry(requests int, took time.Duration) {
	q.change(func() { q.pacer.noteFinished(time.Now(), took, requests, q.queued.plus(q.expected)) })
	q.finishedEntries.Update(func(count uint64) uint64 { return count + 1 })
}

// suspend stops proposals until resume is called. It returns once no entry is in flight, or ctx has ended.
func (q *proposalQueue) suspend(ctx context.Context) (resume func()) {
	q.change(func() { q.isSuspended = true })
	_, _ = q.finishedEntries.Await(ctx, func(uint64) bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.pacer.inFlight == 0
	})
	return func() { q.change(func() { q.isSuspended = false }) }
}
