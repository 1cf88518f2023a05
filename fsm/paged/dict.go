package paged

import (
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// A Dict is inline up to these sizes, which cover those at which Redis keeps the order of insertion
	// by its usual configuration.
	maxInlineItems     = 128
	maxInlineDictBytes = 17 << 10
	// hashBits keeps cursors exact in clients that hold numbers as doubles.
	hashBits = 48
	// skippedItemsPerUnit is the price of passing over items in a linear search.
	skippedItemsPerUnit = 4
)

func hashOf(name []byte) uint64 { return xxhash.Sum64(name) >> (64 - hashBits) }

// A Dict maps names to values, both of any size. It owns all the records under its prefix. Changes last
// only if Save is called.
//
// A small Dict is inline: it is one record, with its items in the order of insertion. One that has grown
// is for good a tree, ordered by a hash of the name. The hash serves as a scan's cursor, which no
// change can move. The header's numbers are varints:
//
//	inline:  last record number | record count | sizeBytes | 0 | item count | item ...
//	tree:    last record number | record count | sizeBytes | 1 | tree
type Dict struct {
	records   records
	sizeBytes int64
	isTree    bool
	tree      tree

	inline      []byte
	inlineCount int64
	// ownsInline is set while nothing else points into inline, which may then be changed in place.
	ownsInline bool
}

// NewDict returns an empty Dict, for a prefix that has no records.
func NewDict(tx *store.Tx, prefix store.Key) *Dict {
	return &Dict{records: records{tx: tx, prefix: prefix}}
}

// OpenDict returns the Dict that was saved under a prefix.
func OpenDict(tx *store.Tx, prefix store.Key) *Dict {
	d := NewDict(tx, prefix)
	r := d.records.openHeader()
	d.sizeBytes = r.Int()
	d.isTree = r.Bool()
	if d.isTree {
		d.tree = readTree(&d.records, &r)
	} else {
		d.inlineCount = r.Int()
		d.inline = r.Take(len(r.Rest())) // this has no spare capacity, so an append copies it
	}
	store.Check(r.Err())
	return d
}

// Save stores the changes. An empty Dict leaves no record.
func (d *Dict) Save() {
	if d.Len() == 0 {
		d.records.tx.Delete(d.records.headerKey())
		return
	}
	b := d.records.newHeader(len(d.inline) + len(d.tree.root))
	b = wire.AppendInt(b, d.sizeBytes)
	b = wire.AppendBool(b, d.isTree)
	if d.isTree {
		b = d.tree.appendTo(b)
	} else {
		b = append(wire.AppendInt(b, d.inlineCount), d.inline...)
	}
	d.records.saveHeader(b)
}

// Drop deletes all records, in time that does not grow with the Dict. It cannot be used afterwards.
func (d *Dict) Drop() {
	switch {
	case d.records.areMany():
		d.records.dropUnread()
		return
	case d.isTree:
		d.tree.freeAll()
	case d.records.count > 0:
		for it := range d.From(0) {
			it.free()
		}
	}
	d.records.dropHeader()
}

// Len returns the number of items.
func (d *Dict) Len() int64 { return d.inlineCount + d.tree.length }

// SizeBytes returns the size of all names and values.
func (d *Dict) SizeBytes() int64 { return d.sizeBytes }

// IsInline reports whether the items are in the order of insertion.
func (d *Dict) IsInline() bool { return !d.isTree }

// Get returns the value of a name.
func (d *Dict) Get(name []byte) (value Text, found bool) {
	if !d.isTree {
		it, from, to := d.findInline(name)
		d.ownsInline = false
		return it.Value, from < to
	}
	if !d.tree.seek(hashOf(name), name) {
		return Text{}, false
	}
	return d.tree.current().Value, true
}

// findInline returns a name's item and the bytes [from, to) that it takes. If there is none, those are
// the empty range at the end.
func (d *Dict) findInline(name []byte) (it Item, from, to int) {
	d.records.tx.Meter.Charge(meter.Step + int(d.inlineCount)/skippedItemsPerUnit)
	for rest := d.inline; len(rest) > 0; {
		// The names of an inline Dict are all short, so only the item that matches needs decoding.
		own, afterName := d.records.cutHead(rest)
		if string(own) == string(name) {
			from = len(d.inline) - len(rest)
			it, rest = d.records.cutItem(rest)
			return it, from, len(d.inline) - len(rest)
		}
		_, rest = d.records.cutHead(afterName)
	}
	return Item{}, len(d.inline), len(d.inline)
}

