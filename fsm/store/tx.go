package store

import (
	"bytes"
	"iter"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"quorill/fsm/meter"
)

// Every range delete slows all reads until the next flush, so Clear deletes up
// to this much key by key.
const (
	pointDeleteKeys  = 256
	pointDeleteBytes = 512 << 10
)

// A Tx inherits up to so many records, of up to that size, that one of the last few used.
const maxInherited, maxInheritedBytes, inheritedFor = 1024, 20 << 10, 16

// A Tx reads the state and, if it came from Begin, changes it atomically. Values
// are never empty; nil means absent. Its methods raise a Fault on any error.
//
// A packed log entry changes the same few records thousands of times, so a Tx
// keeps their newest values in memory and writes each at most twice. The next entry
// is likely to need the same ones, so it inherits those that are small and in use.
type Tx struct {
	db     *DB
	reader pebble.Reader
	base   *View
	slots  map[string]*slot
	// batch is made only when a search has to see the changes, or at the commit. Keeping it
	// searchable costs more than the rest of a write.
	batch *pebble.Batch
	// These list the slots that have been marked so.
	unwritten, unindexed []*slot
	holdsLarge           bool
	gaps                 gaps
	// Memo is for the user of the Tx to keep one decoded value in.
	Memo    Memo
	cleared []keyRange
	// RangeDeletes counts those made so far, which are costly, and Discards the records
	// that were freed one by one.
	RangeDeletes, Discards int
	// Meter, unless nil, is charged for all that the Tx does. It has paid for so many slots.
	Meter     *meter.Meter
	paidSlots int
}

// A slot holds a key's value, or nil if the key is absent.
type slot struct {
	key   string
	value []byte
	// unwritten means that the batch lacks the latest change. unindexed means that it may also
	// be wrong about whether the key exists, which a search cannot do without.
	unwritten, unindexed bool
	// usedIn is the number of the last Tx that used it.
	usedIn uint64
	// These are the last that paid to keep it, and to write it with up to paidBytes.
	paidIn, writtenIn uint64
	paidBytes         int
}

// A Memo is a decoded value, with the name by which it was found.
type Memo interface {
	Is(db int, name []byte) bool
}

// Begin starts a change. Only one may be open at a time.
func (db *DB) Begin() *Tx {
	tx := &Tx{db: db, reader: db.pebble, slots: db.inherited, gaps: db.gaps}
	// One that is not committed may have changed them, and so leaves none.
	if db.inherited, db.gaps = nil, nil; tx.slots == nil {
		tx.slots = map[string]*slot{}
	}
	db.transactions++
	return tx
}

func (tx *Tx) bequeath() {
	if tx.db.gaps = tx.gaps; len(tx.slots) > maxInherited {
		return
	}
	if now := tx.db.transactions; tx.holdsLarge || now%inheritedFor == 0 || len(tx.slots) > maxInherited/2 {
		maps.DeleteFunc(tx.slots, func(_ string, s *slot) bool {
			return s.usedIn+inheritedFor < now || len(s.value) > maxInheritedBytes || s.value == nil && s.usedIn < now
		})
	}
	tx.db.inherited = tx.slots
}

func (tx *Tx) remember(key, value []byte) *slot {
	s := &slot{key: string(key), value: value, usedIn: tx.db.transactions}
	tx.slots[s.key], tx.holdsLarge = s, tx.holdsLarge || len(value) > maxInheritedBytes
	return s
}

// Commit makes the changes visible, and returns their size.
func (tx *Tx) Commit() (sizeBytes int) {
	tx.writeAll()
	tx.bequeath()
	sizeBytes = tx.batch.Len()
	tx.commitBatch()
	tx.db.rangeDeletes += tx.RangeDeletes
	if tx.db.rangeDeletes >= rangeDeletesPerFlush && tx.db.jobs.flush.failure().Err() == nil {
		tx.db.rangeDeletes = 0
		_, err := tx.db.pebble.AsyncFlush()
		Check(err)
	}
	return sizeBytes
}

func (tx *Tx) commitBatch() {
	tx.db.committing.Lock()
	defer tx.db.committing.Unlock()
	Check(tx.batch.Commit(pebble.NoSync))
	tx.db.cleared.note(tx.cleared, true)
}

// End releases a Tx from Begin, committed or not.
func (tx *Tx) End() {
	if tx.batch != nil {
		_ = tx.batch.Close() // it fails only if called twice
	}
	if tx.base != nil {
		tx.base.Close()
	}
}

