package list

import (
	"encoding/binary"
	"slices"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	pageBits     = 6
	pageElements = 1 << pageBits
	// tableBytes is the size of a page's table of offsets.
	tableBytes = 2 * pageElements
)

// pageOf returns the number of the page that has a position.
func pageOf(position int64) int64 { return position >> pageBits }

// A page has a slot for each of pageElements consecutive positions:
//
//	end of slot 0 | ... | end of slot 63 | element in slot 0 | ... | element in slot 63
//
// Each end is a big-endian uint16, counted from the end of the table. A slot that was never used is
// empty. One whose element has been popped still holds it, so that a pop rewrites no page.
type page struct {
	number int64
	key    store.Key
	record []byte
	// changed is set while record has yet to be stored.
	changed bool
	// isPrivate is set if record is a copy to which no reply refers. Only then may it be changed in place.
	isPrivate bool
}

func (p *page) slotEnd(slot int) uint16 { return binary.BigEndian.Uint16(p.record[2*slot:]) }

// bounds returns the slot of a position, and where its element lies in the record.
func (p *page) bounds(position int64) (slot, start, end int) {
	slot = int(position & (pageElements - 1))
	if slot > 0 {
		start = int(p.slotEnd(slot - 1))
	}
	return slot, tableBytes + start, tableBytes + int(p.slotEnd(slot))
}

func (p *page) encoded(position int64) []byte {
	_, start, end := p.bounds(position)
	return p.record[start:end]
}

// at returns an element whose inline bytes are valid until the next put.
func (p *page) at(position int64) element {
	r := wire.NewReader(p.encoded(position))
	e := readElement(r, position)
	store.Check(r.Err())
	return e
}

func (p *page) put(position int64, e element) {
	var buffer [maxInlineBytes + 2*binary.MaxVarintLen64]byte
	encoded := e.appendTo(buffer[:0], position)
	if !p.isPrivate {
		sizeBytes := max(tableBytes, len(p.record)) // a new page has no record yet
		own := make([]byte, sizeBytes, sizeBytes+len(encoded))
		copy(own, p.record)
		p.record = own
		p.isPrivate = true
	}
	p.changed = true
	slot, start, end := p.bounds(position)
	p.record = slices.Replace(p.record, start, end, encoded...)
	growth := uint16(len(encoded) - (end - start)) // a negative one wraps round, and so subtracts
	if growth == 0 {
		return
	}
	for ends := p.record[2*slot : tableBytes]; len(ends) >= 2; ends = ends[2:] {
		binary.BigEndian.PutUint16(ends, binary.BigEndian.Uint16(ends)+growth)
	}
}

func (l *list) pageKey(number int64) store.Key {
	return l.Prefix.With('p').WithNumbers(sortable(number))
}

func (l *list) storePage(p *page) {
	if p != nil && p.changed {
		l.tx.Set(p.key, p.record)
		p.changed = false
	}
}

// pageAt returns the page that has a position. If it must be loaded, it takes the place of the older
// of the two cached pages.
func (l *list) pageAt(position int64) *page {
	l.tx.Meter.Charge(meter.Step)
	number := pageOf(position)
	if p := l.pages[0]; p != nil && p.number == number {
		return p
	}
	if p := l.pages[1]; p == nil || p.number != number {
		l.storePage(p)
		read := l.tx.Fetch
		if number == pageOf(l.head) || number == pageOf(l.end(right)) {
			read = l.tx.Get // the next command is likely to need a page at an end too
		}
		key := l.pageKey(number)
		l.pages[1] = &page{number: number, key: key, record: read(key)}
	}
	l.pages[0], l.pages[1] = l.pages[1], l.pages[0]
	return l.pages[0]
}

func (l *list) at(position int64) element { return l.pageAt(position).at(position) }

func (l *list) put(position int64, e element) { l.pageAt(position).put(position, e) }
