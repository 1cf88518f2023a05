package store

import "quorill/fsm/meter"

// A record costs most at its first use in a Tx. That goes by marks that the Tx itself has
// set, since which slots it inherited differs between replicas.

// chargeRead is for a record that was asked for by key. s is its slot, or nil.
func (tx *Tx) chargeRead(s *slot, key, value []byte) {
	if !tx.Meter.IsRunning() {
		return
	}
	if s != nil && s.paidIn == tx.db.transactions {
		tx.Meter.Charge(meter.Step + (len(key)+len(value))/meter.ReusedBytesPerUnit)
		return
	}
	tx.Meter.Charge(meter.Lookup + (len(key)+len(value))/meter.ReadBytesPerUnit)
}

// markPaid is for a record that the Tx now keeps.
func (tx *Tx) markPaid(s *slot) {
	if tx.Meter.IsRunning() && s.paidIn != tx.db.transactions {
		s.paidIn = tx.db.transactions
		tx.paidSlots++
	}
}

// chargeWrite is for a slot that has been set, or deleted if it has no value.
func (tx *Tx) chargeWrite(s *slot) {
	if !tx.Meter.IsRunning() {
		return
	}
	tx.markPaid(s)
	size := len(s.key) + len(s.value)
	if s.value != nil && s.writtenIn == tx.db.transactions {
		tx.Meter.Charge(meter.Step + size/meter.ReusedBytesPerUnit + max(0, size-s.paidBytes)/meter.WrittenBytesPerUnit)
		s.paidBytes = max(s.paidBytes, size)
		return
	}
	s.writtenIn, s.paidBytes = 0, size
	if s.value != nil {
		s.writtenIn = tx.db.transactions
	}
	tx.Meter.Charge(meter.Write + size/meter.WrittenBytesPerUnit)
}

// chargeFound is for a record that a search has come to.
func (tx *Tx) chargeFound(key, value []byte) {
	tx.Meter.Charge(2*meter.Step + (len(key)+len(value))/meter.ReadBytesPerUnit)
}