// Get returns the value of a small record, and remembers it. The caller may
// change the value in place if it then calls Set.
func (tx *Tx) Get(key []byte) []byte {
	if tx.slots == nil {
		return get(tx.reader, key)
	}
	s := tx.slots[string(key)]
	if s == nil {
		s = tx.remember(key, tx.committed(key))
	}
	s.usedIn = tx.db.transactions
	tx.chargeRead(s, key, s.value)
	tx.markPaid(s)
	return s.value
}

// Fetch is Get for values that are too large or too many to remember.
func (tx *Tx) Fetch(key []byte) (value []byte) {
	s := tx.slots[string(key)]
	if s != nil {
		value = s.value
	} else {
		value = tx.committed(key)
	}
	tx.chargeRead(s, key, value)
	return value
}

// Set stores value, and keeps its memory.
func (tx *Tx) Set(key, value []byte) {
	s := tx.slots[string(key)]
	existed := s != nil && s.value != nil
	if s == nil {
		s = tx.remember(key, value)
	}
	s.value, s.usedIn = value, tx.db.transactions
	tx.holdsLarge = tx.holdsLarge || len(value) > maxInheritedBytes
	tx.chargeWrite(s)
	tx.markUnwritten(s)
	if !existed {
		tx.markUnindexed(s)
		tx.gaps = tx.gaps.fill(key)
	}
}

// SetBorrowed is Set for a value that lies in a log entry, which it must not keep alive.
func (tx *Tx) SetBorrowed(key, value []byte) {
	if len(value) <= maxInheritedBytes {
		value = bytes.Clone(value)
	}
	tx.Set(key, value)
}

// Delete removes key.
func (tx *Tx) Delete(key []byte) {
	s := tx.slots[string(key)]
	if s == nil {
		s = tx.remember(key, nil)
	}
	s.value = nil
	tx.chargeWrite(s)
	tx.markUnwritten(s)
	tx.markUnindexed(s)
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
	r := keyRange{from: key, to: key.With(0), maxBytes: uint64(sizeBytes)}
	if last := len(tx.cleared) - 1; last >= 0 && tx.cleared[last].run() == r.run() {
		tx.cleared[last] = tx.cleared[last].with(r)
	} else {
		tx.cleared = append(tx.cleared, r)
	}
}

// Clear removes the keys in [from, to). It looks at the first few, so it suits
// only a range that does not start with many deleted keys.
func (tx *Tx) Clear(from, to []byte) {
	var keys [][]byte
	size := 0
	for key, value := range tx.Scan(from, to) {
		if size += len(value); len(keys) == pointDeleteKeys || size > pointDeleteBytes {
			tx.DeleteRange(from, to)
			return
		}
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		tx.Delete(key)
	}
	if tx.Discards += len(keys); keys != nil {
		tx.cleared = append(tx.cleared, keyRange{from: from, to: to, maxBytes: uint64(size)})
	}
}

// DeleteRange removes the keys in [from, to) without reading them.
func (tx *Tx) DeleteRange(from, to []byte) {
	tx.Meter.Charge(meter.RangeDelete + tx.paidSlots/4*meter.Step) // it looks at every slot
	Check(tx.indexedBatch().DeleteRange(from, to, nil))
	tx.RangeDeletes++
	tx.cleared = append(tx.cleared, keyRange{from: from, to: to, maxBytes: unknownBytes})
	for key, s := range tx.slots {
		if key >= string(from) && key < string(to) {
			s.unwritten, s.unindexed = false, false
			delete(tx.slots, key)
		}
	}
}

// Scan yields the keys in [from, to) in order, with their values. Both are valid
// only until the next step.
func (tx *Tx) Scan(from, to []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		tx.Meter.Charge(meter.Seek)
		for key, value := range tx.walk(from, to, (*pebble.Iterator).First) {
			tx.chargeFound(key, value)
			if !yield(key, value) {
				return
			}
		}
	}
}

func (tx *Tx) walk(from, to []byte, start func(*pebble.Iterator) bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if bytes.Compare(from, to) >= 0 {
			return
		}
		tx.index()
		it, err := tx.reader.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
		Check(err)
		// Close returns the error, such as a bad checksum, that ended the walk early.
		defer func() { Check(it.Close()) }()
		for ok := start(it); ok; ok = it.Next() {
			value, err := it.ValueAndErr()
			Check(err)
			if s := tx.slots[string(it.Key())]; s != nil {
				value = s.value
			}
			if !yield(it.Key(), value) {
				return
			}
		}
	}
}
