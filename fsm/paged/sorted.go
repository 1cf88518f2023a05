package paged

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A Sorted needs no index up to maxInlineItems, if their names have no more than these bytes together.
const maxUnindexedBytes = 8 << 10

// A Sorted holds names of any size, each with an order, and finds them by name, by order or by rank. It owns
// all the records under its prefix. Changes last only if Save is called.
//
// It is a tree in which each name's value is its serial number (see Added). A small Sorted is searched for
// a name from end to end. One that has grown has a second tree for good, the index. That is ordered by a hash
// of the name, as a Dict is, and its values are the orders (8 bytes). The header's numbers are varints:
//
//	last record number | record count | sizeBytes | added | tree | index, if there is one
type Sorted struct {
	records   records
	sizeBytes int64
	added     int64
	tree      tree
	hasIndex  bool
	index     tree
}

// NewSorted returns an empty Sorted, for a prefix that has no records.
func NewSorted(tx *store.Tx, prefix store.Key) *Sorted {
	s := &Sorted{records: records{tx: tx, prefix: prefix}}
	s.tree.records = &s.records
	s.index.records = &s.records
	return s
}

// OpenSorted returns the Sorted that was saved under a prefix.
func OpenSorted(tx *store.Tx, prefix store.Key) *Sorted {
	s := NewSorted(tx, prefix)
	r := s.records.openHeader()
	s.sizeBytes = r.Int()
	s.added = r.Int()
	s.tree = readTree(&s.records, &r)
	s.hasIndex = r.More()
	if s.hasIndex {
		s.index = readTree(&s.records, &r)
	}
	store.Check(r.Err())
	return s
}

// Save stores the changes. An empty Sorted leaves no record.
func (s *Sorted) Save() {
	if s.Len() == 0 {
		s.records.tx.Delete(s.records.headerKey())
		return
	}
	b := s.records.newHeader(len(s.tree.root) + len(s.index.root))
	b = wire.AppendInt(b, s.sizeBytes)
	b = wire.AppendInt(b, s.added)
	b = s.tree.appendTo(b)
	if s.hasIndex {
		b = s.index.appendTo(b)
	}
	s.records.tx.Meter.Charge(len(b) / copiedBytesPerUnit)
	s.records.tx.Set(s.records.headerKey(), b)
}

// Drop deletes all records, in time that does not grow with the Sorted. It cannot be used afterwards.
func (s *Sorted) Drop() {
	s.records.drop(func() {
		s.tree.freeAll()
		s.index.freeAll()
	})
}

// Len returns the number of names.
func (s *Sorted) Len() int64 { return s.tree.length }

// SizeBytes returns the size of all names.
func (s *Sorted) SizeBytes() int64 { return s.sizeBytes }

// HasIndex reports whether the Sorted has ever been large.
func (s *Sorted) HasIndex() bool { return s.hasIndex }

// Added returns how many times a name has been added or moved. Each time, the new count becomes that
// name's serial number.
func (s *Sorted) Added() int64 { return s.added }

// Serial returns the serial number of an item that At or Walk gave.
func Serial(it Item) int64 { return wire.NewReader(it.Value.head).Int() }

// OrderOf returns the order of a name.
func (s *Sorted) OrderOf(name []byte) (order uint64, found bool) {
	if !s.hasIndex {
		return s.searchLeaves(name)
	}
	if !s.index.seek(hashOf(name), name) {
		return 0, false
	}
	return binary.BigEndian.Uint64(s.index.current().Value.head), true
}

// searchLeaves is OrderOf without an index.
func (s *Sorted) searchLeaves(name []byte) (order uint64, found bool) {
	for rank := int64(0); rank < s.Len(); {
		s.tree.seekRank(rank)
		leaf := s.tree.path.leaf().node
		s.tree.charge(leaf.len() / skippedItemsPerUnit * meter.Step)
		for at := range leaf.len() {
			if own, _ := s.records.cutText(leaf.encoded(at, at+1)); own.equals(name) {
				return leaf.order(at), true
			}
		}
		rank += int64(leaf.len())
	}
	return 0, false
}

// RankOf returns how many items come before an order and a name, which need not be there.
func (s *Sorted) RankOf(order uint64, name []byte) int64 { return s.tree.rankOf(order, name) }

// At returns the item that has rank items before it. There must be one.
func (s *Sorted) At(rank int64) Item { return s.tree.at(rank) }

