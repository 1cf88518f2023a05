package store

import "quorill/fsm/meter"

// A record costs most at its first use in a Tx. Whether a use is the first goes by marks that the Tx
// itself has set in the slot, and not by whether there is a slot: which ones were cached from earlier
// log entries differs between replicas, and the charges must not.

// chargeRead is for a record that was asked for by key. s is its slot, or nil.
func (tx *Tx) chargeRead(s *slot, key, value []byte) {
	if !tx.Meter.IsRunning() {
		return
	}
	if s != nil && s.paid {
		tx.Meter.Charge(meter.Step + (len(key)+len(value))/meter.ReusedBytesPerUnit)
		return
	}
	tx.Meter.Charge(meter.Lookup + (len(key)+len(value))/meter.ReadBytesPerUnit)
}

// markPaid makes later reads of a slot in this Tx cheap.
func (tx *Tx) markPaid(s *slot) {
	if tx.Meter.IsRunning() && !s.paid {
		s.paid = true
		tx.paidSlots++
		tx.noteFirstUse(s)
	}
}

// chargeWrite is for a slot that has been set, or deleted if it has no value. Setting it again in
// the same Tx costs little, except for the bytes by which it has grown.
func (tx *Tx) chargeWrite(s *slot) {
	if !tx.Meter.IsRunning() {
		return
	}
	tx.markPaid(s)
	sizeBytes := len(s.key) + len(s.value)
	if s.value != nil && s.writePaid {
		grownBytes := max(0, sizeBytes-int(s.paidBytes))
		tx.Meter.Charge(meter.Step + sizeBytes/meter.ReusedBytesPerUnit + grownBytes/meter.WrittenBytesPerUnit)
		tx.noteWritten(grownBytes)
		s.paidBytes = max(s.paidBytes, int32(sizeBytes))
		return
	}
	s.paidBytes = int32(sizeBytes)
	tx.noteWritten(sizeBytes)
	s.writePaid = s.value != nil
	tx.Meter.Charge(meter.Write + sizeBytes/meter.WrittenBytesPerUnit)
}

// chargeFound is for a record that a search has come to.
func (tx *Tx) chargeFound(key []byte, valueBytes int) {
	tx.Meter.Charge(2*meter.Step + (len(key)+valueBytes)/meter.ReadBytesPerUnit)
}
