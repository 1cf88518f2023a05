package paged

import (
	"errors"
	"iter"
	"slices"
	"sort"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// searchWork is charged for searching a node, and copyWork for copying one, with a unit more for
	// each copiedBytesPerUnit.
	searchWork         = 2 * meter.Step
	copyWork           = 2 * meter.Step
	copiedBytesPerUnit = 256
)

var errMissingPage = errors.New("a page of a tree is missing")

// A tree is a B+tree of items, sorted by order and then by name. Its branches count the items under each
// child, so finding an item's rank, or the item at a rank, reads one page on each level. The root is
// in the owner's header.
//
// This file reads a tree, and tree_change.go changes it.
type tree struct {
	records *records
	length  int64
	// height is the number of levels below the root.
	height int
	root   node
	// path leads to where the last search ended. The next search reuses the pages that it shares.
	path path
}

// A path has a position on each level of a tree, from the root down to a leaf.
type path []position

// A position is an index in a node.
type position struct {
	// number is that of the node's page, or zero for the root.
	number uint64
	node   node
	at     int
}

func (p path) leaf() *position { return &p[len(p)-1] }

// appendTo encodes the tree's part of a header. Numbers are varints.
//
//	length | height | size of root | root
func (t *tree) appendTo(b []byte) []byte {
	b = wire.AppendInt(b, t.length)
	b = wire.AppendUint(b, uint64(t.height))
	return wire.AppendBytes(b, t.root)
}

func readTree(rs *records, r *wire.Reader) tree {
	return tree{records: rs, length: r.Int(), height: int(r.Uint()), root: r.Bytes()}
}

func (t *tree) charge(units int) { t.records.tx.Meter.Charge(units) }

func mustExist(page []byte) node {
	if page == nil {
		store.Check(errMissingPage)
	}
	return page
}

func (t *tree) loadPage(number uint64) node {
	return mustExist(t.records.tx.Get(t.records.key(number)))
}

// fetchPage is loadPage for one of many pages, which are not worth keeping.
func (t *tree) fetchPage(number uint64) node {
	return mustExist(t.records.tx.Fetch(t.records.key(number)))
}

func (t *tree) item(n node, at int) Item {
	it, _ := t.records.cutItem(n.encoded(at, at+1))
	it.Order = n.order(at)
	return it
}

// enter puts on the path the root, or the child at which the level above points.
func (t *tree) enter(level int) *position {
	t.charge(searchWork)
	if len(t.path) != t.height+1 {
		t.path = make(path, t.height+1)
	}
	p := &t.path[level]
	if level == 0 {
		p.node = t.root
		return p
	}
	parent := t.path[level-1]
	if number := parent.node.childNumber(parent.at); p.number != number {
		*p = position{number: number, node: t.loadPage(number)}
	}
	return p
}

// search returns the first index, from first on, whose item is at or above an order and a name.
func (t *tree) search(n node, first int, order uint64, name []byte) (at int, found bool) {
	at = first + sort.Search(n.len()-first, func(i int) bool {
		if own := n.order(first + i); own != order {
			return own > order
		}
		own, _ := t.records.cutText(n.encoded(first+i, first+i+1))
		comparison := own.Compare(name)
		found = found || comparison == 0
		return comparison >= 0
	})
	return at, found
}

// seek leads the path to where an item is, or would be put.
func (t *tree) seek(order uint64, name []byte) (found bool) {
	for level := range t.height {
		p := t.enter(level)
		p.at, found = t.search(p.node, 1, order, name)
		if !found {
			p.at--
		}
	}
	leaf := t.enter(t.height)
	leaf.at, found = t.search(leaf.node, 0, order, name)
	return found
}

// seekRank leads the path to the item that has so many before it. There must be one.
func (t *tree) seekRank(rank int64) {
	for level := range t.height {
		p := t.enter(level)
		for p.at = 0; rank >= p.node.childCount(p.at); p.at++ {
			rank -= p.node.childCount(p.at)
		}
		t.charge(p.at / 16 * meter.Step)
	}
	t.enter(t.height).at = int(rank)
}

// current returns the item at the end of the path.
func (t *tree) current() Item {
	leaf := t.path.leaf()
	return t.item(leaf.node, leaf.at)
}

// rankOf returns the number of items below an order and a name.
func (t *tree) rankOf(order uint64, name []byte) int64 {
	t.seek(order, name)
	rank := int64(t.path.leaf().at)
	for _, p := range t.path[:t.height] {
		rank += p.node.countBefore(p.at)
		t.charge(p.at / 16 * meter.Step)
	}
	return rank
}

func (t *tree) at(rank int64) Item {
	t.seekRank(rank)
	return t.current()
}

// walk yields the items from a rank on, upwards if step is 1 and downwards if it is -1. The tree may be
// searched meanwhile, but not changed.
func (t *tree) walk(rank int64, step int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		if rank < 0 || rank >= t.length {
			return
		}
		t.seekRank(rank)
		p := slices.Clone(t.path)
		leaf := p.leaf()
		for more := true; more; more = t.advance(p, step) {
			t.charge(meter.Step)
			if !yield(t.item(leaf.node, leaf.at)) {
				return
			}
		}
	}
}

// advance moves the end of a path by one item, and reports whether there was one.
func (t *tree) advance(p path, step int) bool {
	last := p.leaf()
	last.at += step
	if 0 <= last.at && last.at < last.node.len() {
		return true
	}
	above := p[:len(p)-1]
	if len(above) == 0 || !t.advance(above, step) {
		return false
	}
	parent := above.leaf()
	last.number = parent.node.childNumber(parent.at)
	last.node = t.fetchPage(last.number)
	last.at = 0
	if step < 0 {
		last.at = last.node.len() - 1
	}
	return true
}

// freeAll frees every page and long text of the tree.
func (t *tree) freeAll() { t.freeUnder(t.root, t.height) }

func (t *tree) freeUnder(n node, height int) {
	t.charge(n.len() / 2 * meter.Step)
	for at := range n.len() {
		it := t.item(n, at)
		it.free()
		if height > 0 {
			child := t.fetchPage(n.childNumber(at))
			t.freeUnder(child, height-1)
			t.records.free(n.childNumber(at), len(child))
		}
	}
}
