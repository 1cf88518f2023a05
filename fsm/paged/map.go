package paged

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// mapPageRecords is the most that a page of a Map holds. Each change rewrites a whole page, so
	// these pages are smaller than those of a Sequence.
	mapPageRecords = 64
	// widePageBytes is the most that a page of a wide Map holds.
	widePageBytes = 8 << 10
	// newPageRecords is how many a page has room for at first.
	newPageRecords = 16
	// maxValueBytes is the largest value that a Map can hold.
	maxValueBytes = 24
)

// A Map maps IDs to values of one fixed size. With a size of zero it is an ordered set.
//
// A page is its records in ID order, with no header, so that it can be searched without decoding:
//
//	ID (16 bytes) | value | ID | value | ...
//
// The owner stores the counters:
//
//	count | lowest ID | ceiling of the sealed pages
type Map struct {
	pages                    pages
	recordBytes, pageRecords int
	count                    int64
	// lowest lets a scan skip the deleted pages below it.
	lowest ID

	// Two pages are cached, because moving records from one end to the other alternates between two.
	recent, other cachedPage
	// lastOffset is where a search last ended, in whatever page. It is only a hint.
	lastOffset int
}

// A cachedPage is known to be the page for all IDs between from and its end.
type cachedPage struct {
	page
	from ID
}

func (p *cachedPage) covers(id ID) bool {
	return p.key != nil && !id.Less(p.from) && (!p.sealed || !p.last.Less(id))
}

// NewMap returns an empty map with its pages under prefix. Values can have up to 24 bytes.
// To open a stored map, call ReadCounters next.
func NewMap(tx *store.Tx, prefix store.Key, valueBytes int) Map {
	return Map{pages: pages{tx: tx, prefix: prefix}, recordBytes: IDBytes + valueBytes, pageRecords: mapPageRecords}
}

// NewWideMap is NewMap and Widen.
func NewWideMap(tx *store.Tx, prefix store.Key, valueBytes int) Map {
	m := NewMap(tx, prefix, valueBytes)
	m.Widen()
	return m
}

// Widen lets pages grow larger from now on. That suits records which come and go out of order: while they fit
// the open page, no page is searched for, created or deleted.
func (m *Map) Widen() { m.pageRecords = widePageBytes / m.recordBytes }

// AppendCounters appends what the owner must store.
func (m *Map) AppendCounters(b []byte) []byte {
	b = wire.AppendInt(b, m.count)
	b = m.lowest.AppendVarints(b)
	return m.pages.ceiling.AppendVarints(b)
}

// ReadCounters reads what AppendCounters wrote.
func (m *Map) ReadCounters(r *wire.Reader) {
	m.count = r.Int()
	m.lowest = ReadID(r)
	m.pages.ceiling = ReadID(r)
}

// Len returns the number of records.
func (m *Map) Len() int64 { return m.count }

// Lowest returns the first ID, or zero if the map is empty. It reads no page.
func (m *Map) Lowest() ID { return m.lowest }

// Highest returns the last ID of a map that is not empty.
func (m *Map) Highest() ID {
	if p := m.pages.open(); p.data != nil {
		return m.lastID(p.data)
	}
	p, _ := m.pages.lastSealed(From(m.lowest))
	return p.last
}

func (m *Map) lastID(data []byte) ID { return FixedID(data[len(data)-m.recordBytes:]) }

// seek loads id's page into recent, and returns the offset of the first record at or above id.
func (m *Map) seek(id ID) (offset int, exact bool) {
	m.pages.tx.Meter.Charge(meter.Step)
	if !m.recent.covers(id) {
		m.recent, m.other = m.other, m.recent
		if !m.recent.covers(id) {
			m.load(id)
		}
	}
	return m.search(m.recent.data, id)
}

// search tries the ends of a page first, since records mostly come at one and go at the other, and then the
// record after the last that it found, for scans.
func (m *Map) search(data []byte, id ID) (offset int, exact bool) {
	if len(data) == 0 || m.lastID(data).Less(id) {
		return len(data), false
	}
	if first := FixedID(data); !first.Less(id) {
		return 0, first == id
	}
	isAtOrAbove := func(offset int) bool { return !FixedID(data[offset:]).Less(id) }
	offset = m.lastOffset + m.recordBytes
	if offset >= len(data) || isAtOrAbove(m.lastOffset) || !isAtOrAbove(offset) {
		index := sort.Search(len(data)/m.recordBytes, func(i int) bool { return isAtOrAbove(i * m.recordBytes) })
		offset = index * m.recordBytes
	}
	m.lastOffset = offset
	return offset, FixedID(data[offset:]) == id
}

func (m *Map) load(id ID) {
	if m.count == 0 {
		m.recent = cachedPage{page: m.pages.emptyOpen()}
		m.other = cachedPage{}
		return
	}
	m.recent = cachedPage{m.pages.holding(id), id}
	if len(m.recent.data) > 0 {
		m.recent.from = Lower(id, FixedID(m.recent.data))
	}
	if bytes.Equal(m.recent.key, m.other.key) {
		m.other = cachedPage{} // a second copy would go stale at the next change
	}
}

