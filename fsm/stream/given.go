package stream

import "quorill/fsm/command"

// An entry below a group's cursor has not always been read: the cursor may have been put
// there. So that retention can tell, a group remembers from where it has been reading. When
// its cursor is moved, or the group is destroyed, that range goes into the stream's own set.

const (
	// staleRangesPerStep is how many ranges of removed entries one change tidies away.
	staleRangesPerStep = 16
	// maxRangesFollowed bounds the search for the first unread entry.
	maxRangesFollowed = 16
)

func (s *stream) tracksReading() bool { return s.call.Behaviour >= command.SafeDelivery }

// readRange returns the IDs that the group has been given since its cursor was last put.
func (g *group) readRange() span {
	if !g.readFrom.less(g.lastDelivered) {
		return after(maxID())
	}
	return span{g.readFrom.next(), g.lastDelivered}
}

// jumpTo puts the cursor somewhere without delivering anything.
func (g *group) jumpTo(id entryID) {
	if g.stream.tracksReading() {
		g.stream.markGiven(g.readRange())
		g.readFrom = id
	}
	g.lastDelivered = id
}

// markHandled is for a pending entry that the group is done with. It may never have passed
// the cursor, if it was forced or imported.
func (g *group) markHandled(id entryID) {
	s := g.stream
	if !s.tracksReading() || g.readRange().contains(id) {
		return
	}
	if given, found := s.storedRangeFrom(id); found && given.contains(id) {
		return
	}
	ids := span{id, id}
	if next, found := firstOf(s.ascending(after(id))); found {
		ids.last = next.id.previous() // so that the ranges of neighbours join
	}
	s.markGiven(ids)
}

// storedRangeFrom returns the first range in the stream's set that ends at or above id.
func (s *stream) storedRangeFrom(id entryID) (ids span, found bool) {
	if s.service == nil {
		return ids, false
	}
	last, first, found := s.service.given.ceil(id)
	if found {
		ids = span{fixedID(first), last}
	}
	return ids, found
}

// markGiven adds a range to the stream's set, and saves the stream.
func (s *stream) markGiven(ids span) {
	ids = s.within(ids)
	if s.count(ids) == 0 {
		return
	}
	set := &s.serve().given
	for left := staleRangesPerStep; left > 0 && set.count > 0 && set.lowest.less(s.first); left-- {
		set.remove(set.lowest)
	}
	for {
		old, found := s.storedRangeFrom(ids.first.previous())
		if !found || ids.last.less(old.first.previous()) {
			break
		}
		set.remove(old.last)
		ids = span{lower(ids.first, old.first), higher(ids.last, old.last)}
		s.call.Work++
	}
	var first [idBytes]byte
	ids.first.putFixed(first[:])
	set.put(ids.last, first[:])
	s.save()
}

// givenFrom returns the next run of IDs, from id on, whose entries some group has been
// given. A stream that has no group has none, whatever groups it had.
func (s *stream) givenFrom(groups groupSet, id entryID) (run span, found bool) {
	if !s.tracksReading() {
		return span{id, maxID()}, true
	} else if len(groups) == 0 {
		return run, false
	}
	consider := func(ids span) {
		ids.first = higher(ids.first, id)
		if ids.empty() {
			return
		}
		if !found || ids.first.less(run.first) || ids.first == run.first && run.last.less(ids.last) {
			run, found = ids, true
		}
	}
	if stored, isStored := s.storedRangeFrom(id); isStored {
		consider(stored)
	}
	for _, g := range groups {
		consider(g.readRange())
	}
	return run, found
}

// unreadFrom returns an ID below which some group has been given every live entry.
func (s *stream) unreadFrom(groups groupSet) entryID {
	if !s.tracksReading() {
		return maxID()
	}
	from := s.first
	for range maxRangesFollowed {
		run, found := s.givenFrom(groups, from)
		if !found || run.first != from {
			break
		}
		next, found := firstOf(s.ascending(after(run.last)))
		if !found {
			return after(s.lastGenerated).first
		}
		from = next.id
	}
	return from
}
