package stream

import "slices"

// trimOldest removes the n lowest entries, in time that does not grow with n.
func (s *stream) trimOldest(n int64) {
	switch {
	case n <= 0:
	case n >= s.live.entries:
		s.trimAll()
	default:
		s.trimBelow(s.nth(n))
	}
}

// trimBelow removes the entries below keep, which is live.
func (s *stream) trimBelow(keep entryID) {
	live, head := s.from(keep), s.pageHolding(keep)
	if s.first.less(head.entries[0].id) {
		s.tx.Clear(s.entries.key(s.first), s.entries.key(head.entries[0].id))
		s.holes.forgetBefore(head.number)
	}
	if s.hasLarge {
		s.tx.Clear(s.bodyKey(s.first), s.bodyKey(keep))
	}
	s.first, s.live = keep, live
}

func (s *stream) trimAll() {
	s.tx.Clear(s.entries.key(s.first), s.entries.key(s.entries.ceiling).With(0))
	s.tx.Delete(s.entries.open().key)
	if s.hasLarge {
		s.tx.Clear(s.bodyKey(s.first), s.bodyKey(s.lastGenerated).With(0))
	}
	s.holes.forgetBefore(s.nextPage)
	s.first, s.live, s.entries.ceiling, s.hasLarge, s.recent = entryID{}, tally{}, entryID{}, false, nil
}

// remove deletes one entry, and reports whether it was live.
func (s *stream) remove(id entryID) bool {
	e, found := s.entry(id)
	if !found {
		return false
	}
	if s.maxDeleted.less(id) {
		s.maxDeleted = id
	}
	if id == s.first {
		s.trimOldest(1)
		return true
	}

	p := e.page
	if len(p.entries) == 1 {
		s.tx.Delete(p.key)
	} else {
		last := p.entries[len(p.entries)-1].id
		if last == id {
			last = p.entries[len(p.entries)-2].id
		}
		// A copy: replies that are yet to be sent may refer to the old data.
		p.data = slices.Concat(p.data[:e.start], p.data[e.end:])
		s.entries.put(&p.page, last)
	}
	if e.large() {
		s.tx.Delete(s.bodyKey(id))
	}
	s.holes.add(p.number, e.tally())
	s.live, s.recent = s.live.minus(e.tally()), nil
	return true
}
