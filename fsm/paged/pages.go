package paged

import "quorill/fsm/store"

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

func (ps *pages) open() page {
	if ps.openKey == nil {
		ps.openKey = ps.key(MaxID()).With(0xff)
	}
	return page{key: ps.openKey, data: ps.tx.Get(ps.openKey)}
}

func (ps *pages) sealedPage(key, data []byte) page {
	return page{key: key, data: data, sealed: true, last: FixedID(key[len(ps.prefix):])}
}

// holding returns the page where id is or would be.
func (ps *pages) holding(id ID) page {
	if !ps.ceiling.IsZero() && !ps.ceiling.Less(id) {
		if key, data := ps.tx.First(ps.key(id), ps.key(ps.ceiling).With(0)); key != nil {
			return ps.sealedPage(key, data)
		}
	}
	return ps.open()
}

// lastSealed returns the highest sealed page that ends within ids.
func (ps *pages) lastSealed(ids Span) (p page, found bool) {
	last := Lower(ids.Last, ps.ceiling)
	key, data := ps.tx.Last(ps.key(ids.First), ps.key(last).With(0))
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
func (ps *pages) seal(data []byte, last ID) {
	ps.tx.Set(ps.key(last), data)
	ps.ceiling = Higher(ps.ceiling, last)
}