// Walk yields the items from a rank on, upwards if step is 1 and downwards if it is -1. The Sorted may be
// read meanwhile, but not changed.
func (s *Sorted) Walk(rank int64, step int) iter.Seq[Item] { return s.tree.walk(rank, step) }

// Scan is as Dict.Scan. Of the items, only the names and the orders are of use.
func (s *Sorted) Scan(cursor uint64, count int64) (items iter.Seq[Item], next uint64) {
	if !s.hasIndex {
		return s.Walk(0, 1), 0
	}
	indexed, next := s.index.scan(cursor, count)
	return func(yield func(Item) bool) {
		for it := range indexed {
			if !yield(Item{Order: binary.BigEndian.Uint64(it.Value.head), Name: it.Name}) {
				return
			}
		}
	}, next
}

// Add adds a name that is not there.
func (s *Sorted) Add(name []byte, order uint64) {
	s.sizeBytes += int64(len(name))
	s.addToTree(name, order)
	switch {
	case s.hasIndex:
		s.putInIndex(name, order)
	case s.needsIndex():
		items := slices.Collect(s.Walk(0, 1))
		s.buildIndex(func(rank int) ([]byte, uint64) { return items[rank].Name.Bytes(), items[rank].Order })
	}
}

// Fill gives a new Sorted count names, which at returns by rank.
func (s *Sorted) Fill(count int, at func(rank int) (name []byte, order uint64)) {
	s.tree.fill(count, func(rank int) Item {
		name, order := at(rank)
		s.sizeBytes += int64(len(name))
		return s.newItem(name, order)
	})
	if s.needsIndex() {
		s.buildIndex(at)
	}
}

func (s *Sorted) needsIndex() bool {
	return s.Len() > maxInlineItems || s.sizeBytes > maxUnindexedBytes
}

// buildIndex makes the index. at returns the names of the tree by rank.
func (s *Sorted) buildIndex(at func(rank int) (name []byte, order uint64)) {
	type hashed struct {
		hash uint64
		rank int
	}
	all := make([]hashed, s.Len())
	s.tree.charge(len(all) * bits.Len(uint(len(all))) / skippedItemsPerUnit)
	for rank := range all {
		name, _ := at(rank)
		all[rank] = hashed{hashOf(name), rank}
	}
	slices.SortFunc(all, func(a, b hashed) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		nameOfA, _ := at(a.rank)
		nameOfB, _ := at(b.rank)
		return bytes.Compare(nameOfA, nameOfB)
	})
	s.hasIndex = true
	s.index.fill(len(all), func(i int) Item {
		name, order := at(all[i].rank)
		return Item{Order: all[i].hash, Name: s.records.newName(name), Value: indexValue(order)}
	})
}

func indexValue(order uint64) Text { return shortText(binary.BigEndian.AppendUint64(nil, order)) }

// Move changes the order of a name that is there.
func (s *Sorted) Move(name []byte, from, to uint64) {
	s.tree.removeName(from, name)
	s.addToTree(name, to)
	if s.hasIndex {
		s.putInIndex(name, to)
	}
}

// Remove takes out a name that is there, and has this order.
func (s *Sorted) Remove(name []byte, order uint64) {
	s.tree.removeName(order, name)
	s.forget(name)
}

// RemoveRange takes out count items from a rank on.
func (s *Sorted) RemoveRange(rank, count int64) {
	for count > 0 {
		s.tree.seekRank(rank)
		count -= s.tree.remove(count, func(it Item) { s.forget(it.Name.Bytes()) })
	}
}

// forget completes the removal of a name from the tree.
func (s *Sorted) forget(name []byte) {
	s.sizeBytes -= int64(len(name))
	if s.hasIndex {
		s.index.removeName(hashOf(name), name)
	}
}

func (s *Sorted) addToTree(name []byte, order uint64) {
	s.tree.seek(order, name)
	it := s.newItem(name, order)
	s.tree.insert(&it)
}

// newItem returns an item for the tree, with the next serial number.
func (s *Sorted) newItem(name []byte, order uint64) Item {
	s.added++
	return Item{Order: order, Name: s.records.newName(name), Value: shortText(wire.AppendInt(nil, s.added))}
}

func (s *Sorted) putInIndex(name []byte, order uint64) {
	it := Item{Order: hashOf(name), Value: indexValue(order)}
	if s.index.seek(it.Order, name) {
		it.Name = s.index.current().Name
		s.index.replace(&it)
		return
	}
	it.Name = s.records.newName(name)
	s.index.insert(&it)
}
