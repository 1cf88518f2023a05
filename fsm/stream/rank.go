package stream

import (
	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// from returns the tally of live entries at or above id, without a scan: each
// page records what was appended before it, and holes what has been removed.
func (s *stream) from(id entryID) tally {
	if s.live.entries == 0 || s.lastGenerated.less(id) {
		return tally{}
	}
	if !s.first.less(id) {
		return s.live
	}
	p := s.pageHolding(id)
	if p.data == nil {
		return tally{}
	}
	t := s.appended.minus(p.before).minus(s.holes.sumFrom(p.number))
	at, _ := p.search(id)
	for _, e := range p.entries[:at] {
		t = t.minus(e.tally())
	}
	return t
}

// count returns the number of live entries in ids.
func (s *stream) count(ids span) int64 {
	if ids.empty() {
		return 0
	}
	n := s.from(ids.first).entries
	if ids.last != maxID() {
		n -= s.from(ids.last.next()).entries
	}
	return n
}

// nth returns the ID of the live entry that has n below it, which must exist.
func (s *stream) nth(n int64) entryID {
	// At most n entries are below low, and the one sought is not above high.
	low, high, below := s.first, s.lastGenerated, int64(0)
	for n-below > 4*pageEntries && low != high {
		middle := midpoint(low, high).next()
		if rank := s.live.entries - s.from(middle).entries; rank <= n {
			low, below = middle, rank
		} else {
			high = middle.previous()
		}
	}
	for e := range s.ascending(span{low, high}) {
		if below == n {
			return e.id
		}
		below++
	}
	panic("stream: fewer entries than its length")
}

// A node of the holes tree covers holeFanout pages, or as many nodes of the
// level below. Seven levels cover more pages than a stream will ever fill.
const (
	holeFanoutBits = 6
	holeFanout     = 1 << holeFanoutBits
	holeLevels     = 7
)

// holes sums, by page number, the entries deleted from the middle of a stream.
// A stream that is only trimmed, or deleted from in order, has none.
type holes struct {
	tx           *store.Tx
	streamPrefix store.Key
	// Pages outside [from, to) have no holes.
	from, to uint64
}

type holeNode [holeFanout]tally

// key returns the key of the node on a level that covers the page.
func (h *holes) key(level int, page uint64) store.Key {
	return h.streamPrefix.With('h', byte(level)).WithNumbers(page >> (holeFanoutBits * (level + 1)))
}

func holeSlot(level int, page uint64) uint64 { return page >> (holeFanoutBits * level) % holeFanout }

func (h *holes) node(level int, page uint64) (node holeNode) {
	h.tx.Meter.Charge(holeFanout / 8 * meter.Step)
	r := wire.NewReader(h.tx.Get(h.key(level, page)))
	for r.More() {
		slot := r.Uint() % holeFanout
		node[slot] = readTally(r)
	}
	store.Check(r.Err())
	return node
}

func (h *holes) add(page uint64, removed tally) {
	if h.from == h.to {
		h.from = page
	}
	h.from, h.to = min(h.from, page), max(h.to, page+1)
	for level := range holeLevels {
		node := h.node(level, page)
		slot := &node[holeSlot(level, page)]
		*slot = slot.plus(removed)
		var b []byte
		for i, t := range node {
			if t.entries > 0 {
				b = t.appendTo(wire.AppendUint(b, uint64(i)))
			}
		}
		h.tx.Set(h.key(level, page), b)
	}
}

// sumFrom returns what was removed from the page and all later ones.
func (h *holes) sumFrom(page uint64) (sum tally) {
	if page >= h.to {
		return sum
	}
	for level := range holeLevels {
		node, slot := h.node(level, page), holeSlot(level, page)
		if level > 0 {
			slot++ // the lower levels have covered the page's own slot
		}
		for _, t := range node[slot:] {
			sum = sum.plus(t)
		}
	}
	return sum
}

// forgetBefore removes the nodes that cover only pages below this one. What such
// pages left in other nodes is never summed again.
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
	if h.from = page; page >= h.to {
		h.from, h.to = 0, 0
	}
}
