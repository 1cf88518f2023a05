package store

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"quorill/fsm/meter"
)

// A Tx reads the state and, if it came from Begin, changes it atomically. Values
// are never empty; nil means absent. Its methods raise a Fault on any error.
//
// A packed log entry changes the same few records thousands of times. So a Tx keeps
// their newest values in slots (slots.go), and gives each to Pebble as late as it can (commit.go).
type Tx struct {
	// Meter, unless nil, is charged for all that the Tx does.
	Meter *meter.Meter
	// Memos is for the user of the Tx to keep decoded values in.
	Memos Memos
	// RangeDeletes counts those made so far, which are costly, and Discards the records
	// that were freed one by one.
	RangeDeletes, Discards int
	// Changes counts the calls of Set and Delete.
	Changes int

	// db is nil if the Tx can only read.
	db *DB
	// base is what such a Tx reads. For any other, see Base.
	base *View
	// slots has the records that the Tx has met, and that are not in the cache.
	slots map[string]*slot

	// loads counts the records that were looked up in Pebble. loader serves once there are many.
	loads  int
	loader *loader

	// batch is made only when a search has to see the changes, or for a range delete. Keeping it
	// searchable costs more than the rest of a write.
	batch *pebble.Batch
	// unwritten lists the slots that have been marked so. unindexed lists those of which the batch may be
	// wrong about whether the key exists, which a search must know.
	unwritten, unindexed []*slot
	// paidSlots counts the slots that the meter has been charged for.
	paidSlots int
	// heldBytes and misses serve to bound its memory (memory.go).
	heldBytes int
	misses    []*slot
	// savepoints counts those that have been set.
	savepoints uint32
	savepoint  savepoint

	gaps gaps
	// cleared lists the ranges whose space is to be reclaimed after the commit.
	cleared []keyRange
}

// Begin starts a change. Only one may be open at a time.
func (db *DB) Begin() *Tx {
	tx := &Tx{db: db, gaps: db.gaps}
	db.gaps = gaps{} // the Tx changes them in place, so only its commit gives them back
	return tx
}

// End releases a Tx from Begin, committed or not.
func (tx *Tx) End() {
	tx.db.cache.undoChanges()
	if tx.loader != nil {
		tx.loader.close()
	}
	if tx.batch != nil {
		_ = tx.batch.Close() // it fails only if called twice
	}
	if tx.base != nil {
		tx.base.Close()
	}
}

// Get returns the value of a small record, and keeps it in a slot. The caller may
// change the value in place if it then calls Set.
func (tx *Tx) Get(key []byte) []byte {
	if tx.db == nil {
		return tx.base.get(key, true)
	}
	s := tx.getSlot(key)
	tx.db.cache.copyCommitted(s)
	return s.value
}

// GetToAppend is Get for a caller that changes no byte of the value, and at most adds some. It saves a copy.
func (tx *Tx) GetToAppend(key []byte) []byte {
	if tx.db == nil {
		return tx.base.get(key, true)
	}
	s := tx.getSlot(key)
	s.isAppendedTo = true
	return s.value
}

func (tx *Tx) getSlot(key []byte) *slot {
	s := tx.use(key)
	if s == nil {
		s = tx.addLoadedSlot(key, tx.load(key))
	}
	s.wasAskedAgain = s.wasAskedFor
	s.wasAskedFor = true
	tx.save(s)
	tx.chargeRead(s, key, s.value)
	if s.value == nil {
		tx.noteMiss(s)
	}
	tx.markPaid(s)
	return s
}

// Fetch is Get for values that are too large or too many to keep.
func (tx *Tx) Fetch(key []byte) (value []byte) {
	s := tx.use(key)
	switch {
	case s != nil:
		tx.db.cache.copyCommitted(s)
		tx.save(s)
		value = s.value
	case tx.db == nil:
		value = tx.base.get(key, false)
	default:
		value = tx.load(key)
	}
	tx.chargeRead(s, key, value)
	return value
}

// Set stores value, and keeps its memory.
func (tx *Tx) Set(key, value []byte) {
	s := tx.slotToChange(key)
	knownToExist := s.value != nil
	s.value = value
	tx.chargeWrite(s)
	tx.markChanged(s)
	if !knownToExist {
		tx.gaps = tx.gaps.fill(key)
	}
}

// SetBorrowed is Set for a value that lies in a log entry. One that is small enough to stay cached
// is copied, so that it does not keep the whole log entry in memory.
func (tx *Tx) SetBorrowed(key, value []byte) {
	if len(value) <= maxCachedValueBytes {
		value = bytes.Clone(value)
	}
	tx.Set(key, value)
}

// Delete removes key.
func (tx *Tx) Delete(key []byte) {
	s := tx.slotToChange(key)
	s.value = nil
	tx.chargeWrite(s)
	tx.markChanged(s)
}

// Discard is Delete for a record of sizeBytes whose space must come back even if
// nothing more is written.
func (tx *Tx) Discard(key Key, sizeBytes int) {
	tx.Delete(key)
	tx.Discards++
	tx.Freed(key, sizeBytes)
}

// Freed says that a change to key has left sizeBytes to be reclaimed.
func (tx *Tx) Freed(key Key, sizeBytes int) {
	tx.savepoint.freedBytes += sizeBytes
	r := keyRange{from: key, to: key.With(0), maxBytes: uint64(sizeBytes)}
	last := len(tx.cleared) - 1
	if last >= 0 && tx.cleared[last].prefix() == r.prefix() {
		tx.cleared[last] = tx.cleared[last].with(r)
	} else {
		tx.cleared = append(tx.cleared, r)
	}
}

// Every range delete slows all reads until the next flush, so Clear deletes up
// to this much key by key.
const (
	pointDeleteKeys  = 256
	pointDeleteBytes = 512 << 10
)

// Clear removes the keys in [from, to). It looks at the first few, so it suits
// only a range that does not start with many deleted keys.
func (tx *Tx) Clear(from, to []byte) {
	var keys [][]byte
	sizeBytes := 0
	for key, valueBytes := range tx.scanSizes(from, to) {
		sizeBytes += valueBytes
		if len(keys) == pointDeleteKeys || sizeBytes > pointDeleteBytes {
			tx.DeleteRange(from, to)
			return
		}
		keys = append(keys, bytes.Clone(key))
	}
	if len(keys) == 0 {
		return
	}
	for _, key := range keys {
		tx.Delete(key)
	}
	tx.Discards += len(keys)
	tx.cleared = append(tx.cleared, keyRange{from: from, to: to, maxBytes: uint64(sizeBytes)})
}

// DeleteRange removes the keys in [from, to) without reading them.
func (tx *Tx) DeleteRange(from, to []byte) {
	tx.Meter.Charge(meter.RangeDelete + tx.paidSlots/4*meter.Step) // it looks at every slot
	Check(tx.indexedBatch().DeleteRange(from, to, nil))
	tx.RangeDeletes++
	tx.cleared = append(tx.cleared, keyRange{from: from, to: to, maxBytes: unknownBytes})
	tx.clearSlots(from, to)
}
