package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// A Tx keeps its changes in slots, and copies them to Pebble's batch as late as it can.

// recordOverheadBytes is the most that a batch adds to a key and a value.
const recordOverheadBytes = 11

// Commit makes the changes visible, and returns their size.
func (tx *Tx) Commit() (sizeBytes int) {
	tx.writeAll()
	tx.passOnCaches()
	sizeBytes = tx.batch.Len()
	tx.commitBatch()
	tx.db.flushAfterRangeDeletes(tx.RangeDeletes)
	return sizeBytes
}

func (tx *Tx) commitBatch() {
	tx.db.committing.Lock()
	defer tx.db.committing.Unlock()
	Check(tx.batch.Commit(pebble.NoSync))
	tx.db.cleared.note(tx.cleared, true)
}

// flushAfterRangeDeletes counts those of a commit, and starts a flush once there are enough, unless
// flushes are failing.
func (db *DB) flushAfterRangeDeletes(count int) {
	db.unflushedRangeDeletes += count
	if db.unflushedRangeDeletes >= rangeDeletesPerFlush && db.jobs.flush.failure().Err() == nil {
		db.unflushedRangeDeletes = 0
		_, err := db.pebble.AsyncFlush()
		Check(err)
	}
}

func (tx *Tx) markUnwritten(s *slot) {
	if !s.unwritten {
		s.unwritten = true
		tx.unwritten = append(tx.unwritten, s)
	}
}

func (tx *Tx) markUnindexed(s *slot) {
	if !s.unindexed {
		s.unindexed = true
		tx.unindexed = append(tx.unindexed, s)
	}
}

func (s *slot) markWritten() {
	s.unwritten = false
	s.unindexed = false
}

// indexedBatch returns the batch, through which all searches go from now on.
func (tx *Tx) indexedBatch() *pebble.Batch {
	if tx.batch == nil {
		tx.batch = tx.db.pebble.NewIndexedBatch()
		tx.reader = tx.batch
	}
	return tx.batch
}

// writeUnindexed makes tx.reader right about which keys exist. Their values there may be older.
func (tx *Tx) writeUnindexed() {
	for _, s := range tx.unindexed {
		if s.unindexed {
			s.writeTo(tx.indexedBatch())
		}
	}
	tx.unindexed = tx.unindexed[:0]
}

// writeAll completes the batch for the commit.
func (tx *Tx) writeAll() {
	if tx.batch == nil {
		sizeBytes := batchrepr.HeaderLen
		for _, s := range tx.unwritten {
			sizeBytes += len(s.key) + len(s.value) + recordOverheadBytes
		}
		tx.batch = tx.db.pebble.NewBatchWithSize(sizeBytes)
	}
	for _, s := range tx.unwritten {
		if s.unwritten {
			s.writeTo(tx.batch)
		}
	}
}

func (s *slot) writeTo(batch *pebble.Batch) {
	var op *pebble.DeferredBatchOp
	if s.value == nil {
		op = batch.DeleteDeferred(len(s.key))
	} else {
		op = batch.SetDeferred(len(s.key), len(s.value))
		copy(op.Value, s.value)
	}
	copy(op.Key, s.key)
	Check(op.Finish())
	s.markWritten()
}
