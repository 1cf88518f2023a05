package paged

import (
	"slices"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A page of a Sequence is a header and then its entries. All numbers are varints.
//
//	header:  page number | Size of all entries appended before this page | base
//	entry:   ID.Major - base | ID.Minor | size of the body | the body, unless it is large
//
// A body is a wire list of byte strings. The header's Size gives ranks without a scan, and the page
// number finds what has since been removed, in the holes tree.
const (
	// PageEntries and PageBytes are the sizes at which a page of a Sequence is sealed, at the latest (append.go).
	PageEntries = 128
	PageBytes   = 8 << 10
	// A larger body has a record of its own, so that work which needs only IDs never loads it.
	maxInlineBodyBytes = 1 << 10
	// entryHeaderBytes is about the most that comes before a body.
	entryHeaderBytes = 16
)

// A Size counts entries and their logical bytes, which are those of their IDs and bodies.
type Size struct{ Entries, Bytes int64 }

// SizeOf returns the size of one entry with these fields.
func SizeOf(fields [][]byte) Size { return Size{1, IDBytes + int64(wire.ListBytes(fields))} }

// Plus returns the sum of two sizes.
func (s Size) Plus(o Size) Size { return Size{s.Entries + o.Entries, s.Bytes + o.Bytes} }

// Minus returns the difference of two sizes, which can be negative.
func (s Size) Minus(o Size) Size { return Size{s.Entries - o.Entries, s.Bytes - o.Bytes} }

// Positive reports whether either count is above zero.
func (s Size) Positive() bool { return s.Entries > 0 || s.Bytes > 0 }

func (s Size) appendTo(b []byte) []byte { return wire.AppendInt(wire.AppendInt(b, s.Entries), s.Bytes) }

func readSize(r *wire.Reader) Size { return Size{r.Int(), r.Int()} }

type pageHeader struct {
	number uint64
	before Size
	base   uint64
}

func (h pageHeader) appendTo(b []byte) []byte {
	b = wire.AppendUint(b, h.number)
	b = h.before.appendTo(b)
	return wire.AppendUint(b, h.base)
}

func readPageHeader(r *wire.Reader) pageHeader { return pageHeader{r.Uint(), readSize(r), r.Uint()} }

// An entryPage is a decoded page. It can start with entries that have been trimmed.
type entryPage struct {
	page
	pageHeader
	entries []Entry
	// from is the lowest ID that is known to belong here.
	from ID
	// detachedKey is set only in the placeholder page of a Detached entry.
	detachedKey store.Key
}

// An Entry locates one element of a Sequence. Sequence.Body loads its content.
type Entry struct {
	ID   ID
	page *entryPage
	// The entry lies at page.data[start:end], and ends with its body unless that is large.
	start, end, bodyBytes int32
}

// Detached returns an entry that is in no sequence, and whose body is the record under key. It lets
// the owner treat a copy that it keeps elsewhere like any other entry.
func Detached(id ID, key store.Key, bodyBytes int32) Entry {
	return Entry{ID: id, page: &entryPage{detachedKey: key}, bodyBytes: bodyBytes}
}

// BodyBytes returns the size of the body, without loading it.
func (e Entry) BodyBytes() int { return int(e.bodyBytes) }

// Size returns what the entry counts for in a sequence.
func (e Entry) Size() Size { return Size{1, IDBytes + int64(e.bodyBytes)} }

// SharesPage reports whether both entries came from one reading of one page.
func (e Entry) SharesPage(other Entry) bool { return e.page == other.page }

func (e Entry) large() bool { return e.bodyBytes > maxInlineBodyBytes }

func decodePage(p page, m *meter.Meter) *entryPage {
	decoded := &entryPage{page: p}
	if p.data == nil {
		return decoded
	}
	r := wire.NewReader(p.data)
	decoded.pageHeader = readPageHeader(r)
	for r.More() {
		e := Entry{page: decoded, start: int32(len(p.data) - len(r.Rest()))}
		e.ID = ID{decoded.base + r.Uint(), r.Uint()}
		e.bodyBytes = int32(r.Uint())
		if !e.large() {
			r.Take(int(e.bodyBytes))
		}
		e.end = int32(len(p.data) - len(r.Rest()))
		if decoded.entries == nil {
			// The others are likely to be about as long as the first.
			decoded.entries = make([]Entry, 0, min(PageEntries, len(p.data)/max(1, int(e.end-e.start))+1))
		}
		decoded.entries = append(decoded.entries, e)
	}
	store.Check(r.Err())
	m.Charge(len(decoded.entries) / 2 * meter.Step)
	return decoded
}

// covers reports whether id is known to belong to the page, which may be nil.
func (p *entryPage) covers(id ID) bool {
	return p != nil && !id.Less(p.from) && (!p.sealed || !p.last.Less(id))
}

// search returns the position of the first entry at or above id.
func (p *entryPage) search(id ID) (at int, exact bool) {
	return slices.BinarySearchFunc(p.entries, id, func(e Entry, id ID) int { return e.ID.Compare(id) })
}

// lowestOr returns the lower of id and the page's first ID.
func (p *entryPage) lowestOr(id ID) ID {
	if len(p.entries) == 0 {
		return id
	}
	return Lower(id, p.entries[0].ID)
}
