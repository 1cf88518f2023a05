package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// This file says what retention's limits cost a stream: what they refuse, and what they discard.

// Past these, countNeeded takes an entry to be needed, so that it stays cheap.
const (
	maxCountedGroups  = 256
	maxCountedEntries = 1024
)

// countNeeded returns how many of the n oldest entries some group needs, or nobody has read.
func (r *retention) countNeeded(n int64) int64 {
	s := r.stream
	if n == 0 || r.areKnownFree(n) {
		return 0
	}
	if s.GroupCount == 0 || s.GroupCount > maxCountedGroups {
		return n
	}
	groups := loadGroups(s)
	oldestNeeded, _ := slowestGroup(groups)
	r.freeBelow = paged.Lower(oldestNeeded, unreadFrom(s, groups))
	doubtful := max(0, n-s.Entries.Rank(r.freeBelow))
	needed := doubtful
	toCheck := min(doubtful, maxCountedEntries)
	for e := range s.Entries.Ascending(paged.From(r.freeBelow)) {
		if toCheck == 0 {
			break
		}
		toCheck--
		if !groups.Need(e.ID) && wasRead(s, groups, e.ID) {
			needed--
		}
	}
	return needed
}

func wasRead(s *stream.Stream, groups stream.GroupSet, id paged.ID) bool {
	read, found := nextReadSpan(s, groups, id)
	return found && read.Contains(id)
}

func averageEntryBytes(s *stream.Stream) int64 {
	return s.Entries.Size().Bytes / max(1, s.Entries.Len())
}

// undeliveredSize returns the size of a group's lag. The bytes of a backlog are estimated.
func undeliveredSize(g *stream.Group) paged.Size {
	s := g.Stream
	unread := s.Entries.SizeFrom(paged.After(g.LastDelivered).First)
	if p := groupPolicyOf(g); p != nil {
		held := min(p.HeldCount(), s.Entries.Len()-unread.Entries)
		unread = unread.Plus(paged.Size{Entries: held, Bytes: held * averageEntryBytes(s)})
	}
	return unread
}

// isFull reports whether the stream would refuse an entry of its usual size. It changes nothing.
func isFull(s *stream.Stream) bool {
	p := policyOf(s)
	if p == nil {
		return false
	}
	if p.delays.problem != "" {
		return true
	}
	usual := paged.Size{Entries: 1, Bytes: averageEntryBytes(s)}
	if p.retention.drop || !p.retention.excess(usual).Positive() {
		return false
	}
	groups := s.GroupSet()
	checked := 0
	for e := range s.Entries.Ascending(paged.Span{Last: deliveredToAll(groups)}) {
		if checked == maxCountedEntries {
			return !isAnyFinished(s, groups)
		}
		checked++
		if !groups.Need(e.ID) && wasRead(s, groups, e.ID) {
			return false
		}
	}
	return true
}

// isAnyFinished reports whether each group is done with some entry. It goes by counts alone.
func isAnyFinished(s *stream.Stream, groups stream.GroupSet) bool {
	for _, g := range groups {
		if g.Lag()+g.Pending.Len() >= s.Entries.Len() {
			return false
		}
	}
	return len(groups) > 0 && wasRead(s, groups, s.Entries.First())
}