// spliceInline replaces the bytes [from, to). It writes over none that a text or a record may point into.
func (d *Dict) spliceInline(from, to int, with []byte) {
	if from < len(d.inline) {
		d.records.tx.Meter.Charge(copyWork + len(d.inline)/copiedBytesPerUnit)
	}
	if !d.ownsInline && from < len(d.inline) {
		d.inline = append(make([]byte, 0, len(d.inline)+len(with)), d.inline...)
		d.ownsInline = true
	}
	d.inline = slices.Replace(d.inline, from, to, with...)
}

// Put sets the value of a name, and reports whether the name is new.
func (d *Dict) Put(name, value []byte) (added bool) {
	if !d.isTree && len(name) > maxInlineNameBytes {
		d.growIntoTree() // a linear search would have to load long names
	}
	if d.isTree {
		return d.putInTree(name, value)
	}
	it, from, to := d.findInline(name)
	added = from == to
	if added {
		it.Name = d.newName(name)
		d.inlineCount++
	}
	d.setValue(&it, value)
	var buffer [usualItemBytes]byte
	d.spliceInline(from, to, it.appendTo(buffer[:0]))
	if d.inlineCount > maxInlineItems || len(d.inline) > maxInlineDictBytes {
		d.growIntoTree()
	}
	return added
}

func (d *Dict) putInTree(name, value []byte) (added bool) {
	hash := hashOf(name)
	if d.tree.seek(hash, name) {
		it := d.tree.current()
		d.setValue(&it, value)
		d.tree.replace(&it)
		return false
	}
	it := Item{Order: hash, Name: d.newName(name)}
	d.setValue(&it, value)
	d.tree.insert(&it)
	return true
}

func (d *Dict) newName(name []byte) Text {
	d.sizeBytes += int64(len(name))
	return d.records.newName(name)
}

func (d *Dict) setValue(it *Item, value []byte) {
	d.sizeBytes += int64(len(value) - it.Value.Len())
	it.Value.free()
	it.Value = d.records.newValue(value)
}

func (d *Dict) growIntoTree() {
	d.tree = tree{records: &d.records}
	for it := range d.From(0) {
		name := it.Name.Bytes()
		it.Order = hashOf(name)
		d.tree.seek(it.Order, name)
		d.tree.insert(&it)
	}
	d.isTree = true
	d.inline = nil
	d.inlineCount = 0
}

// Delete removes a name, and reports whether it was there.
func (d *Dict) Delete(name []byte) (found bool) {
	if d.isTree {
		found = d.tree.seek(hashOf(name), name)
		if found {
			d.tree.remove(1, d.forget)
		}
		return found
	}
	it, from, to := d.findInline(name)
	if from == to {
		return false
	}
	d.forget(it)
	d.spliceInline(from, to, nil)
	d.inlineCount--
	return true
}

// forget completes the removal of an item.
func (d *Dict) forget(it Item) {
	d.sizeBytes -= int64(it.Name.Len() + it.Value.Len())
	it.free()
}

// At returns the item that has rank items before it. There must be one.
func (d *Dict) At(rank int64) (it Item) {
	if d.isTree {
		return d.tree.at(rank)
	}
	d.records.tx.Meter.Charge(meter.Step + int(rank)/skippedItemsPerUnit)
	d.ownsInline = false
	rest := d.inline
	for range 2 * rank {
		_, rest = d.records.cutHead(rest)
	}
	it, _ = d.records.cutItem(rest)
	return it
}

// CountBelow returns how many items have a lower Order.
func (d *Dict) CountBelow(order uint64) int64 {
	switch {
	case d.isTree:
		return d.tree.rankOf(order, nil)
	case order == 0:
		return 0
	default:
		return d.Len()
	}
}

// From yields the items from a rank on. The Dict may be read meanwhile, but not changed.
func (d *Dict) From(rank int64) iter.Seq[Item] {
	if d.isTree {
		return d.tree.walk(rank, 1)
	}
	return func(yield func(Item) bool) {
		d.ownsInline = false
		var it Item
		for at, rest := int64(0), d.inline; len(rest) > 0; at++ {
			d.records.tx.Meter.Charge(meter.Step)
			it, rest = d.records.cutItem(rest)
			if at >= rank && !yield(it) {
				return
			}
		}
	}
}

// Scan returns the items of one step of a scan, which are about count, and the cursor of the next step,
// or zero after the last. A step has all the items of a hash, or none. An inline Dict is scanned in one step.
func (d *Dict) Scan(cursor uint64, count int64) (items iter.Seq[Item], next uint64) {
	if !d.isTree {
		return d.From(0), 0
	}
	t := &d.tree
	first := t.rankOf(cursor, nil)
	if count < t.length-first {
		next = t.at(first+count-1).Order + 1
	}
	return func(yield func(Item) bool) {
		for it := range t.walk(first, 1) {
			if next != 0 && it.Order >= next || !yield(it) {
				return
			}
		}
	}, next
}
