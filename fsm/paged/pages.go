package paged

import (
	"bytes"

	"quorill/fsm/store"
)

// pages stores the pages of one container, whatever they hold:
//
//	prefix last-ID       a sealed page
//	prefix MaxID 0xff    the open page, which has the highest records
//
// A sealed page is keyed by its last ID, so one seek finds the page for any ID. It can still be
// changed. The open page is rewritten constantly. It has a fixed key and is read by that key alone,
// because an iterator would have to step over all its old versions.
type pages struct {
	tx     *store.Tx
	prefix store.Key
	// isAppendOnly is set if no page is ever changed in place, except at its end.
	isAppendOnly bool
	// ceiling is at or above the last ID of every sealed page.
	ceiling ID
	// openKey is made at its first use.
	openKey store.Key
}

// A page is one stored value. Its data is nil only if it is the open page and that is empty.
type page struct {
	key    store.Key
	data   []byte
	sealed bool
	last   ID // set only if sealed
}

// spanFrom returns the IDs from first to the page's end.
func (p page) spanFrom(first ID) Span {
	if p.sealed {
		return Span{first, p.last}
	}
	return From(first)
}

func (ps *pages) key(last ID) store.Key { return last.Key(ps.prefix) }

// keyAbove returns the lowest key above that of a sealed page that ends at last.
func (ps *pages) keyAbove(last ID) store.Key { return ps.keyWith(last, 0) }

func (ps *pages) keyWith(id ID, suffix byte) store.Key {
	fixed := id.Fixed()
	key := append(make(store.Key, 0, len(ps.prefix)+IDBytes+1), ps.prefix...)
	return append(append(key, fixed[:]...), suffix)
}

// emptyOpen is open for a container that is known to have no open page.
func (ps *pages) emptyOpen() page {
	if ps.openKey == nil {
		ps.openKey = ps.keyWith(MaxID(), 0xff)
	}
	return page{key: ps.openKey}
}

func (ps *pages) open() page {
	p := ps.emptyOpen()
	if ps.isAppendOnly {
		p.data = ps.tx.GetToAppend(p.key)
	} else {
		p.data = ps.tx.Get(p.key)
	}
	return p
}

func (ps *pages) sealedPage(key, data []byte) page {
	return page{key: key, data: data, sealed: true, last: FixedID(key[len(ps.prefix):])}
}

// holding returns the page where id is or would be.
func (ps *pages) holding(id ID) page {
	if !ps.ceiling.IsZero() && !ps.ceiling.Less(id) {
		if key, data := ps.tx.First(ps.key(id), ps.keyAbove(ps.ceiling)); key != nil {
			return ps.sealedPage(key, data)
		}
	}
	return ps.open()
}

// sealedFrom returns the sealed pages from id's on, until they add up to sizeBytes.
func (ps *pages) sealedFrom(id ID, sizeBytes int) (found []page) {
	for key, data := range ps.tx.Scan(ps.key(id), ps.keyAbove(ps.ceiling)) {
		found = append(found, ps.sealedPage(bytes.Clone(key), bytes.Clone(data)))
		sizeBytes -= len(data)
		if sizeBytes <= 0 {
			break
		}
	}
	return found
}

// lastSealed returns the highest sealed page that ends within ids.
func (ps *pages) lastSealed(ids Span) (p page, found bool) {
	last := Lower(ids.Last, ps.ceiling)
	key, data := ps.tx.Last(ps.key(ids.First), ps.keyAbove(last))
	if key == nil {
		return page{}, false
	}
	return ps.sealedPage(key, data), true
}

// put stores p, whose data has changed and now ends at last.
func (ps *pages) put(p *page, last ID) {
	if p.sealed && p.last != last {
		ps.tx.Delete(p.key)
		p.key = ps.key(last)
		p.last = last
	}
	ps.tx.Set(p.key, p.data)
}

// seal stores data, which ends at last, as a new sealed page.
func (ps *pages) seal(data []byte, last ID) page {
	p := page{key: ps.key(last), data: data, sealed: true, last: last}
	ps.tx.Set(p.key, data)
	ps.ceiling = Higher(ps.ceiling, last)
	return p
}

// sealForReading is seal for a page that is likely to be searched for soon. It tells the store that no
// other page lies just below, so that such searches need not go to disk.
func (ps *pages) sealForReading(data []byte, last ID) page {
	ceiling := ps.ceiling
	p := ps.seal(data, last)
	if ceiling.Less(last) {
		ps.tx.NoteEmpty(ps.keyAbove(ceiling), p.key)
	}
	return p
}
