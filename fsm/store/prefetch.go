package store

import (
	"bytes"
	"maps"
	"slices"

	"quorill/fsm/meter"
)

// committed returns a record that has no slot. Every key that the Tx has set or deleted has
// one, so only a range delete makes it worth searching the batch.
func (tx *Tx) committed(key []byte) []byte {
	if tx.db != nil && tx.RangeDeletes == 0 {
		return get(tx.db.pebble, key)
	}
	return get(tx.reader, key)
}

// Prefetch is Get for many records of a Tx from Begin, and returns nothing. Looked up in
// order they cost a fraction of the time. It sorts keys.
func (tx *Tx) Prefetch(keys []Key) {
	tx.Meter.Charge(len(keys) * meter.SortedLookup)
	slices.SortFunc(keys, func(a, b Key) int { return bytes.Compare(a, b) })
	// The caller goes on using its slice, whose end compacting would clear.
	keys = slices.CompactFunc(slices.Clone(keys), func(a, b Key) bool { return bytes.Equal(a, b) })
	tx.reserveSlots(len(keys))
	reader := tx.reader
	if tx.RangeDeletes == 0 {
		reader = tx.db.pebble
	}
	it, err := reader.NewIter(nil)
	Check(err)
	defer func() { Check(it.Close()) }()
	for _, key := range keys {
		s := tx.slots[string(key)]
		if s == nil {
			var value []byte
			if it.SeekPrefixGE(key) {
				value, err = it.ValueAndErr()
				Check(err)
			}
			Check(it.Error())
			s = tx.remember(key, bytes.Clone(value))
		}
		tx.Meter.Charge((len(key) + len(s.value)) / meter.ReadBytesPerUnit)
		tx.markPaid(s)
	}
}

// reserveSlots makes room for so many more at once, since growing the map by steps hashes
// every key again and again.
func (tx *Tx) reserveSlots(count int) {
	if count > len(tx.slots) {
		slots := make(map[string]*slot, len(tx.slots)+2*count)
		maps.Copy(slots, tx.slots)
		tx.slots = slots
	}
}
