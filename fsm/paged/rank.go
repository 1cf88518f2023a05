package paged

import (
	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// SizeFrom returns the size of the live entries at or above id. It needs no scan: each page records
// how much was appended before it, and the holes tree how much has been removed.
func (s *Sequence) SizeFrom(id ID) Size {
	if s.live.Entries == 0 || s.last.Less(id) {
		return Size{}
	}
	if !s.first.Less(id) {
		return s.live
	}
	p := s.pageHolding(id)
	if p.data == nil {
		return Size{}
	}
	size := s.appended.Minus(p.before).Minus(s.holes.sumFrom(p.number))
	at, _ := p.search(id)
	for _, e := range p.entries[:at] {
		size = size.Minus(e.Size())
	}
	return size
}

// Rank returns the number of live entries below id.
func (s *Sequence) Rank(id ID) int64 { return s.live.Entries - s.SizeFrom(id).Entries }

// Count returns the number of live entries in ids.
func (s *Sequence) Count(ids Span) int64 {
	if ids.Empty() {
		return 0
	}
	n := s.SizeFrom(ids.First).Entries
	if ids.Last != MaxID() {
		n -= s.SizeFrom(ids.Last.Next()).Entries
	}
	return n
}

// AtRank returns the ID of the live entry that has n below it, which must exist. It bisects the IDs
// until a few pages are left, and then scans those.
func (s *Sequence) AtRank(n int64) ID {
	// The entry lies in ids, and below counts the entries before those.
	ids := Span{s.first, s.last}
	below := int64(0)
	for n-below > 4*PageEntries && ids.First != ids.Last {
		middle := midpoint(ids.First, ids.Last).Next()
		if rank := s.Rank(middle); rank <= n {
			ids.First = middle
			below = rank
		} else {
			ids.Last = middle.Previous()
		}
	}
	for e := range s.Ascending(ids) {
		if below == n {
			return e.ID
		}
		below++
	}
	panic("paged: fewer entries than its length")
}

// A node of the holes tree covers holeFanout pages, or as many nodes of the level below. Seven
// levels cover more pages than a sequence will ever fill.
const (
	holeFanoutBits = 6
	holeFanout     = 1 << holeFanoutBits
	holeLevels     = 7
)

// holes is a tree that sums, by page number, the entries removed from the middle of a sequence.
// A sequence that only ever loses its oldest entries has no nodes. A node lists its slots that are
// not zero:
//
//	slot number | Size | slot number | Size | ...
type holes struct {
	tx     *store.Tx
	prefix store.Key
	// Pages outside [from, to) have no holes.
	from, to uint64
}

type holeNode [holeFanout]Size

// key returns the key of the node on a level that covers the page.
func (h *holes) key(level int, page uint64) store.Key {
	return h.prefix.With('h', byte(level)).WithNumbers(page >> (holeFanoutBits * (level + 1)))
}

func holeSlot(level int, page uint64) uint64 { return page >> (holeFanoutBits * level) % holeFanout }

func (h *holes) node(level int, page uint64) (node holeNode) {
	h.tx.Meter.Charge(holeFanout / 8 * meter.Step)
	r := wire.NewReader(h.tx.Get(h.key(level, page)))
	for r.More() {
		slot := r.Uint() % holeFanout
		node[slot] = readSize(r)
	}
	store.Check(r.Err())
	return node
}

// add records that entries were removed from a page.
func (h *holes) add(page uint64, removed Size) {
	if h.from == h.to {
		h.from = page
	}
	h.from = min(h.from, page)
	h.to = max(h.to, page+1)
	for level := range holeLevels {
		node := h.node(level, page)
		slot := &node[holeSlot(level, page)]
		*slot = slot.Plus(removed)
		var b []byte
		for i, size := range node {
			if size.Entries > 0 {
				b = size.appendTo(wire.AppendUint(b, uint64(i)))
			}
		}
		h.tx.Set(h.key(level, page), b)
	}
}

// sumFrom returns what was removed from the page and all later ones.
func (h *holes) sumFrom(page uint64) (sum Size) {
	if page >= h.to {
		return sum
	}
	for level := range holeLevels {
		node := h.node(level, page)
		slot := holeSlot(level, page)
		if level > 0 {
			slot++ // the lower levels have covered the page's own slot
		}
		for _, size := range node[slot:] {
			sum = sum.Plus(size)
		}
	}
	return sum
}

// forgetBefore removes the nodes that cover only pages below this one. What such pages left in
// other nodes does no harm, because it is never summed again.
func (h *holes) forgetBefore(page uint64) {
	if h.from == h.to || page <= h.from {
		return
	}
	for level := range holeLevels {
		end := h.key(level, page)
		if page >= h.to {
			end = h.key(level, h.to-1).With(0)
		}
		h.tx.Clear(h.key(level, h.from), end)
	}
	h.from = page
	if page >= h.to {
		h.from = 0
		h.to = 0
	}
}