// PageSpan returns IDs that share id's page. It depends on the state alone, not on what is cached.
func (m *Map) PageSpan(id ID) Span {
	m.seek(id)
	if len(m.recent.data) > 0 {
		id = Lower(id, FixedID(m.recent.data))
	}
	return m.recent.spanFrom(id)
}

// Get returns id's value, which is valid until the next change.
func (m *Map) Get(id ID) (value []byte, found bool) {
	if m.count == 0 || id.Less(m.lowest) {
		return nil, false
	}
	if at, exact := m.seek(id); exact {
		return m.recent.data[at+IDBytes : at+m.recordBytes], true
	}
	return nil, false
}

// Has reports whether id is in the map.
func (m *Map) Has(id ID) bool {
	_, found := m.Get(id)
	return found
}

// Put adds or replaces a record. It copies value.
func (m *Map) Put(id ID, value []byte) {
	at, exact := m.seek(id)
	p := &m.recent
	if !exact {
		var record [IDBytes + maxValueBytes]byte
		fixed := id.Fixed()
		copy(record[:], fixed[:])
		if p.data == nil {
			p.data = make([]byte, 0, newPageRecords*m.recordBytes)
		}
		p.data = slices.Insert(p.data, at, record[:m.recordBytes]...)
		m.count++
		if m.count == 1 || id.Less(m.lowest) {
			m.lowest = id
		}
	}
	copy(p.data[at+IDBytes:at+m.recordBytes], value)

	if len(p.data) > m.pageRecords*m.recordBytes {
		split := m.pageRecords / 2 * m.recordBytes
		if at == len(p.data)-m.recordBytes {
			split = at // so that records which come in order leave full pages behind
		}
		below := slices.Clone(p.data[:split])
		m.pages.sealForReading(below, m.lastID(below))
		p.data = slices.Delete(p.data, 0, split)
		p.from = m.lastID(below).Next()
	}
	m.pages.put(&p.page, m.lastID(p.data))
}

// PutID is Put for a map whose values are IDs. FixedID decodes them.
func (m *Map) PutID(id, value ID) {
	fixed := value.Fixed()
	m.Put(id, fixed[:])
}

// Remove deletes a record, which must be in the map.
func (m *Map) Remove(id ID) {
	at, _ := m.seek(id)
	p := &m.recent
	if at == 0 {
		p.data = p.data[m.recordBytes:]
	} else {
		p.data = slices.Delete(p.data, at, at+m.recordBytes)
	}
	if len(p.data) > 0 {
		m.pages.put(&p.page, m.lastID(p.data))
	} else {
		m.pages.tx.Delete(p.key)
		if p.sealed {
			m.pages.tx.Freed(p.key, m.pageRecords*m.recordBytes)
		}
		m.recent = cachedPage{}
	}
	m.count--
	if m.count == 0 {
		m.lowest = ID{}
		m.pages.ceiling = ID{}
	} else if id == m.lowest {
		m.lowest, _, _ = m.Ceil(id)
	}
}

// Reset empties the map. It leaves the deleting to deletePrefix, because only the owner can tell
// whether many deleted records lie there, which decides the cheapest way.
func (m *Map) Reset(deletePrefix func(store.Key)) {
	if m.count > 0 {
		deletePrefix(m.pages.prefix)
		*m = Map{pages: pages{tx: m.pages.tx, prefix: m.pages.prefix}, recordBytes: m.recordBytes, pageRecords: m.pageRecords}
	}
}

// Drop deletes the pages of a map that will not be used again.
func (m *Map) Drop() {
	if m.count > 0 {
		m.pages.tx.Clear(m.pages.key(m.lowest), m.pages.prefix.End())
	}
}

// Ceil returns the lowest record at or above id.
func (m *Map) Ceil(id ID) (found ID, value []byte, ok bool) {
	if m.count == 0 {
		return ID{}, nil, false
	}
	at, _ := m.seek(Higher(id, m.lowest))
	if record := m.recent.data[at:]; len(record) > 0 {
		return FixedID(record), record[IDBytes:m.recordBytes], true
	}
	return ID{}, nil, false
}

// Ascending yields the records in ids, lowest first. The caller may change the map meanwhile.
func (m *Map) Ascending(ids Span) iter.Seq2[ID, []byte] {
	return func(yield func(ID, []byte) bool) {
		for from := ids.First; ; {
			id, value, ok := m.Ceil(from)
			if !ok || ids.Last.Less(id) || !yield(id, value) || id == ids.Last {
				return
			}
			from = id.Next()
		}
	}
}

// Floor returns the highest ID at or below id.
func (m *Map) Floor(id ID) (found ID, ok bool) {
	if m.count == 0 || id.Less(m.lowest) {
		return ID{}, false
	}
	at, exact := m.seek(id)
	switch {
	case exact:
		return id, true
	case at > 0:
		return m.lastID(m.recent.data[:at]), true
	}
	before, ok := m.pages.lastSealed(Span{First: m.lowest, Last: id})
	return before.last, ok
}
