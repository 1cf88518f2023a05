package paged

import (
	"errors"
	"iter"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// A Sorted needs no index up to maxInlineItems, unless a name is longer than maxUnindexedNameBytes. At
	// the same sizes Redis gives up its compact form, which a scan's reply shows.
	maxUnindexedNameBytes = 64
	// Beyond these sizes, an index is dropped by a range delete.
	pointDropNames, pointDropNameBytes = 1024, 256 << 10
)

// A Sorted holds names of any size, each with an order, and finds them by name, by order or by rank. It owns
// all the records under its prefix. Changes last only if Save is called.
//
// It is a tree in which each name's value is its serial number (see Added). A small Sorted is searched for
// a name from end to end. One that has grown keeps an index for good. The header's numbers are varints:
//
//	last record number | record count | sizeBytes | added | hasIndex | tree
type Sorted struct {
	records   records
	sizeBytes int64
	added     int64
	hasIndex  bool
	tree      tree
}

// NewSorted returns an empty Sorted, for a prefix that has no records.
func NewSorted(tx *store.Tx, prefix store.Key) *Sorted {
	s := &Sorted{records: records{tx: tx, prefix: prefix}}
	s.tree.records = &s.records
	return s
}

// OpenSorted returns the Sorted that was saved under a prefix.
func OpenSorted(tx *store.Tx, prefix store.Key) *Sorted {
	s := NewSorted(tx, prefix)
	r := s.records.openHeader()
	s.sizeBytes = r.Int()
	s.added = r.Int()
	s.hasIndex = r.Bool()
	s.tree = readTree(&s.records, &r)
	store.Check(r.Err())
	return s
}

// Save stores the changes. An empty Sorted leaves no record.
func (s *Sorted) Save() {
	if s.Len() == 0 {
		s.records.tx.Delete(s.records.headerKey())
		return
	}
	b := s.records.newHeader(len(s.tree.root))
	b = wire.AppendInt(b, s.sizeBytes)
	b = wire.AppendInt(b, s.added)
	b = wire.AppendBool(b, s.hasIndex)
	s.records.saveHeader(s.tree.appendTo(b))
}

// Drop deletes all records, in time that does not grow with the Sorted. It cannot be used afterwards.
func (s *Sorted) Drop() {
	if s.records.areMany() || s.Len() > pointDropNames || s.sizeBytes > pointDropNameBytes {
		s.records.dropUnread()
		return
	}
	if s.hasIndex {
		for it := range s.Walk(0, 1) {
			s.index().remove(it.Name.Bytes())
		}
	}
	s.tree.freeAll()
	s.records.dropHeader()
}

func (s *Sorted) index() index { return index{&s.records} }

// Len returns the number of names.
func (s *Sorted) Len() int64 { return s.tree.length }

// SizeBytes returns the size of all names.
func (s *Sorted) SizeBytes() int64 { return s.sizeBytes }

// HasIndex reports whether the Sorted has ever been large, or held a long name.
func (s *Sorted) HasIndex() bool { return s.hasIndex }

// Added returns how many times a name has been added or moved. Each time, the new count becomes that
// name's serial number.
func (s *Sorted) Added() int64 { return s.added }

// Serial returns the serial number of an item that At or Walk gave.
func Serial(it Item) int64 { return wire.NewReader(it.Value.head).Int() }

func (s *Sorted) nextSerial() Text {
	s.added++
	return shortText(wire.AppendInt(nil, s.added))
}

// OrderOf returns the order of a name.
func (s *Sorted) OrderOf(name []byte) (order uint64, found bool) {
	if s.hasIndex {
		return s.index().get(name)
	}
	for rank := int64(0); rank < s.Len(); {
		s.tree.seekRank(rank)
		leaf := s.tree.path.leaf().node
		s.tree.charge(leaf.len() / skippedItemsPerUnit * meter.Step)
		items := leaf.encoded(0, leaf.len())
		for at := range leaf.len() {
			// Without an index, all names are short.
			if own, _ := s.records.cutHead(items[leaf.itemOffset(at):]); string(own) == string(name) {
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
	// If only a few names are left, the index could be mostly deleted records, which a scan must step over.
	if !s.hasIndex || cursor == 0 && s.Len() <= max(count, maxInlineItems) {
		return s.Walk(0, 1), 0
	}
	return s.index().scan(cursor, count)
}

// Add adds a name that is not there.
func (s *Sorted) Add(name []byte, order uint64) {
	if !s.hasIndex && (s.Len() >= maxInlineItems || len(name) > maxUnindexedNameBytes) {
		s.buildIndex()
	}
	s.sizeBytes += int64(len(name))
	s.insert(name, &Item{Order: order, Name: s.records.newName(name), Value: s.nextSerial()})
}

func (s *Sorted) insert(name []byte, it *Item) {
	s.tree.seek(it.Order, name)
	s.tree.insert(it)
	if s.hasIndex {
		s.index().put(name, it)
	}
}

func (s *Sorted) buildIndex() {
	s.hasIndex = true
	for it := range s.Walk(0, 1) {
		s.index().put(it.Name.Bytes(), &it)
	}
}

// Fill gives a new Sorted count names, which at returns by rank.
func (s *Sorted) Fill(count int, at func(rank int) (name []byte, order uint64)) {
	longestBytes := 0
	s.tree.fill(count, func(rank int) Item {
		name, order := at(rank)
		s.sizeBytes += int64(len(name))
		longestBytes = max(longestBytes, len(name))
		return Item{Order: order, Name: s.records.newName(name), Value: s.nextSerial()}
	})
	if count > maxInlineItems || longestBytes > maxUnindexedNameBytes {
		s.buildIndex()
	}
}

// Move changes the order of a name that is there.
func (s *Sorted) Move(name []byte, from, to uint64) {
	moved := Item{Order: to, Value: s.nextSerial()}
	s.mustSeek(from, name)
	s.tree.remove(1, func(it Item) { moved.Name = it.Name })
	s.insert(name, &moved)
}

// Remove takes out a name that is there, and has this order.
func (s *Sorted) Remove(name []byte, order uint64) {
	s.mustSeek(order, name)
	s.tree.remove(1, s.forget)
}

// RemoveRange takes out count items from a rank on.
func (s *Sorted) RemoveRange(rank, count int64) {
	for count > 0 {
		s.tree.seekRank(rank)
		count -= s.tree.remove(count, s.forget)
	}
}

func (s *Sorted) mustSeek(order uint64, name []byte) {
	if !s.tree.seek(order, name) {
		store.Check(errors.New("the tree of a sorted set lacks a name that its index has"))
	}
}

// forget completes the removal of an item from the tree.
func (s *Sorted) forget(it Item) {
	s.sizeBytes -= int64(it.Name.Len())
	if s.hasIndex {
		s.index().remove(it.Name.Bytes())
	}
	it.free()
}
