package paged

import "slices"

// TrimOldest removes the n lowest entries, in time that does not grow with n.
func (s *Sequence) TrimOldest(n int64) {
	if n <= 0 {
		return
	}
	if n >= s.live.Entries {
		s.trimAll()
		return
	}
	trimmed := n < PageEntries && s.trimWithinPage(int(n))
	if !trimmed {
		s.trimBelow(s.AtRank(n))
	}
}

// trimWithinPage removes the n lowest entries if that takes no write, and reports whether it did.
// It is the quick way for a sequence that is trimmed with every append.
func (s *Sequence) trimWithinPage(n int) bool {
	head := s.pageHolding(s.first)
	at, _ := head.search(s.first)
	if at+n >= len(head.entries) || slices.ContainsFunc(head.entries[at:at+n], Entry.large) {
		return false
	}
	for _, e := range head.entries[at : at+n] {
		s.live = s.live.Minus(e.Size())
	}
	s.first = head.entries[at+n].ID
	return true
}

// trimBelow removes the entries below keep, which is live.
func (s *Sequence) trimBelow(keep ID) {
	live := s.SizeFrom(keep)
	head := s.pageHolding(keep)
	if s.first.Less(head.entries[0].ID) {
		s.tx.Clear(s.pages.key(s.first), s.pages.key(head.entries[0].ID))
		s.holes.forgetBefore(head.number)
	}
	if s.hasLarge {
		s.tx.Clear(s.bodyKey(s.first), s.bodyKey(keep))
	}
	s.first = keep
	s.live = live
}

func (s *Sequence) trimAll() {
	s.tx.Clear(s.pages.key(s.first), s.pages.keyAbove(s.pages.ceiling))
	s.tx.Delete(s.pages.emptyOpen().key)
	if s.hasLarge {
		s.tx.Clear(s.bodyKey(s.first), s.bodyKey(s.last).With(0))
	}
	s.holes.forgetBefore(s.nextPage)
	s.first = ID{}
	s.live = Size{}
	s.pages.ceiling = ID{}
	s.hasLarge = false
	s.forgetPages()
}

// Remove deletes one entry, and reports whether it was live.
func (s *Sequence) Remove(id ID) bool {
	e, found := s.Get(id)
	if !found {
		return false
	}
	if id == s.first {
		s.TrimOldest(1)
	} else {
		s.cut([]Entry{e})
	}
	return true
}

// RemoveEach deletes live entries, given in order, with one change to each page. It returns how many
// pages it had to rewrite.
func (s *Sequence) RemoveEach(ids []ID) (pagesCut int) {
	oldest := 0
	if len(ids) > 0 && ids[0] == s.first {
		for e := range s.Ascending(All()) {
			if oldest == len(ids) || ids[oldest] != e.ID {
				break
			}
			oldest++
		}
	}
	s.TrimOldest(int64(oldest))
	ids = ids[oldest:]
	for len(ids) > 0 {
		var entries []Entry
		for _, e := range s.pageHolding(ids[0]).entries {
			if len(ids) > 0 && ids[0] == e.ID {
				entries = append(entries, e)
				ids = ids[1:]
			}
		}
		s.cut(entries)
		pagesCut++
	}
	return pagesCut
}

// cut removes entries, given in order, that share a page. None may be the sequence's first.
func (s *Sequence) cut(entries []Entry) {
	p := entries[0].page
	// The page is copied, because replies that are yet to be sent may refer to the old data.
	data := append(make([]byte, 0, len(p.data)), p.data[:p.entries[0].start]...)
	var removed Size
	var lastKept ID
	for _, e := range p.entries {
		if len(entries) == 0 || entries[0].ID != e.ID {
			data = append(data, p.data[e.start:e.end]...)
			lastKept = e.ID
			continue
		}
		entries = entries[1:]
		removed = removed.Plus(e.Size())
		if e.large() {
			s.tx.Delete(s.bodyKey(e.ID))
			s.tx.Freed(s.bodyKey(e.ID), int(e.bodyBytes))
		}
	}
	if p.sealed {
		s.tx.Freed(p.key, len(p.data)-len(data))
	}
	p.data = data
	if lastKept.IsZero() {
		s.tx.Delete(p.key)
	} else {
		s.pages.put(&p.page, lastKept)
	}
	s.holes.add(p.number, removed)
	s.live = s.live.Minus(removed)
	s.forgetPages()
}
