package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// The methods in this file implement stream.Retries.

// retryKey orders retries by when they are ready, and then by when they were nacked.
func retryKey(d stream.Delivery) paged.ID { return paged.ID{Minor: d.Position()} }

func (p *groupPolicy) ReadyMillis(count int64) int64 {
	return readyAfter(p.call(), p.backoffMillis(count))
}

// readyAfter returns the stream.Delivery.ReadyMillis of an entry that is to wait so long.
func readyAfter(c *command.Call, waitMillis int64) int64 {
	if waitMillis == 0 {
		return 0
	}
	return max(0, c.NowMillis()) + waitMillis + 1 // rounded up, so that it is never early
}

func (p *groupPolicy) Enqueue(d stream.Delivery) stream.Delivery {
	if p.isDead(d) {
		p.dead.waiting.Put(d.ID, nil)
		return d
	}
	p.wakesReaders = true
	if !d.HasOwnDelay && d.ReadyMillis > p.call().NowMillis()+p.backoffMillis(d.Count)+1 {
		// The backoff has been shortened since the entry was nacked.
		d = p.group.Renumbered(d)
		d.ReadyMillis = p.ReadyMillis(d.Count)
	}
	for p.retries.Has(retryKey(d)) {
		d = d.AtPosition(d.Position() + 1)
	}
	p.retries.PutID(retryKey(d), d.ID)
	return d
}

// isDead reports whether a nacked entry is to be a dead letter, and not to be delivered again.
func (p *groupPolicy) isDead(d stream.Delivery) bool {
	if p.Exhausted(d.Count) {
		return true
	}
	if !p.KeepsDeleted() {
		return false
	}
	_, live := p.group.Entry(d.ID)
	return !live
}

func (p *groupPolicy) Dequeue(d stream.Delivery) {
	if p.dead.waiting.Has(d.ID) {
		p.dead.waiting.Remove(d.ID)
	}
	if id, found := p.retries.Get(retryKey(d)); found && paged.FixedID(id) == d.ID {
		p.retries.Remove(retryKey(d))
	}
}

func (p *groupPolicy) RetryCount() int64 { return p.retries.Len() }

func (p *groupPolicy) NextRetry() (d stream.Delivery, readyMillis int64) {
	if p.retries.Len() == 0 {
		return d, stream.Never
	}
	key := p.retries.Lowest()
	id, _ := p.retries.Get(key)
	d, _ = p.group.Delivery(paged.FixedID(id))
	return d, stream.ReadyMillisAt(key.Minor)
}

func (p *groupPolicy) CountReady(reserved, want int64) stream.ReadyRetries {
	ready := stream.ReadyRetries{NextMillis: stream.Never}
	for key, id := range p.retries.Ascending(paged.All()) {
		if readyMillis := stream.ReadyMillisAt(key.Minor); readyMillis > p.call().NowMillis() {
			ready.NextMillis = readyMillis
			break
		}
		if ready.Count >= reserved+want {
			break
		}
		if ready.Count == reserved {
			d, _ := p.group.Delivery(paged.FixedID(id))
			ready.Alone = p.RetriesAlone(d.Count)
			if ready.Alone {
				want = 1
			}
		}
		ready.Count++
	}
	return ready
}
