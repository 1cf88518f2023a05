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
	// A page starts with the offset at which each of its slots ends.
	tableBytes = 2 * pageElements
)

// A page can hold elements that have been popped, so that a pop rewrites nothing.
type page struct {
	number int64
	record []byte
	// changed is set while record is a copy of its own. Replies may refer to the stored one.
	changed bool
}

func (p *page) bounds(position int64) (slot, start, end int) {
	if slot = int(position & (pageElements - 1)); slot > 0 {
		start = int(binary.BigEndian.Uint16(p.record[2*slot-2:]))
	}
	return slot, tableBytes + start, tableBytes + int(binary.BigEndian.Uint16(p.record[2*slot:]))
}

// at returns an element whose inline bytes are valid until the next put.
func (p *page) at(position int64) element {
	_, start, end := p.bounds(position)
	r := wire.NewReader(p.record[start:end])
	e := readElement(r, position)
	store.Check(r.Err())
	return e
}

func (p *page) put(position int64, e element) {
	var buffer [maxInlineBytes + 2*binary.MaxVarintLen64]byte
	encoded := e.appendTo(buffer[:0], position)
	if !p.changed {
		own := make([]byte, max(tableBytes, len(p.record)), max(tableBytes, len(p.record))+len(encoded))
		copy(own, p.record)
		p.record, p.changed = own, true
	}
	slot, start, end := p.bounds(position)
	p.record = slices.Replace(p.record, start, end, encoded...)
	for growth := uint16(len(encoded) - (end - start)); slot < pageElements && growth != 0; slot++ {
		binary.BigEndian.PutUint16(p.record[2*slot:], binary.BigEndian.Uint16(p.record[2*slot:])+growth)
	}
}

func (l *list) pageKey(number int64) store.Key {
	return l.Prefix.With('p').WithNumbers(sortable(number))
}

func (l *list) storePage(p *page) {
	if p != nil && p.changed {
		l.tx.Set(l.pageKey(p.number), p.record)
		p.changed = false
	}
}

func (l *list) pageAt(position int64) *page {
	l.tx.Meter.Charge(meter.Step)
	number := position >> pageBits
	if p := l.pages[0]; p != nil && p.number == number {
		return p
	}
	if p := l.pages[1]; p == nil || p.number != number {
		l.storePage(p)
		read := l.tx.Fetch
		if number == l.head>>pageBits || number == l.end(right)>>pageBits {
			read = l.tx.Get // the next command is likely to need it too
		}
		l.pages[1] = &page{number: number, record: read(l.pageKey(number))}
	}
	l.pages[0], l.pages[1] = l.pages[1], l.pages[0]
	return l.pages[0]
}

func (l *list) at(position int64) element { return l.pageAt(position).at(position) }

func (l *list) put(position int64, e element) { l.pageAt(position).put(position, e) }
