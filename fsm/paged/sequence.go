package paged

import (
	"iter"
	"slices"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A Sequence holds entries that were appended in ID order. Any of them can be removed, but it is
// cheapest to remove the oldest. No entry has the zero ID.
//
// It uses these keys under its owner's prefix:
//
//	e page           the entries, packed into pages
//	b id             a body that is too large for its page
//	h level index    a node of the holes tree
//
// The owner stores two groups of numbers:
//
//	bounds:    first | last
//	counters:  live | appended | next page number | has large bodies | ceiling | holes from | holes to
type Sequence struct {
	tx     *store.Tx
	prefix store.Key

	// first is the lowest live entry, or zero. Lower ones may remain in its page, so that trimming
	// one entry rewrites nothing.
	first ID
	last  ID

	live, appended Size
	nextPage       uint64
	// hasLarge is set once any body has been stored outside its page.
	hasLarge bool
	pages    pages
	holes    holes

	// recent caches the page that was last used, and ahead may have the pages that follow it. earlier has
	// sealed pages that were used before, newest first, for a group that delivers out of order.
	recent  *entryPage
	earlier [6]*entryPage
	ahead   []page
	// tail caches the open page, once something has been appended.
	tail tail
}

// NewSequence returns an empty sequence. To open a stored one, call ReadBounds and ReadCounters next.
func NewSequence(tx *store.Tx, prefix store.Key) Sequence {
	return Sequence{
		tx: tx, prefix: prefix,
		pages: pages{tx: tx, prefix: prefix.With('e'), isAppendOnly: true},
		holes: holes{tx: tx, prefix: prefix},
	}
}

// AppendBounds appends the first part of what the owner must store.
func (s *Sequence) AppendBounds(b []byte) []byte {
	return s.last.AppendVarints(s.first.AppendVarints(b))
}

// ReadBounds reads what AppendBounds wrote.
func (s *Sequence) ReadBounds(r *wire.Reader) {
	s.first = ReadID(r)
	s.last = ReadID(r)
}

// AppendCounters appends the second part of what the owner must store.
func (s *Sequence) AppendCounters(b []byte) []byte {
	b = s.live.appendTo(b)
	b = s.appended.appendTo(b)
	b = wire.AppendUint(b, s.nextPage)
	b = wire.AppendBool(b, s.hasLarge)
	b = s.pages.ceiling.AppendVarints(b)
	b = wire.AppendUint(b, s.holes.from)
	return wire.AppendUint(b, s.holes.to)
}

// ReadCounters reads what AppendCounters wrote.
func (s *Sequence) ReadCounters(r *wire.Reader) {
	s.live = readSize(r)
	s.appended = readSize(r)
	s.nextPage = r.Uint()
	s.hasLarge = r.Bool()
	s.pages.ceiling = ReadID(r)
	s.holes.from = r.Uint()
	s.holes.to = r.Uint()
}

// Len returns the number of live entries, which are those that have not been removed.
func (s *Sequence) Len() int64 { return s.live.Entries }

// Size returns the size of the live entries.
func (s *Sequence) Size() Size { return s.live }

// Appended returns the number of entries that were ever appended.
func (s *Sequence) Appended() int64 { return s.appended.Entries }

// First returns the lowest live ID, or zero.
func (s *Sequence) First() ID { return s.first }

// Last returns the ID that was last appended or given to SetLast. It need not be live.
func (s *Sequence) Last() ID { return s.last }

// SetLast changes Last to an ID that is at or above every entry, live or removed from the middle.
func (s *Sequence) SetLast(id ID) { s.last = id }

// pageHolding returns the page where id is or would be.
func (s *Sequence) pageHolding(id ID) *entryPage {
	s.tx.Meter.Charge(meter.Step)
	if s.recent.covers(id) {
		return s.recent
	}
	at := slices.IndexFunc(s.earlier[:], func(p *entryPage) bool { return p.covers(id) })
	var found *entryPage
	if at >= 0 {
		found = s.earlier[at]
	} else {
		at = len(s.earlier) - 1
		found = decodePage(s.load(id), s.tx.Meter)
		found.from = found.lowestOr(id)
	}
	// Appends keep only the recent page up to date, so an open one cannot stay.
	if s.recent != nil && s.recent.sealed {
		copy(s.earlier[1:], s.earlier[:at])
		s.earlier[0] = s.recent
	}
	s.recent = found
	return found
}

// load is pages.holding that reads ahead when it moves on from a short page, so that a scan needs as few
// searches as if the pages were full. It does not where pages may have been deleted, since there could
// be any number of those to step over.
func (s *Sequence) load(id ID) page {
	p := s.recent
	if p == nil || !p.sealed || !p.last.Less(id) {
		s.ahead = nil
		return s.pages.holding(id)
	}
	if len(s.ahead) == 0 && p.isShort() && id == p.last.Next() && s.holes.to <= p.number {
		s.ahead = s.pages.sealedFrom(id, PageBytes)
	}
	for len(s.ahead) > 0 {
		next := s.ahead[0]
		s.ahead = s.ahead[1:]
		if !next.last.Less(id) {
			return next
		}
	}
	return s.pages.holding(id)
}

// forgetPages empties the caches, after a change that they do not reflect.
func (s *Sequence) forgetPages() {
	s.recent = nil
	clear(s.earlier[:])
	s.ahead = nil
	s.tail = tail{}
}

// PageSpan returns IDs that share id's page. It depends on the state alone, not on what is cached.
func (s *Sequence) PageSpan(id ID) Span {
	p := s.pageHolding(id)
	return p.spanFrom(p.lowestOr(id))
}

// PagesSpanned returns the number of pages from the first live entry on, counting any that are gone.
func (s *Sequence) PagesSpanned() int64 {
	if s.live.Entries == 0 {
		return 0
	}
	return int64(s.nextPage - s.pageHolding(s.first).number)
}

func (s *Sequence) bodyKey(id ID) store.Key { return id.Key(s.prefix.With('b')) }

// A Location says that a body is the bytes [Start:End] of the record under Key.
type Location struct {
	Key        store.Key
	Start, End int32
	// InPage is set if the record is a page, which other entries share.
	InPage bool
}

// Locate returns where an entry's body is stored, for a caller that will load it later.
func (s *Sequence) Locate(e Entry) Location {
	switch {
	case e.page.detachedKey != nil:
		return Location{Key: e.page.detachedKey, End: e.bodyBytes}
	case e.large():
		return Location{Key: s.bodyKey(e.ID), End: e.bodyBytes}
	default:
		return Location{Key: e.page.key, Start: e.end - e.bodyBytes, End: e.end, InPage: true}
	}
}

// Body returns an entry's fields, as a wire list.
func (s *Sequence) Body(e Entry) []byte {
	if e.page.detachedKey != nil || e.large() {
		return s.tx.Fetch(s.Locate(e).Key)
	}
	return e.page.data[e.end-e.bodyBytes : e.end]
}

// Clamp narrows ids to where live entries can be.
func (s *Sequence) Clamp(ids Span) Span {
	if s.live.Entries == 0 {
		return None()
	}
	return Span{Higher(ids.First, s.first), Lower(ids.Last, s.last)}
}

// Ascending yields the live entries in ids, lowest first.
func (s *Sequence) Ascending(ids Span) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		ids := s.Clamp(ids)
		for !ids.Empty() {
			p := s.pageHolding(ids.First)
			at, _ := p.search(ids.First)
			for _, e := range p.entries[at:] {
				if ids.Last.Less(e.ID) || !yield(e) {
					return
				}
			}
			if !p.sealed || p.last == ids.Last {
				return
			}
			ids.First = p.last.Next()
		}
	}
}

