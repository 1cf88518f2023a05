package stream

import (
	"iter"
	"slices"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A page of entries holds
//
//	number, tally of all entries appended before it, base ms
//	for each entry: ms above the base, seq, body size, body unless it is large
//
// and a body is the list of fields and values.
const (
	pageEntries = 128
	pageBytes   = 8 << 10
	// A larger body has a record of its own, so that counting, trimming and
	// claiming never load it.
	maxInlineBodyBytes = 1 << 10
	// entryHeaderBytes is about the most that comes before a body.
	entryHeaderBytes = 16
)

type pageHeader struct {
	number uint64
	before tally
	baseMs uint64
}

func readPageHeader(r *wire.Reader) pageHeader { return pageHeader{r.Uint(), readTally(r), r.Uint()} }

// An entryPage is a decoded page. It can start with entries that were trimmed.
type entryPage struct {
	page
	pageHeader
	entries []entry
	// from is the lowest ID that is known to belong here.
	from entryID
	// copyKey is set only if this stands in for the page of a group's own copy of an entry.
	copyKey store.Key
}

type entry struct {
	id   entryID
	page *entryPage
	// The entry lies at page.data[start:end], and ends with its body if inline.
	start, end, bodyBytes int32
}

func (e entry) large() bool { return e.bodyBytes > maxInlineBodyBytes }

func (e entry) tally() tally { return tally{1, idBytes + int64(e.bodyBytes)} }

func (s *stream) decodePage(p page) *entryPage {
	d := &entryPage{page: p}
	if p.data == nil {
		return d
	}
	r := wire.NewReader(p.data)
	d.pageHeader = readPageHeader(r)
	d.entries = make([]entry, 0, min(pageEntries, len(p.data)/8))
	for r.More() {
		e := entry{page: d, start: int32(len(p.data) - len(r.Rest()))}
		e.id, e.bodyBytes = entryID{d.baseMs + r.Uint(), r.Uint()}, int32(r.Uint())
		if !e.large() {
			r.Take(int(e.bodyBytes))
		}
		e.end = int32(len(p.data) - len(r.Rest()))
		d.entries = append(d.entries, e)
	}
	store.Check(r.Err())
	s.tx.Meter.Charge(len(d.entries) / 2 * meter.Step)
	return d
}

// search returns the position of the first entry at or above id.
func (p *entryPage) search(id entryID) (at int, exact bool) {
	return slices.BinarySearchFunc(p.entries, id, func(e entry, id entryID) int { return e.id.compare(id) })
}

// pageHolding returns the page where id is or would be.
func (s *stream) pageHolding(id entryID) *entryPage {
	s.tx.Meter.Charge(meter.Step)
	if p := s.recent; p == nil || id.less(p.from) || p.sealed && p.last.less(id) {
		s.recent = s.decodePage(s.entries.holding(id))
		s.recent.from = s.recent.lowestOr(id)
	}
	return s.recent
}

func (p *entryPage) lowestOr(id entryID) entryID {
	if len(p.entries) == 0 {
		return id
	}
	return lower(id, p.entries[0].id)
}

func (s *stream) pageSpan(id entryID) span {
	p := s.pageHolding(id)
	return p.spanFrom(p.lowestOr(id))
}

func (s *stream) bodyKey(id entryID) store.Key { return s.prefix.With('b').WithNumbers(id.ms, id.seq) }

// ownRecord returns the key of a body that does not lie in its page, or nil.
func (s *stream) ownRecord(e entry) store.Key {
	if e.page.copyKey == nil && e.large() {
		return s.bodyKey(e.id)
	}
	return e.page.copyKey
}

func (s *stream) body(e entry) []byte {
	if key := s.ownRecord(e); key != nil {
		return s.tx.Fetch(key)
	}
	return e.page.data[e.end-e.bodyBytes : e.end]
}

// add appends an entry whose id is above all others.
func (s *stream) add(id entryID, fields [][]byte) {
	p := s.entries.open()
	if p.data == nil {
		p.data = wire.AppendUint(s.appended.appendTo(wire.AppendUint(nil, s.nextPage)), id.ms)
		s.nextPage++
	}
	header := readPageHeader(wire.NewReader(p.data))

	e := entry{bodyBytes: int32(wire.ListBytes(fields))}
	if cap(p.data)-len(p.data) < entryHeaderBytes+min(int(e.bodyBytes), maxInlineBodyBytes) && len(p.data) > maxInlineBodyBytes {
		p.data = slices.Grow(p.data, pageBytes+maxInlineBodyBytes-len(p.data)) // it is likely to fill
	}
	p.data = wire.AppendUint(entryID{id.ms - header.baseMs, id.seq}.appendVarints(p.data), uint64(e.bodyBytes))
	if e.large() {
		s.hasLarge = true
		s.tx.Set(s.bodyKey(id), wire.AppendList(make([]byte, 0, e.bodyBytes), fields))
	} else {
		p.data = wire.AppendList(p.data, fields)
	}

	if s.live.entries == 0 {
		s.first = id
	}
	s.live, s.appended = s.live.plus(e.tally()), s.appended.plus(e.tally())
	if s.lastGenerated = id; s.recent != nil && !s.recent.sealed {
		s.recent = nil
	}
	s.entriesAdded++
	s.awaitAging(id)

	if len(p.data) < pageBytes && s.appended.entries-header.before.entries < pageEntries {
		s.entries.put(&p, id)
		return
	}
	s.tx.Delete(p.key)
	s.entries.seal(p.data, id)
}

// within narrows ids to where live entries can be.
func (s *stream) within(ids span) span {
	if s.live.entries == 0 {
		return after(maxID())
	}
	if ids.first.less(s.first) {
		ids.first = s.first
	}
	if s.lastGenerated.less(ids.last) {
		ids.last = s.lastGenerated
	}
	return ids
}

// ascending yields the live entries in ids, lowest first.
func (s *stream) ascending(ids span) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for ids := s.within(ids); !ids.empty(); {
			p := s.pageHolding(ids.first)
			at, _ := p.search(ids.first)
			for _, e := range p.entries[at:] {
				if ids.last.less(e.id) || !yield(e) {
					return
				}
			}
			if !p.sealed || p.last == ids.last {
				return
			}
			ids.first = p.last.next()
		}
	}
}

// descending yields the live entries in ids, highest first.
func (s *stream) descending(ids span) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		ids := s.within(ids)
		if ids.empty() {
			return
		}
		for p := s.pageHolding(ids.last); ; {
			for _, e := range slices.Backward(p.entries) {
				if e.id.less(ids.first) || !ids.last.less(e.id) && !yield(e) {
					return
				}
			}
			if len(p.entries) > 0 && !ids.last.less(p.entries[0].id) {
				ids.last = p.entries[0].id.previous()
			}
			previous, found := s.entries.lastSealed(ids)
			if !found {
				return
			}
			p = s.decodePage(previous)
		}
	}
}

func firstOf[T any](items iter.Seq[T]) (first T, found bool) {
	for item := range items {
		return item, true
	}
	return first, false
}

// entry returns the live entry with this ID.
func (s *stream) entry(id entryID) (e entry, found bool) {
	if s.within(span{id, id}).empty() {
		return entry{}, false
	}
	p := s.pageHolding(id)
	if at, exact := p.search(id); exact {
		return p.entries[at], true
	}
	return entry{}, false
}

// top returns the highest live entry's ID, or zero.
func (s *stream) top() entryID {
	e, _ := firstOf(s.descending(everything()))
	return e.id
}
