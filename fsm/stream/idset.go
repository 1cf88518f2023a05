package stream

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// setPageRecords is the most that a page of an idSet holds. Each change rewrites
// a page, so they are smaller than pages of entries.
const setPageRecords = 64

// An idSet maps IDs to values of one fixed size, which may be zero. Its owner
// stores the counters, through appendTo.
type idSet struct {
	pages       pages
	recordBytes int
	count       int64
	// lowest lets a scan skip the deleted pages below it.
	lowest entryID

	// Two pages are kept, as moving records from one end to the other alternates.
	recent, other heldPage
}

// A heldPage is the page for the IDs from one up to its end.
type heldPage struct {
	page
	from entryID
}

func (p *heldPage) covers(id entryID) bool {
	return p.key != nil && !id.less(p.from) && (!p.sealed || !p.last.less(id))
}

func newIDSet(tx *store.Tx, prefix store.Key, valueBytes int) idSet {
	return idSet{pages: pages{tx: tx, prefix: prefix}, recordBytes: idBytes + valueBytes}
}

func (s *idSet) appendTo(b []byte) []byte {
	return s.pages.ceiling.appendVarints(s.lowest.appendVarints(wire.AppendInt(b, s.count)))
}

func (s *idSet) read(r *wire.Reader) {
	s.count, s.lowest, s.pages.ceiling = r.Int(), readID(r), readID(r)
}

func (s *idSet) lastID(data []byte) entryID { return fixedID(data[len(data)-s.recordBytes:]) }

// seek loads id's page into recent, and returns the offset of the first record
// at or above id.
func (s *idSet) seek(id entryID) (offset int, exact bool) {
	s.pages.tx.Meter.Charge(meter.Step)
	if !s.recent.covers(id) {
		if s.recent, s.other = s.other, s.recent; !s.recent.covers(id) {
			s.load(id)
		}
	}
	data := s.recent.data
	n, exact := sort.Find(len(data)/s.recordBytes, func(i int) int { return id.compare(fixedID(data[i*s.recordBytes:])) })
	return n * s.recordBytes, exact
}

func (s *idSet) load(id entryID) {
	if s.recent = (heldPage{s.pages.holding(id), id}); len(s.recent.data) > 0 {
		s.recent.from = lower(id, fixedID(s.recent.data))
	}
	if bytes.Equal(s.recent.key, s.other.key) {
		s.other = heldPage{} // it would go stale
	}
}

func (s *idSet) pageSpan(id entryID) span {
	if s.seek(id); len(s.recent.data) > 0 {
		id = lower(id, fixedID(s.recent.data))
	}
	return s.recent.spanFrom(id)
}

// get returns id's value, which is valid until the next change.
func (s *idSet) get(id entryID) (value []byte, found bool) {
	if s.count == 0 || id.less(s.lowest) {
		return nil, false
	}
	if at, exact := s.seek(id); exact {
		return s.recent.data[at+idBytes : at+s.recordBytes], true
	}
	return nil, false
}

func (s *idSet) put(id entryID, value []byte) {
	at, exact := s.seek(id)
	p := &s.recent
	if !exact {
		var record [idBytes + pendingValueBytes]byte
		id.putFixed(record[:])
		p.data = slices.Insert(p.data, at, record[:s.recordBytes]...)
		if s.count++; s.count == 1 || id.less(s.lowest) {
			s.lowest = id
		}
	}
	copy(p.data[at+idBytes:at+s.recordBytes], value)

	if len(p.data) > setPageRecords*s.recordBytes {
		split := setPageRecords / 2 * s.recordBytes
		if at == len(p.data)-s.recordBytes {
			split = at // records that come in order fill their pages
		}
		below := slices.Clone(p.data[:split])
		s.pages.seal(below, s.lastID(below))
		p.data, p.from = slices.Delete(p.data, 0, split), s.lastID(below).next()
	}
	s.pages.put(&p.page, s.lastID(p.data))
}

// remove deletes an ID that is in the set.
func (s *idSet) remove(id entryID) {
	at, _ := s.seek(id)
	p := &s.recent
	if p.data = slices.Delete(p.data, at, at+s.recordBytes); len(p.data) > 0 {
		s.pages.put(&p.page, s.lastID(p.data))
	} else {
		if s.pages.tx.Delete(p.key); p.sealed {
			s.pages.tx.Freed(p.key, setPageRecords*s.recordBytes)
		}
		s.recent = heldPage{}
	}
	if s.count--; s.count == 0 {
		s.lowest, s.pages.ceiling = entryID{}, entryID{}
	} else if id == s.lowest {
		s.lowest, _, _ = s.ceil(id)
	}
}

// ceil returns the lowest record at or above id.
func (s *idSet) ceil(id entryID) (found entryID, value []byte, ok bool) {
	if s.count == 0 {
		return entryID{}, nil, false
	}
	if id.less(s.lowest) {
		id = s.lowest
	}
	at, _ := s.seek(id)
	if record := s.recent.data[at:]; len(record) > 0 {
		return fixedID(record), record[idBytes:s.recordBytes], true
	}
	return entryID{}, nil, false
}

// ascending yields the records in ids. The caller may change the set meanwhile.
func (s *idSet) ascending(ids span) iter.Seq2[entryID, []byte] {
	return func(yield func(entryID, []byte) bool) {
		for from := ids.first; ; {
			id, value, ok := s.ceil(from)
			if !ok || ids.last.less(id) || !yield(id, value) || id == ids.last {
				return
			}
			from = id.next()
		}
	}
}

// highest returns the last ID of a set that is not empty.
func (s *idSet) highest() entryID {
	if p := s.pages.open(); p.data != nil {
		return s.lastID(p.data)
	}
	p, _ := s.pages.lastSealed(span{s.lowest, maxID()})
	return p.last
}
