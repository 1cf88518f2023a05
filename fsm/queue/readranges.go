package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// An entry below a group's cursor has not always been read, because the cursor may have jumped over
// it. Retention must not remove such an entry, so it has to know what was really read. Each group
// knows the range that it has read since its cursor last jumped. At the next jump, or when the group
// is destroyed, that range goes into the readRanges of the stream's policy.

const (
	// staleRangesPerChange is how many ranges of removed entries each change to readRanges deletes.
	staleRangesPerChange = 16
	// maxRangesFollowed bounds the search for the first unread entry.
	maxRangesFollowed = 16
	// maxHeldPassed bounds the work of markReadAround.
	maxHeldPassed = 1024
)

// tracksReading is false in log entries of release 0.1.0, which takes all below a cursor as read.
func tracksReading(s *stream.Stream) bool {
	return s.Call == nil || s.Call.Behaviour >= command.SafeDelivery
}

// markFinishedAsRead is for a pending entry that a group is done with. The cursor may never have
// passed it by reading, if it was made pending by FORCE or by an import.
func markFinishedAsRead(g *stream.Group, id paged.ID) {
	s := g.Stream
	if !tracksReading(s) || g.ReadRange().Contains(id) {
		return
	}
	if stored, found := storedRangeFrom(s, id); found && stored.Contains(id) {
		return
	}
	ids := paged.Only(id)
	if next, found := s.Entries.Oldest(paged.After(id)); found {
		ids.Last = next.ID.Previous() // so that the ranges of neighbouring entries join
	}
	markRead(s, ids)
}

// storedRangeFrom returns the first stored range that ends at or above id.
func storedRangeFrom(s *stream.Stream, id paged.ID) (ids paged.Span, found bool) {
	p := policyOf(s)
	if p == nil {
		return ids, false
	}
	last, first, found := p.readRanges.Ceil(id)
	if found {
		ids = paged.Span{First: paged.FixedID(first), Last: last}
	}
	return ids, found
}

// markRead stores a range, merged with those that it touches, and saves the stream.
func markRead(s *stream.Stream, ids paged.Span) {
	ids = s.Entries.Clamp(ids)
	if s.Entries.Count(ids) == 0 {
		return
	}
	ranges := &ensurePolicy(s).readRanges
	for range staleRangesPerChange {
		if ranges.Len() == 0 || !ranges.Lowest().Less(s.Entries.First()) {
			break
		}
		ranges.Remove(ranges.Lowest())
	}
	for {
		old, found := storedRangeFrom(s, ids.First.Previous())
		if !found || ids.Last.Less(old.First.Previous()) {
			break
		}
		ranges.Remove(old.Last)
		ids = paged.Span{First: paged.Lower(ids.First, old.First), Last: paged.Higher(ids.Last, old.Last)}
		s.Call.Work++
	}
	ranges.PutID(ids.Last, ids.First)
	s.Save()
}

// markReadAround is markRead for a range in which some entries were only held back. If those are very many,
// the rest of the range counts as unread, which errs on the side of keeping entries.
func markReadAround(s *stream.Stream, ids paged.Span, held *paged.Map) {
	rest := ids
	passed := 0
	for id := range held.Ascending(ids) {
		markRead(s, paged.Span{First: rest.First, Last: id.Previous()})
		passed++
		if passed == maxHeldPassed || id == ids.Last {
			return
		}
		rest.First = id.Next()
	}
	markRead(s, rest)
}

// nextReadSpan returns the next IDs, from id on, whose entries some group has read. A stream that has
// no group has none, whatever groups it once had.
func nextReadSpan(s *stream.Stream, groups stream.GroupSet, id paged.ID) (next paged.Span, found bool) {
	if !tracksReading(s) {
		return paged.From(id), true
	}
	if len(groups) == 0 {
		return next, false
	}
	// The range that starts first wins, and among those the longest.
	consider := func(ids paged.Span) {
		ids.First = paged.Higher(ids.First, id)
		if ids.Empty() {
			return
		}
		if !found || ids.First.Less(next.First) || ids.First == next.First && next.Last.Less(ids.Last) {
			next = ids
			found = true
		}
	}
	if stored, isStored := storedRangeFrom(s, id); isStored {
		consider(stored)
	}
	for _, g := range groups {
		consider(g.ReadRange())
	}
	return next, found
}

// unreadFrom returns an ID below which every live entry has been read by some group.
func unreadFrom(s *stream.Stream, groups stream.GroupSet) paged.ID {
	if !tracksReading(s) {
		return paged.MaxID()
	}
	from := s.Entries.First()
	for range maxRangesFollowed {
		read, found := nextReadSpan(s, groups, from)
		if !found || read.First != from {
			break
		}
		next, found := s.Entries.Oldest(paged.After(read.Last))
		if !found {
			return paged.After(s.Entries.Last()).First
		}
		from = next.ID
	}
	return from
}
