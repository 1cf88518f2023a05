package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// This file has a group's side of its policy's Backlog.

func (g *Group) heldCount() int64 {
	if g.Policy == nil {
		return 0
	}
	return g.Policy.HeldCount()
}

func (g *Group) arranges() bool { return g.Policy != nil && g.Policy.Arranges() }

// Needs reports whether the group has yet to deliver an entry, or to have it acknowledged.
func (g *Group) Needs(id paged.ID) bool {
	return g.Pending.Has(id) || g.LastDelivered.Less(id) || g.Policy != nil && g.Policy.Holds(id)
}

// UndeliveredFrom returns an ID below which no entry waits for its first delivery.
func (g *Group) UndeliveredFrom() paged.ID {
	from := paged.After(g.LastDelivered).First
	if g.Policy != nil {
		return paged.Lower(from, g.Policy.OldestHeld())
	}
	return from
}

// NeededFrom returns the lowest ID that the group may need.
func (g *Group) NeededFrom() paged.ID {
	if g.Pending.Len() > 0 {
		return paged.Lower(g.Pending.Lowest(), g.UndeliveredFrom())
	}
	return g.UndeliveredFrom()
}

// reportedCursor returns the cursor as clients see it. They may trim up to it, so it stays below the backlog.
func (g *Group) reportedCursor() paged.ID {
	if g.heldCount() == 0 {
		return g.LastDelivered
	}
	for e := range g.Stream.Entries.Descending(paged.Span{Last: g.UndeliveredFrom().Previous()}) {
		return e.ID
	}
	return paged.ID{}
}

// Pass moves the cursor to the entry after it, and reports whether that has yet to be delivered.
func (g *Group) Pass(id paged.ID) (isNew bool) {
	hasCopy := g.copies.pass(id)
	g.advance(id)
	return !hasCopy && !g.Pending.Has(id)
}

// FinishHeld ends an entry of the backlog that will never be pending.
func (g *Group) FinishHeld(id paged.ID) {
	g.Policy.Taken(id)
	g.noteFinished(id)
}

// CopyIDs yields the IDs of the entries of which the group has its own copy. See Requeue.
func (g *Group) CopyIDs() iter.Seq[paged.ID] {
	return func(yield func(paged.ID) bool) {
		for id := range g.copies.sizes.Ascending(paged.All()) {
			if g.copies.has(id) && !yield(id) {
				return
			}
		}
	}
}

// arrangeForRead brings the backlog up to date. A reader that has just arrived also helps with a long one.
func (g *Group) arrangeForRead(c *command.Call) {
	if g.Policy == nil {
		return
	}
	room := int64(0)
	if !c.Woken {
		room = min(c.WorkRoom, command.LogEntryWork) - c.Work
	}
	work := g.Policy.Arrange(room)
	c.Work += work
}

// deliverHeld delivers entries from the backlog, until the read has limit in all. It reports whether it
// stopped only because it had met so many deleted entries.
func (r *groupRead) deliverHeld(reader *Consumer, limit int64, noAck bool, b *batch) (wasCutShort bool) {
	g := r.group
	c := g.Stream.Call
	for droppedWork := 0; r.found.n < limit; {
		id, found := firstOf(g.Policy.Ready(r.newest))
		if !found {
			return false
		}
		e, live := g.Entry(id)
		if live {
			if !b.tryAdd(false) {
				return false
			}
			r.deliverFirst(e, reader, noAck)
			if noAck {
				g.FinishHeld(id)
			}
			continue
		}
		g.FinishHeld(id)
		c.Work += GiveBackWork
		droppedWork += GiveBackWork
		if droppedWork >= command.LogEntryWork {
			return true
		}
	}
	return false
}

func firstOf(ids iter.Seq[paged.ID]) (first paged.ID, found bool) {
	for id := range ids {
		return id, true
	}
	return first, false
}

// arrangedSupply describes the backlog to a gate. A new entry may go ahead of older ones there.
func (r *groupRead) arrangedSupply() command.Supply {
	g := r.group
	entries := &g.Stream.Entries
	// newestAt returns an ID above no entry that was added after so many. If there is no older entry, it is zero.
	newestAt := func(added int64) paged.ID {
		older := entries.Len() - (entries.Appended() - added)
		if older <= 0 {
			return paged.ID{}
		}
		return entries.AtRank(older - 1)
	}
	// countLeading counts the ready entries up to one ID, until it meets one above another.
	countLeading := func(upTo, stopAbove paged.ID, limit int64) (n int64) {
		for id := range g.Policy.Ready(upTo) {
			if n == limit || stopAbove.Less(id) {
				break
			}
			n++
		}
		return n
	}
	supply := supplyOf(g, unreadPool)
	supply.Items = g.Policy.ReadyCount()
	supply.Horizon = g.Stream.Horizon()
	supply.CountOlder = func(added, limit int64) int64 { return countLeading(paged.MaxID(), newestAt(added), limit) }
	supply.PassOver = func(added, limit int64) int64 {
		// In a capped stream the later entries can push out all others before each answer. The reader then takes those.
		if newest := newestAt(added); !newest.IsZero() {
			r.newest = newest
		}
		return countLeading(r.newest, r.newest, limit)
	}
	return supply
}
