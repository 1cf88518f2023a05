package stream

import "slices"

// trimOldest removes the n lowest entries, in time that does not grow with n.
func (s *stream) trimOldest(n int64) {
	switch {
	case n <= 0:
	case n >= s.live.entries:
		s.trimAll()
	case n >= pageEntries || !s.trimWithinPage(int(n)):
		s.trimBelow(s.nth(n))
	}
}

// trimWithinPage is the quick way for a stream that is trimmed with every append. It
// reports whether it removed the n lowest entries.
func (s *stream) trimWithinPage(n int) bool {
	head := s.pageHolding(s.first)
	at, _ := head.search(s.first)
	if at+n >= len(head.entries) || slices.ContainsFunc(head.entries[at:at+n], entry.large) {
		return false
	}
	for _, e := range head.entries[at : at+n] {
		s.live = s.live.minus(e.tally())
	}
	s.first = head.entries[at+n].id
	return true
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

	s.cut([]entry{e})
	return true
}

// cut removes entries, in order, that share a page. None may be the stream's first.
func (s *stream) cut(entries []entry) {
	p := entries[0].page
	// A copy: replies that are yet to be sent may refer to the old data.
	data, removed, last := append(make([]byte, 0, len(p.data)), p.data[:p.entries[0].start]...), tally{}, entryID{}
	for _, e := range p.entries {
		if len(entries) == 0 || entries[0].id != e.id {
			data, last = append(data, p.data[e.start:e.end]...), e.id
			continue
		}
		if entries, removed = entries[1:], removed.plus(e.tally()); e.large() {
			s.tx.Delete(s.bodyKey(e.id))
			s.tx.Freed(s.bodyKey(e.id), int(e.bodyBytes))
		}
	}
	if p.sealed {
		s.tx.Freed(p.key, len(p.data)-len(data))
	}
	if p.data = data; last.isZero() {
		s.tx.Delete(p.key)
	} else {
		s.entries.put(&p.page, last)
	}
	s.holes.add(p.number, removed)
	s.live, s.recent = s.live.minus(removed), nil
}

// removeEach is trimEach for entries that count as deleted.
func (s *stream) removeEach(ids []entryID) (pagesCut int) {
	if len(ids) > 0 && s.maxDeleted.less(ids[len(ids)-1]) {
		s.maxDeleted = ids[len(ids)-1]
	}
	return s.trimEach(ids)
}

// trimEach removes live entries, given in order, with one change to each page.
func (s *stream) trimEach(ids []entryID) (pagesCut int) {
	oldest := 0
	if len(ids) > 0 && ids[0] == s.first {
		for e := range s.ascending(everything()) {
			if oldest == len(ids) || ids[oldest] != e.id {
				break
			}
			oldest++
		}
	}
	s.trimOldest(int64(oldest))
	for ids = ids[oldest:]; len(ids) > 0; pagesCut++ {
		var entries []entry
		for _, e := range s.pageHolding(ids[0]).entries {
			if len(ids) > 0 && ids[0] == e.id {
				entries, ids = append(entries, e), ids[1:]
			}
		}
		s.cut(entries)
	}
	return pagesCut
}
