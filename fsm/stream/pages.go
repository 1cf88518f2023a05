package stream

import "quorill/fsm/store"

// pages is a run of records in ID order, stored some dozens to a value.
//
// A sealed page is keyed by its last ID, so one seek finds the page for any ID.
// The highest records are in the open page, whose key is fixed. That page is
// rewritten constantly; it is read by key alone, because an iterator would have
// to step over all its old versions.
type pages struct {
	tx     *store.Tx
	prefix store.Key
	// ceiling is at or above the last ID of every sealed page.
	ceiling entryID
	openKey store.Key
}

// A page has nil data only if it is the open page and that is empty.
type page struct {
	key    store.Key
	data   []byte
	sealed bool
	last   entryID // if sealed
}

// spanFrom returns the IDs from first to the page's end.
func (p page) spanFrom(first entryID) span {
	if p.sealed {
		return span{first, p.last}
	}
	return span{first, maxID()}
}

func (ps *pages) key(last entryID) store.Key { return ps.prefix.WithNumbers(last.ms, last.seq) }

func (ps *pages) open() page {
	if ps.openKey == nil {
		ps.openKey = ps.key(maxID()).With(0xff)
	}
	return page{key: ps.openKey, data: ps.tx.Get(ps.openKey)}
}

func (ps *pages) sealedPage(key, data []byte) page {
	return page{key, data, true, fixedID(key[len(ps.prefix):])}
}

// holding returns the page where id is or would be.
func (ps *pages) holding(id entryID) page {
	if !ps.ceiling.isZero() && !ps.ceiling.less(id) {
		if key, data := ps.tx.First(ps.key(id), ps.key(ps.ceiling).With(0)); key != nil {
			return ps.sealedPage(key, data)
		}
	}
	return ps.open()
}

// lastSealed returns the highest sealed page that ends within s.
func (ps *pages) lastSealed(s span) (p page, found bool) {
	if ps.ceiling.less(s.last) {
		s.last = ps.ceiling
	}
	key, data := ps.tx.Last(ps.key(s.first), ps.key(s.last).With(0))
	if key == nil {
		return page{}, false
	}
	return ps.sealedPage(key, data), true
}

// put stores p, whose data has changed and now ends at last.
func (ps *pages) put(p *page, last entryID) {
	if p.sealed && p.last != last {
		ps.tx.Delete(p.key)
		p.key, p.last = ps.key(last), last
	}
	ps.tx.Set(p.key, p.data)
}

// seal stores data, which ends at last, as a page of its own.
func (ps *pages) seal(data []byte, last entryID) {
	ps.tx.Set(ps.key(last), data)
	if ps.ceiling.less(last) {
		ps.ceiling = last
	}
}
