package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// GiveBackWork is the work of taking one entry from its consumer.
const GiveBackWork = 4

// Delivery returns the state of a pending entry.
func (g *Group) Delivery(id paged.ID) (d Delivery, pending bool) {
	if value, found := g.Pending.Get(id); found {
		return decodeDelivery(id, value), true
	}
	return Delivery{}, false
}

// Deliveries yields the pending entries in ids, of one consumer unless c is nil.
func (g *Group) Deliveries(ids paged.Span, c *Consumer) iter.Seq[Delivery] {
	return func(yield func(Delivery) bool) {
		set := &g.Pending
		if c != nil {
			set = &c.pending
		}
		for id, value := range set.Ascending(ids) {
			if c != nil {
				value, _ = g.Pending.Get(id)
			}
			if !yield(decodeDelivery(id, value)) {
				return
			}
		}
	}
}

// Renumbered returns d with the next serial number, and so behind all others of its time. If it is
// nacked, it is ready at once.
func (g *Group) Renumbered(d Delivery) Delivery {
	if !beforeFirstRelease(g.Stream.Call) {
		g.lastSerial++
	}
	return Delivery{ID: d.ID, Consumer: d.Consumer, TimeMillis: d.TimeMillis, Count: d.Count, serial: g.lastSerial}
}

// Deliver makes an entry pending for c, whoever had it before.
func (g *Group) Deliver(id paged.ID, c *Consumer, timeMillis, count int64) {
	old, wasPending := g.Delivery(id)
	if wasPending {
		g.unindex(old)
	}
	if g.Policy != nil {
		if !wasPending {
			g.Policy.Taken(id)
		}
		if count > old.Count {
			g.Policy.Delivered(wasPending)
		}
	}
	if !wasPending || old.Consumer != c.Number {
		if wasPending {
			g.disown(old)
		}
		c.pending.Put(id, nil)
	}
	g.put(g.Renumbered(Delivery{ID: id, Consumer: c.Number, TimeMillis: timeMillis, Count: count}))
}

// Nack makes an entry pending for no consumer, whoever had it before.
func (g *Group) Nack(id paged.ID, count int64) {
	old := g.release(id)
	d := g.Renumbered(Delivery{ID: id, Count: count})
	switch {
	case g.Policy == nil:
	case count == FatalCount:
		d.knowsCountBeforeFatal = true
		d.countBeforeFatal = old.TrueCount()
	default:
		d.ReadyMillis = g.Policy.ReadyMillis(count)
	}
	g.put(d)
}

// NackUntil is Nack for a group with a policy, with a time for the retry in place of the backoff.
func (g *Group) NackUntil(id paged.ID, count, readyMillis int64) {
	g.release(id)
	d := g.Renumbered(Delivery{ID: id, Count: count})
	d.ReadyMillis = readyMillis
	d.HasOwnDelay = true
	g.put(d)
}

// release prepares for an entry to be stored as nacked, and returns its state so far.
func (g *Group) release(id paged.ID) Delivery {
	old, wasPending := g.Delivery(id)
	switch {
	case g.Policy == nil:
	case !wasPending:
		g.Policy.Taken(id)
	case !old.Nacked():
		g.Policy.Failed(old)
	}
	if wasPending {
		g.unindex(old)
		g.disown(old)
	}
	g.nacked++
	return old
}

// OwnedCount returns the number of entries that consumers hold.
func (g *Group) OwnedCount() int64 { return g.Pending.Len() - g.nacked }

// Finish takes an entry off the pending list.
func (g *Group) Finish(d Delivery) {
	g.Pending.Remove(d.ID)
	g.unindex(d)
	g.disown(d)
	g.noteFinished(d.ID)
}

func (g *Group) noteFinished(id paged.ID) {
	g.progressed = true
	g.copies.drop(g, id)
	if g.Policy != nil {
		g.Policy.Finished(id)
	}
	g.Stream.layer.DeliveryFinished(g, id)
}

// ack finishes an entry on its consumer's word, and reports whether it was pending.
func (g *Group) ack(id paged.ID) bool {
	d, pending := g.Delivery(id)
	if pending {
		g.markOwnerSeen(d)
		g.Finish(d)
		g.countAck()
	}
	return pending
}

func (g *Group) countAck() {
	if g.Stream.Call.Behaviour >= command.SafeDelivery {
		g.Acked++
	}
}

// disown takes an entry out of its consumer's list, or out of the count of nacked ones.
func (g *Group) disown(d Delivery) {
	if d.Nacked() {
		g.nacked--
	} else {
		g.Consumers.Change(d.Consumer).pending.Remove(d.ID)
	}
}

// put stores a delivery that is in no index, and indexes it if the index has come that far.
func (g *Group) put(d Delivery) {
	if !g.Idle.upTo.Less(d.ID) {
		d = g.index(d)
	}
	value := d.encode()
	g.Pending.Put(d.ID, value[:])
}

// GiveBack takes an entry from its consumer, as XNACK FAIL would.
func (g *Group) GiveBack(d Delivery) {
	if _, live := g.Entry(d.ID); live {
		g.Nack(d.ID, d.Count)
	} else {
		g.dropDeleted(d)
	}
}

// GiveBackAll is GiveBack for the entries of a consumer from Consumers.Change, as far as room goes.
func (g *Group) GiveBackAll(c *Consumer, room int64) (work int64) {
	for c.pending.Len() > 0 && work < room {
		d, _ := g.Delivery(c.pending.Lowest())
		g.GiveBack(d)
		work += GiveBackWork
	}
	return work
}

// dropDeleted deals with a pending entry that is no longer in the stream.
func (g *Group) dropDeleted(d Delivery) {
	if g.rules().KeepsDeleted() {
		g.Nack(d.ID, d.Count)
	} else {
		g.Finish(d)
	}
}

// withholds reports whether a claim or a history read must leave an entry out.
func (g *Group) withholds(d Delivery) bool {
	rules := g.rules()
	return rules.Withholds(d.Count) || !rules.Allowance().permits(d)
}

// withhold deals with an entry that was asked for, but may not be delivered. A worker may
// still be busy with it, so it is taken back now only if no timeout will do that.
func (g *Group) withhold(d Delivery) {
	if !d.Nacked() && !g.rules().TimesOut() {
		g.GiveBack(d)
	}
}

// SaveAfterFailures is Save for a command that may have nacked entries.
func (g *Group) SaveAfterFailures() {
	if g.Policy != nil {
		g.Policy.DeliveriesFailed()
	}
	g.Save()
}
