package stream

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// An IdleIndex orders a group's pending entries by idle time, idlest first. Only a group that has a
// policy, or is read with CLAIM, pays for one. It is built in steps, in ID order. Under a policy the
// nacked entries are left to its Retries.
type IdleIndex struct {
	// ids maps each entry's idleKey to its ID.
	ids paged.Map
	// upTo is the highest ID that has been indexed: zero for no index, and MaxID once it is complete.
	upTo paged.ID
}

// idleKey puts nacked entries first, and the others in the order of their delivery.
func idleKey(d Delivery) paged.ID {
	if d.Nacked() {
		return paged.ID{Minor: d.Position()}
	}
	return paged.ID{Major: uint64(max(0, d.TimeMillis)) + 1, Minor: d.serial % (1 << (64 - consumerBits))}
}

// Complete reports whether every pending entry is indexed.
func (x *IdleIndex) Complete() bool { return x.upTo == paged.MaxID() }

// FirstMillis returns when the idlest entry was delivered, rounded up. It reads no page.
func (x *IdleIndex) FirstMillis() (millis int64, found bool) {
	return int64(x.ids.Lowest().Major), x.ids.Len() > 0
}

// First returns the ID of the idlest entry, which must exist.
func (x *IdleIndex) First() paged.ID {
	id, _ := x.ids.Get(x.ids.Lowest())
	return paged.FixedID(id)
}

// Reset empties the index of a group in s, so that Group.ExtendIndex starts again. The caller empties
// the policy's Retries too.
func (x *IdleIndex) Reset(s *Stream) {
	x.ids.Reset(s.DeletePrefix)
	x.upTo = paged.ID{}
}

// index adds d to the idle index or to the policy's retries. It returns the delivery to store, which
// differs if another entry had its key.
func (g *Group) index(d Delivery) Delivery {
	if g.Policy != nil && d.Nacked() {
		return g.Policy.Enqueue(d)
	}
	for g.Idle.ids.Has(idleKey(d)) {
		d = g.Renumbered(d)
	}
	g.Idle.ids.PutID(idleKey(d), d.ID)
	return d
}

// unindex undoes index. It allows for an entry that was never indexed.
func (g *Group) unindex(d Delivery) {
	if g.Policy != nil && d.Nacked() {
		g.Policy.Dequeue(d)
		return
	}
	if id, found := g.Idle.ids.Get(idleKey(d)); found && paged.FixedID(id) == d.ID {
		g.Idle.ids.Remove(idleKey(d))
	}
}

// ExtendIndex indexes more of the pending entries, as far as room goes.
func (g *Group) ExtendIndex(room int64) (work int64) {
	for d := range g.Deliveries(paged.After(g.Idle.upTo), nil) {
		if work >= room {
			return work
		}
		work++
		g.Idle.upTo = d.ID
		g.put(d)
	}
	g.Idle.upTo = paged.MaxID()
	return work
}

// findClaimable returns up to count pending entries that are live and idle enough, idlest first, and
// when it is next worth asking. It moves aside those that can never be claimed.
func findClaimable(g *Group, minIdleMillis, count int64) (idle []Delivery, dueMillis int64) {
	c := g.Stream.Call
	indexWork := g.ExtendIndex(command.WorkBudget - c.Work)
	c.Work += indexWork
	dueMillis = c.NowMillis()
	if g.Idle.Complete() {
		dueMillis = Never
	}
	for key, id := range g.Idle.ids.Ascending(paged.All()) {
		d, _ := g.Delivery(paged.FixedID(id))
		if !d.idleFor(minIdleMillis, c.NowMillis()) {
			return idle, min(dueMillis, d.TimeMillis+min(minIdleMillis, Never-d.TimeMillis))
		}
		_, live := g.Entry(d.ID)
		switch {
		case live && !g.rules().Exhausted(d.Count):
			idle = append(idle, d)
		case g.Policy != nil:
			g.GiveBack(d)
			c.Work++
		default:
			// As in Redis, a deleted entry stays pending, but it can never be claimed.
			g.Idle.ids.Remove(key)
			c.Work++
		}
		if int64(len(idle)) == count || c.Work >= command.WorkBudget {
			return idle, c.NowMillis()
		}
	}
	return idle, dueMillis
}

// signalClaimers wakes the reads that are blocked with CLAIM, after a command that may have made an
// entry idle. A group with no index has no such reads.
func signalClaimers(g *Group) {
	if !g.Idle.upTo.IsZero() {
		g.Stream.Call.Signal(g.Stream.Name)
	}
}
