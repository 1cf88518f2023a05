package paged

import (
	"encoding/binary"
	"sort"
)

const (
	// A node is split once it has more than maxNodeBytes, unless it has few items. A change rewrites
	// whole nodes, so they are small.
	maxNodeBytes  = 2 << 10
	minSplitItems = 8
	// A node is joined to a neighbour once a removal leaves it with less than these.
	minNodeBytes = maxNodeBytes / 4
	minNodeItems = 2

	countBytes = 2
	orderBytes = 8
	slotBytes  = orderBytes + 2
	// childBytes is the size of the value of a branch's item.
	childBytes = 16
)

// A node is the content of one page of a tree. Its slots have a fixed size, so it is searched without
// being decoded. Numbers are big-endian.
//
//	node:  item count (2 bytes) | slot ... | item ...
//	slot:  the item's order (8) | where the item ends, counted from the start of the first (2)
//	item:  name | value (see Text.appendTo)
//
// A branch has an item for each child. Its order and name are a separator: above all that is under the
// child before, and at or below all that is under this child. The first item's are not used.
//
//	value: the child's page number (8) | how many leaf items are under it (8)
//
// A node is copied to be changed, so that texts which point into it stay valid. Only the counts in a
// branch are changed in place. A nil node is an empty leaf.
type node []byte

func (n node) len() int {
	if len(n) == 0 {
		return 0
	}
	return int(binary.BigEndian.Uint16(n))
}

func slotOffset(at int) int { return countBytes + at*slotBytes }

func (n node) order(at int) uint64 { return binary.BigEndian.Uint64(n[slotOffset(at):]) }

// itemOffset returns the size of the items before the one at an index.
func (n node) itemOffset(at int) int {
	if at == 0 {
		return 0
	}
	return int(binary.BigEndian.Uint16(n[slotOffset(at-1)+orderBytes:]))
}

// encoded returns the items [from, to).
func (n node) encoded(from, to int) []byte {
	if from == to {
		return nil
	}
	items := n[slotOffset(n.len()):]
	return items[n.itemOffset(from):n.itemOffset(to)]
}

func (n node) isOverfull() bool { return len(n) > maxNodeBytes && n.len() >= minSplitItems }

func (n node) isUnderfull() bool { return len(n) < minNodeBytes || n.len() < minNodeItems }

// middle returns the index that divides the node into halves of about the same size.
func (n node) middle() int {
	at := sort.Search(n.len(), func(i int) bool { return slotOffset(i)+n.itemOffset(i) >= len(n)/2 })
	return max(minNodeItems, min(at, n.len()-minNodeItems))
}

// childValue returns the value of a branch's item.
func (n node) childValue(at int) []byte {
	end := slotOffset(n.len()) + n.itemOffset(at+1)
	return n[end-childBytes : end]
}

func (n node) childNumber(at int) uint64 { return binary.BigEndian.Uint64(n.childValue(at)) }

func (n node) childCount(at int) int64 { return int64(binary.BigEndian.Uint64(n.childValue(at)[8:])) }

func (n node) addToChildCount(at int, change int64) {
	binary.BigEndian.PutUint64(n.childValue(at)[8:], uint64(n.childCount(at)+change))
}

// countBefore returns how many leaf items are under a branch's children before the one at an index.
func (n node) countBefore(at int) (count int64) {
	for i := range at {
		count += n.childCount(i)
	}
	return count
}

// A run is the items [from, to) of a node.
type run struct {
	node     node
	from, to int
}

func (n node) all() run { return run{n, 0, n.len()} }

func (n node) before(at int) run { return run{n, 0, at} }

func (n node) from(at int) run { return run{n, at, n.len()} }

// appendNodeOf appends a node that has one item.
func appendNodeOf(b []byte, it *Item) []byte {
	b = binary.BigEndian.AppendUint16(b, 1)
	b = binary.BigEndian.AppendUint64(b, it.Order)
	endAt := len(b)
	b = append(b, 0, 0)
	start := len(b)
	b = it.appendTo(b)
	binary.BigEndian.PutUint16(b[endAt:], uint16(len(b)-start))
	return b
}

// join returns a new node with the items of the runs.
func join(runs ...run) node {
	count, itemBytes := 0, 0
	for _, r := range runs {
		count += r.to - r.from
		itemBytes += r.node.itemOffset(r.to) - r.node.itemOffset(r.from)
	}
	n := make(node, slotOffset(count)+itemBytes)
	binary.BigEndian.PutUint16(n, uint16(count))
	slots, items := n[countBytes:], n[slotOffset(count):]
	offset := 0
	for _, r := range runs {
		if r.from == r.to {
			continue
		}
		copied := copy(slots, r.node[slotOffset(r.from):slotOffset(r.to)])
		shift := uint16(offset - r.node.itemOffset(r.from))
		for at := orderBytes; shift != 0 && at < copied; at += slotBytes {
			binary.BigEndian.PutUint16(slots[at:], binary.BigEndian.Uint16(slots[at:])+shift)
		}
		slots = slots[copied:]
		offset += copy(items[offset:], r.node.encoded(r.from, r.to))
	}
	return n
}

// with returns a copy of the node in which one item takes the place of the items [from, to).
func (n node) with(from, to int, it *Item) node {
	var buffer [usualItemBytes]byte
	return join(n.before(from), node(appendNodeOf(buffer[:0], it)).all(), n.from(to))
}
