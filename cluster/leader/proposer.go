package leader

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/watch"
	"quorill/fsm"
)

const (
	// maxEntryBytes stops the packing. A single batch may be larger.
	maxEntryBytes = 512 << 10
	// Every log entry costs each node two fsyncs, so the next waits for the last unless
	// it has wellFilledBytes, or the last is slow. Then it is written while that is applied.
	slowEntry          = 25 * time.Millisecond
	maxEntriesInFlight = 2
	wellFilledBytes    = 256 << 10

	// Once an entry has answered a crowd, most will soon send again. The next waits for
	// them, or they would split into groups that each pay for an entry. It waits no longer
	// than the last took, or than maxGathering.
	crowdRequests = 8
	maxGathering  = 3 * time.Millisecond
)

// A proposer holds what waits for the next log entry. Origins bound what they
// have in flight, and so bound this.
type proposer struct {
	wake     watch.Signal
	inFlight chan struct{}

	mu      sync.Mutex
	batches []waitingBatch
	notices []notice
	// These sum up batches.
	requests, sizeBytes int
	// The next entry waits for so many requests, until then.
	expected        int
	until, packedAt time.Time
}

type waitingBatch struct {
	encoded  []byte
	requests int
	// insists is set if it may take a whole budget of work.
	insists bool
}

// A notice is news of origins. It takes its turn among the batches: an origin's last batch
// may park a waiter, and writes its record.
type notice struct {
	// These are for the fields of an fsm.Entry.
	gone, ended  []fsm.Origin
	afterBatches int
}

func newProposer() proposer {
	return proposer{wake: watch.NewSignal(), inFlight: make(chan struct{}, maxEntriesInFlight)}
}

func (p *proposer) add(batch []byte) {
	requests, insists := fsm.CountRequests(batch)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batches = append(p.batches, waitingBatch{batch, requests, insists})
	p.requests, p.sizeBytes = p.requests+requests, p.sizeBytes+len(batch)
	if ready, _ := p.ready(); ready || len(p.batches) == 1 {
		p.wake.Notify()
	}
}

func (p *proposer) addNotice(n notice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n.afterBatches = len(p.batches)
	p.notices = append(p.notices, n)
	p.wake.Notify()
}

// ready reports whether an entry should go now and, if only time is lacking, how much.
// The caller holds p.mu.
func (p *proposer) ready() (ready bool, after time.Duration) {
	switch {
	case p.sizeBytes >= wellFilledBytes:
		return true, 0
	case len(p.batches)+len(p.notices) == 0:
		return false, 0
	case len(p.inFlight) > 0:
		after = time.Until(p.packedAt.Add(slowEntry))
	case p.requests < p.expected:
		after = time.Until(p.until)
	}
	return after <= 0, after
}

// pack takes the next entry's worth. A batch that insists ends the entry, so that none holds
// two long commands.
func (p *proposer) pack() (e fsm.Entry, requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.notices) > 0 && p.notices[0].afterBatches == 0 {
		e.Gone = append(e.Gone, p.notices[0].gone...)
		e.Ended = append(e.Ended, p.notices[0].ended...)
		p.notices = p.notices[1:]
	}
	n, size := 0, 0
	p.packedAt = time.Now()
	for ; n < len(p.batches) && (len(p.notices) == 0 || n < p.notices[0].afterBatches); n++ {
		b := p.batches[n]
		if n > 0 && (size+len(b.encoded) > maxEntryBytes || p.batches[n-1].insists) {
			break
		}
		e.Batches, requests, size = append(e.Batches, b.encoded), requests+b.requests, size+len(b.encoded)
	}
	p.batches, p.requests, p.sizeBytes = append([]waitingBatch(nil), p.batches[n:]...), p.requests-requests, p.sizeBytes-size
	for i := range p.notices {
		p.notices[i].afterBatches -= n
	}
	return e, requests
}

// landed notes that an entry with so many requests is no longer in flight.
func (p *proposer) landed(requests int, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expected = 0; requests >= crowdRequests {
		p.expected, p.until = p.requests+requests*7/8, time.Now().Add(min(took, maxGathering))
	}
	p.release()
}

// release gives up a place in flight.
func (p *proposer) release() {
	<-p.inFlight
	p.wake.Notify()
}

// hold takes every place in flight, or as many as come free before ctx ends. No entry
// is proposed in those places until resume is called.
func (p *proposer) hold(ctx context.Context) (resume func()) {
	held := 0
	for held < maxEntriesInFlight && ctx.Err() == nil {
		select {
		case p.inFlight <- struct{}{}:
			held++
		case <-ctx.Done():
		}
	}
	return func() {
		for range held {
			p.release()
		}
	}
}

// awaitEntry reports whether the reign goes on.
func (r *Reign) awaitEntry() bool {
	for p := &r.proposer; ; {
		p.mu.Lock()
		ready, after := p.ready()
		p.mu.Unlock()
		var place chan<- struct{}
		var enough <-chan time.Time
		if ready {
			place = p.inFlight
		} else if after > 0 {
			enough = time.After(after)
		}
		select {
		case place <- struct{}{}:
			return true
		case <-enough:
		case <-p.wake:
		case <-r.ctx.Done():
			return false
		}
	}
}

func (r *Reign) propose() {
	for r.awaitEntry() {
		entry, requests := r.proposer.pack()
		entry.ReleaseAll = r.vigil.thawed()
		began, future := time.Now(), r.Raft.Apply(r.stamp(entry).Encode(), 0)
		r.running.Go(func() {
			if err := future.Error(); err != nil {
				r.end(err)
			}
			r.proposer.landed(requests, time.Since(began))
		})
	}
}
