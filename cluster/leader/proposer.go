package leader

import (
	"time"

	"quorill/cluster/watch"
	"quorill/fsm"
)

const founderPollInterval = 5 * time.Millisecond

// A proposer turns the contents of the queue into log entries, and gives them to Raft.
type proposer struct {
	scope   *scope
	queue   *proposalQueue
	stamper *stamper
	pauses  *PauseDetector
}

// commitFirstEntry returns once the leadership's first entry, and so all that earlier leaders
// committed, has been applied. That entry releases every waiter, since its node may have gone.
func (p *proposer) commitFirstEntry() error {
	p.awaitFounders()
	entry := p.stamper.stamp(fsm.Entry{ReleaseAll: true})
	return p.scope.raft.Apply(entry.Encode(), 0).Error()
}

// awaitFounders gives the members of a new cluster a moment to say which behaviour version
// they support, so that the cluster does not start at the oldest.
func (p *proposer) awaitFounders() {
	for p.stamper.wouldFoundAtOlderBehaviour() && time.Since(p.scope.began) < probeTimeout {
		if !watch.Pause(p.scope.ctx, founderPollInterval) {
			return
		}
	}
}

// run proposes entries until the leadership ends. An entry that fails ends it.
func (p *proposer) run() {
	for {
		entry, requests, ok := p.queue.next(p.scope.ctx)
		if !ok {
			return
		}
		// A pause of the process is an outage too, and is marked as a new leader marks one.
		entry.ReleaseAll = p.pauses.takePause()
		began := time.Now()
		future := p.scope.raft.Apply(p.stamper.stamp(entry).Encode(), 0)
		p.scope.running.Go(func() {
			if err := future.Error(); err != nil {
				p.scope.end(err)
			}
			p.queue.finishEntry(requests, time.Since(began))
		})
	}
}
