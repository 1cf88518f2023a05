package leader

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/watch"
	"quorill/fsm"
)

const (
	// maxEntryBytes stops the packing of a log entry. A single batch may be larger.
	maxEntryBytes = 512 << 10

	// Every log entry costs each node two fsyncs, so it pays to have few, full entries. The next
	// therefore waits for the one in flight, unless it already has wellFilledBytes or that one
	// has taken slowEntryTime. In those cases it is written while the other is applied.
	slowEntryTime      = 25 * time.Millisecond
	wellFilledBytes    = 256 << 10
	maxEntriesInFlight = 2

	// When an entry has answered at least lingerMinRequests, most of their clients will soon send
	// again. The next entry lingers for them; otherwise they would split into groups that each pay
	// for an entry. It lingers no longer than the last entry took, or than maxLinger.
	lingerMinRequests = 8
	maxLinger         = 3 * time.Millisecond
)

// A proposalQueue holds what waits for the next log entry, and decides when that entry is due.
// It needs no bound of its own, since each origin bounds what it has in flight.
type proposalQueue struct {
	// wake tells awaitSlot to look again.
	wake watch.Signal
	// slots is a semaphore, with one token for each log entry in flight.
	slots chan struct{}

	mu      sync.Mutex
	batches []queuedBatch
	notices []originNotice
	// requests and sizeBytes are the sums over batches.
	requests, sizeBytes int
	// The next entry lingers until it has lingerRequests, or until lingerUntil.
	lingerRequests int
	lingerUntil    time.Time
	// packedAt is when the last entry was packed.
	packedAt time.Time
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
	return &proposalQueue{wake: watch.NewSignal(), slots: make(chan struct{}, maxEntriesInFlight)}
}

// add queues an encoded fsm.Batch.
func (q *proposalQueue) add(batch []byte) {
	requests, priorityRetry := fsm.CountRequests(batch)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batches = append(q.batches, queuedBatch{batch, requests, priorityRetry})
	q.requests += requests
	q.sizeBytes += len(batch)
	// For the first batch awaitSlot must set a timer, even if no entry is due yet.
	if due, _ := q.due(); due || len(q.batches) == 1 {
		q.wake.Notify()
	}
}

func (q *proposalQueue) addNotice(notice originNotice) {
	q.mu.Lock()
	defer q.mu.Unlock()
	notice.batchesAhead = len(q.batches)
	q.notices = append(q.notices, notice)
	q.wake.Notify()
}

// due reports whether an entry should be proposed now. If not, and the passing of time alone
// will change that, it says after how long. The caller holds q.mu.
func (q *proposalQueue) due() (due bool, after time.Duration) {
	switch {
	case q.sizeBytes >= wellFilledBytes:
		return true, 0
	case len(q.batches)+len(q.notices) == 0:
		return false, 0
	case len(q.slots) > 0:
		after = time.Until(q.packedAt.Add(slowEntryTime))
	case q.requests < q.lingerRequests:
		after = time.Until(q.lingerUntil)
	}
	return after <= 0, after
}

// awaitSlot waits until an entry is due and may be put in flight, and takes a slot for it.
// It returns false if ctx ends first.
func (q *proposalQueue) awaitSlot(ctx context.Context) bool {
	for {
		q.mu.Lock()
		due, after := q.due()
		q.mu.Unlock()
		var slots chan<- struct{}
		var timer <-chan time.Time
		if due {
			slots = q.slots
		} else if after > 0 {
			timer = time.After(after)
		}
		select {
		case slots <- struct{}{}:
			return true
		case <-timer:
		case <-q.wake:
		case <-ctx.Done():
			return false
		}
	}
}

// pack takes from the queue what goes into the next entry. A priority retry ends the entry, so
// that no entry holds two long commands.
func (q *proposalQueue) pack() (entry fsm.Entry, requests int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.notices) > 0 && q.notices[0].batchesAhead == 0 {
		entry.Gone = append(entry.Gone, q.notices[0].gone...)
		entry.Ended = append(entry.Ended, q.notices[0].ended...)
		q.notices = q.notices[1:]
	}
	q.packedAt = time.Now()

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
	q.batches = append([]queuedBatch(nil), q.batches[taken:]...)
	q.requests -= requests
	q.sizeBytes -= sizeBytes
	for i := range q.notices {
		q.notices[i].batchesAhead -= taken
	}
	return entry, requests
}

// finishEntry frees the slot of an entry that has been applied or has failed, and decides
// whether the next is to linger.
func (q *proposalQueue) finishEntry(requests int, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lingerRequests = 0
	if requests >= lingerMinRequests {
		q.lingerRequests = q.requests + requests*7/8
		q.lingerUntil = time.Now().Add(min(took, maxLinger))
	}
	q.releaseSlot()
}

func (q *proposalQueue) releaseSlot() {
	<-q.slots
	q.wake.Notify()
}

// suspend stops proposals by taking every slot, or as many as come free before ctx ends.
// It keeps them until resume is called.
func (q *proposalQueue) suspend(ctx context.Context) (resume func()) {
	taken := 0
	for taken < maxEntriesInFlight && ctx.Err() == nil {
		select {
		case q.slots <- struct{}{}:
			taken++
		case <-ctx.Done():
		}
	}
	return func() {
		for range taken {
			q.releaseSlot()
		}
	}
}