// Descending yields the live entries in ids, highest first.
func (s *Sequence) Descending(ids Span) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		ids := s.Clamp(ids)
		if ids.Empty() {
			return
		}
		p := s.pageHolding(ids.Last)
		for {
			for _, e := range slices.Backward(p.entries) {
				if e.ID.Less(ids.First) || !ids.Last.Less(e.ID) && !yield(e) {
					return
				}
			}
			if len(p.entries) > 0 && !ids.Last.Less(p.entries[0].ID) {
				ids.Last = p.entries[0].ID.Previous()
			}
			previous, found := s.pages.lastSealed(ids)
			if !found {
				return
			}
			p = decodePage(previous, s.tx.Meter)
		}
	}
}

// Oldest returns the lowest live entry in ids.
func (s *Sequence) Oldest(ids Span) (e Entry, found bool) {
	for e := range s.Ascending(ids) {
		return e, true
	}
	return Entry{}, false
}

// Newest returns the highest live entry.
func (s *Sequence) Newest() (e Entry, found bool) {
	for e := range s.Descending(All()) {
		return e, true
	}
	return Entry{}, false
}

// Get returns the live entry with this ID.
func (s *Sequence) Get(id ID) (e Entry, found bool) {
	if s.Clamp(Only(id)).Empty() {
		return Entry{}, false
	}
	p := s.pageHolding(id)
	if at, exact := p.search(id); exact {
		return p.entries[at], true
	}
	return Entry{}, false
}
