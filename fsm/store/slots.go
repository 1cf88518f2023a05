package store

import "maps"

// The next log entry is likely to need the same records as this one, so a Tx that commits passes
// on the slots that are small and in use.
const (
	// If a Tx ends with more slots than this, it passes on none.
	maxCachedSlots = 1024
	// maxCachedValueBytes is the size of the largest value that is passed on.
	maxCachedValueBytes = 20 << 10
	// A slot that none of the last maxIdleTxs has used is dropped.
	maxIdleTxs = 16
)

// A slot holds a key's value in memory, or nil if the key is absent.
type slot struct {
	key   string
	value []byte
	// unwritten means that the batch lacks the latest change. unindexed means that it may also
	// be wrong about whether the key exists, which a search must know.
	unwritten, unindexed bool

	// usedIn is the number of the last Tx that used the slot.
	usedIn uint64
	// paidIn is that of the last Tx whose meter was charged for looking the record up.
	paidIn uint64
	// writtenIn is that of the last Tx whose meter was charged for writing it, at up to paidBytes.
	writtenIn uint64
	paidBytes int
	// changedIn is that of the last Tx that set or deleted it.
	changedIn uint64

	// savedFor is the number of the last savepoint that kept its value, and changedAfter that of the
	// savepoint under which it was last changed.
	savedFor, changedAfter uint64
}

func (tx *Tx) addSlot(key, value []byte) *slot {
	s := &slot{key: string(key), usedIn: tx.db.txNumber}
	tx.setValue(s, value)
	tx.slots[s.key] = s
	return s
}

func (tx *Tx) setValue(s *slot, value []byte) {
	s.value = value
	if len(value) > maxCachedValueBytes {
		tx.hasLargeSlot = true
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

// passOnCaches gives the gaps, and the slots that are worth keeping, to the next Tx.
func (tx *Tx) passOnCaches() {
	tx.db.gaps = tx.gaps
	if len(tx.slots) > maxCachedSlots {
		return
	}
	// Going through the slots takes time, so most commits leave it out.
	now := tx.db.txNumber
	if tx.hasLargeSlot || now%maxIdleTxs == 0 || len(tx.slots) > maxCachedSlots/2 {
		maps.DeleteFunc(tx.slots, func(_ string, s *slot) bool { return !s.isWorthCaching(now) })
	}
	tx.db.cachedSlots = tx.slots
}

func (s *slot) isWorthCaching(txNumber uint64) bool {
	if s.value == nil {
		return s.usedIn >= txNumber
	}
	return s.usedIn+maxIdleTxs >= txNumber && len(s.value) <= maxCachedValueBytes
}
