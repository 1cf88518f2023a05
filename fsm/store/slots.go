package store

import "maps"

// A slot holds one record in memory. It belongs either to the cache, or to the Tx that first needed it.
type slot struct {
	key string
	// value is nil if the key is absent. The open Tx may change it in place.
	value []byte
	// committed is the value from before the open Tx, while a cached slot is inUse.
	committed []byte
	inUse     bool

	isCached bool
	// wasUsed is set at each use, and spares the slot once from eviction.
	wasUsed bool
	// isDirty means that Pebble has an older value than the committed one.
	isDirty bool
	// cacheIndex and dirtyIndex are its places in the cache's lists, and cachedBytes what it counts for there.
	cacheIndex, dirtyIndex, cachedBytes int32

	marks
}

// marks say what the open Tx has done with a slot. They are zero between one Tx and the next.
type marks struct {
	// paidBytes is the size at which the meter was charged for writing the record.
	paidBytes int32
	// savedFor is the number of the last savepoint that kept its value, and changedAfter that of the
	// savepoint under which it was last changed.
	savedFor, changedAfter uint32

	// paid and writePaid are set once the meter has been charged for looking it up, and for writing it.
	paid, writePaid bool
	// wasAskedFor is set by Get, wasAskedAgain by a second Get, and changed by Set and Delete.
	wasAskedFor, wasAskedAgain, changed bool

	// isAppendedTo is set by GetToAppend. If such a record is deleted, it is likely to be started again.
	isAppendedTo bool
	// isCopied is set once committed shares no memory with value.
	isCopied bool

	// stored says whether the key exists in Pebble, as amended by the Tx's batch.
	stored presence
	// inBatch means that the batch has changed the record, and unwritten that it lacks the latest change.
	inBatch, unwritten bool
	// unindexed is set while the slot is in Tx.unindexed.
	unindexed bool
}

// A presence says whether a key exists.
type presence uint8

const (
	unknown presence = iota
	absent
	present
)

func presenceOf(value []byte) presence {
	if value == nil {
		return absent
	}
	return present
}

func (s *slot) isIn(from, to []byte) bool { return s.key >= string(from) && s.key < string(to) }

// find returns the slot of a key, or nil. The caller may only read its value.
func (tx *Tx) find(key []byte) *slot {
	if tx.db == nil {
		return nil
	}
	if s := tx.db.cache.slots[string(key)]; s != nil {
		return s
	}
	return tx.slots[string(key)]
}

// use is find for a caller that may replace the value, or append to it.
func (tx *Tx) use(key []byte) *slot {
	s := tx.find(key)
	if s != nil && s.isCached && !s.inUse {
		tx.db.cache.lend(s)
	}
	return s
}

// addSlot makes a slot for a key that has none.
func (tx *Tx) addSlot(key, value []byte, stored presence) *slot {
	if tx.slots == nil {
		tx.slots = make(map[string]*slot, tx.db.usualSlots)
	}
	s := &slot{key: string(key), value: value}
	s.stored = stored
	tx.slots[s.key] = s
	return s
}

// addLoadedSlot is addSlot for a value that was looked up in Pebble.
func (tx *Tx) addLoadedSlot(key, value []byte) *slot {
	return tx.addSlot(key, value, presenceOf(value))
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

// clearSlots makes the slots in [from, to) as if the Tx had never met their records, and those were absent.
func (tx *Tx) clearSlots(from, to []byte) {
	reset := func(s *slot) {
		s.value = nil
		s.marks = marks{stored: absent, inBatch: true}
	}
	for _, s := range tx.slots {
		if s.isIn(from, to) {
			reset(s)
		}
	}
	for s := range tx.db.cache.near(from, to) {
		if s.isIn(from, to) {
			if !s.inUse {
				tx.db.cache.lend(s)
			}
			reset(s)
		}
	}
}
