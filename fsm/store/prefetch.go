package store

import (
	"bytes"
	"slices"

	"quorill/fsm/meter"
)

// Prefetch is Get for many records of a Tx from Begin, and returns nothing. Looked up in
// order they cost a fraction of the time. It sorts keys.
func (tx *Tx) Prefetch(keys []Key) {
	tx.Meter.Charge(len(keys) * meter.SortedLookup)
	slices.SortFunc(keys, func(a, b Key) int { return bytes.Compare(a, b) })
	// CompactFunc clears the end of its slice, so it gets a copy: the caller goes on using keys.
	keys = slices.CompactFunc(slices.Clone(keys), func(a, b Key) bool { return bytes.Equal(a, b) })
	tx.reserveSlots(len(keys))
	it := newIter(tx.slotlessReader(), nil)
	defer func() { Check(it.Close()) }()
	for _, key := range keys {
		s := tx.use(key)
		if s == nil {
			s = tx.addLoadedSlot(key, seek(it, key))
		}
		tx.Meter.Charge((len(key) + len(s.value)) / meter.ReadBytesPerUnit)
		tx.markPaid(s)
	}
}
