package store

import "bytes"

// A savepoint is given up once the changes after it have cost this much, since copying and restoring
// records is work that the meter does not see.
const (
	maxSavepointWork       = 200_000
	maxSavepointFreedBytes = 1 << 20
)

// A savepoint keeps what is needed to undo the changes that a Tx makes after it.
type savepoint struct {
	// number tells it from all others of the Tx. It is zero while there is none.
	number uint32
	saved  []savedSlot
	// spent and discards are the meter's reading and Tx.Discards when it was set.
	spent      int64
	discards   int
	freedBytes int
}

// A savedSlot is what a record held at the savepoint.
type savedSlot struct {
	slot  *slot
	value []byte
	// isOnDisk is set if the record had no slot, so that its value is still the committed one.
	isOnDisk bool
}

// SetSavepoint lets RollBack undo the changes from now on. Until ReleaseSavepoint, each record is
// copied at its first use, because a value may be changed in place. The Tx must have a meter.
func (tx *Tx) SetSavepoint() {
	tx.savepoints++
	tx.savepoint = savepoint{
		number: tx.savepoints, saved: tx.savepoint.saved[:0], spent: tx.Meter.Spent(), discards: tx.Discards,
	}
	tx.Memos.Clear() // they would reach records without the Tx seeing it
}

// ReleaseSavepoint keeps the changes, if there is a savepoint.
func (tx *Tx) ReleaseSavepoint() { tx.savepoint.number = 0 }

// RollBack undoes the changes since the savepoint and releases it. It reports false, and undoes
// nothing, if there is no savepoint or the changes were too large. That is the same on all replicas.
func (tx *Tx) RollBack() (ok bool) {
	if !tx.canRollBack() {
		return false
	}
	for _, saved := range tx.savepoint.saved {
		s := saved.slot
		if s.changedAfter != tx.savepoint.number {
			continue
		}
		if saved.isOnDisk {
			saved.value = get(tx.db.pebble, []byte(s.key))
		}
		s.value = saved.value
		tx.markChanged(s)
		tx.gaps = tx.gaps.fill([]byte(s.key))
	}
	tx.Discards = tx.savepoint.discards
	tx.Memos.Clear()
	tx.ReleaseSavepoint()
	return true
}

// canRollBack is false after any range delete in the Tx. One after the savepoint has kept nothing, and
// one before it means that a record without a slot need not have its committed value.
func (tx *Tx) canRollBack() bool {
	sp := &tx.savepoint
	return sp.number != 0 && tx.RangeDeletes == 0 &&
		tx.Meter.Spent()-sp.spent <= maxSavepointWork && sp.freedBytes <= maxSavepointFreedBytes
}

// save copies a slot's value before a caller gets the chance to change it.
func (tx *Tx) save(s *slot) {
	sp := &tx.savepoint
	if sp.number == 0 || s.savedFor == sp.number || !tx.canRollBack() {
		return
	}
	s.savedFor = sp.number
	sp.saved = append(sp.saved, savedSlot{slot: s, value: bytes.Clone(s.value)})
}

// slotToChange returns the slot of a record that is about to be set or deleted. If it is new, its
// value is nil whether or not the record exists.
func (tx *Tx) slotToChange(key []byte) *slot {
	sp := &tx.savepoint
	s := tx.use(key)
	if s == nil {
		s = tx.addSlot(key, nil, unknown)
		if tx.canRollBack() {
			s.savedFor = sp.number
			sp.saved = append(sp.saved, savedSlot{slot: s, isOnDisk: true})
		}
	}
	tx.save(s)
	tx.noteReplaced(s)
	tx.Changes++
	s.changed = true
	s.changedAfter = sp.number
	return s
}
