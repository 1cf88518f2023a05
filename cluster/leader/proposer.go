package leader

import (
	"sync"

	"quorill/cluster/watch"
	"quorill/fsm"
)

const (
	// maxEntryBytes stops the packing. A single batch may be larger.
	maxEntryBytes = 512 << 10
	// One entry is written here while another is on its way to the followers.
	// More would split the same work over more fsyncs.
	maxEntriesInFlight = 2
)

// A proposer holds what waits for the next log entry. Origins bound what they
// have in flight, and so bound this.
type proposer struct {
	bell     watch.Bell
	inFlight chan struct{}

	mu      sync.Mutex
	batches [][]byte
	gone    []goneOrigin
}

// A goneOrigin is announced after its own last batch, which may park a waiter.
type goneOrigin struct {
	origin       fsm.Origin
	afterBatches int
}

func newProposer() proposer {
	return proposer{bell: watch.NewBell(), inFlight: make(chan struct{}, maxEntriesInFlight)}
}

func (p *proposer) add(batch []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batches = append(p.batches, batch)
	p.bell.Ring()
}

func (p *proposer) addGone(origin fsm.Origin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gone = append(p.gone, goneOrigin{origin, len(p.batches)})
	p.bell.Ring()
}

// pack takes the next entry's worth.
func (p *proposer) pack() (e fsm.Entry, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.gone) > 0 && p.gone[0].afterBatches == 0 {
		e.Gone, p.gone = append(e.Gone, p.gone[0].origin), p.gone[1:]
	}
	n := 0
	for size := 0; n < len(p.batches) && (len(p.gone) == 0 || n < p.gone[0].afterBatches); n++ {
		if size += len(p.batches[n]); n > 0 && size > maxEntryBytes {
			break
		}
	}
	e.Batches, p.batches = p.batches[:n], append([][]byte(nil), p.batches[n:]...)
	for i := range p.gone {
		p.gone[i].afterBatches -= n
	}
	if len(p.batches)+len(p.gone) > 0 {
		p.bell.Ring()
	}
	return e, len(e.Batches)+len(e.Gone) > 0
}

func (r *Reign) propose() {
	p := &r.proposer
	for {
		select {
		case <-p.bell:
		case <-r.ctx.Done():
			return
		}
		select {
		case p.inFlight <- struct{}{}:
		case <-r.ctx.Done():
			return
		}
		entry, ok := p.pack()
		if !ok {
			<-p.inFlight
			continue
		}
		future := r.Raft.Apply(r.stamp(entry).Encode(), 0)
		r.running.Go(func() {
			if err := future.Error(); err != nil {
				r.end(err)
			}
			<-p.inFlight
		})
	}
}
