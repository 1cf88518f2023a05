package store

// A script can run for many times the meter's usual budget, so that alone does not bound the memory of
// its Tx. This file estimates the memory, by the same marks as the charges, and so alike on all replicas.

const (
	// slotOverheadBytes is for the slot itself, and its places in the map and the lists.
	slotOverheadBytes = 160
	// A Tx that has paid for more than manySlots keeps only the latest maxMisses of the slots that say
	// that a record is absent. Deleting a job looks for many keys that most jobs do not have.
	manySlots = 16 << 10
	maxMisses = 1024
)

// HeldBytes estimates the memory that the records of a metered Tx will have taken by its commit.
func (tx *Tx) HeldBytes() int { return tx.heldBytes }

// noteFirstUse is for a slot that the Tx has just paid for.
func (tx *Tx) noteFirstUse(s *slot) {
	tx.heldBytes += slotOverheadBytes
	if s.changed {
		return
	}
	tx.heldBytes += len(s.key) + len(s.value)
}

// noteWritten counts bytes that are in a slot, and will be in the batch too.
func (tx *Tx) noteWritten(sizeBytes int) { tx.heldBytes += 2 * sizeBytes }

// noteReplaced is for a slot that is about to change. It lets go of a value that was only read.
func (tx *Tx) noteReplaced(s *slot) {
	if s.paid && !s.changed {
		tx.heldBytes -= len(s.key) + len(s.value)
	}
}

// noteMiss is for the slot of an absent record, before the Tx pays for it.
func (tx *Tx) noteMiss(s *slot) {
	if tx.paidSlots <= manySlots || s.paid || !tx.Meter.IsRunning() {
		return
	}
	if len(tx.misses) == maxMisses {
		tx.forgetMisses()
	}
	tx.misses = append(tx.misses, s)
}

func (tx *Tx) forgetMisses() {
	for _, s := range tx.misses {
		if s.paid && !s.changed {
			s.paid = false
			delete(tx.slots, s.key)
			tx.heldBytes -= slotOverheadBytes + len(s.key)
			tx.paidSlots--
		}
	}
	tx.misses = tx.misses[:0]
}
