package store

import (
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// A Tx keeps its changes in slots, and copies them to Pebble as late as it can.

const (
	// maxKeptBatchBytes bounds the buffer that is kept from one commit to the next.
	maxKeptBatchBytes = 4 << 20
	// The cache is written back in batches of about writeBackBytes.
	writeBackBytes = 1 << 20
	// recordOverheadBytes is the most that a batch adds to a key and a value.
	recordOverheadBytes = 11
	// One Tx adds at most maxAdmittedBytes to the cache, so that a large one does not displace all of it.
	maxAdmittedBytes = recordCacheBytes / 4
	// maxUsualSlots bounds DB.usualSlots.
	maxUsualSlots = 4096
)

// Commit makes the changes visible, and returns the size of those that went to Pebble.
func (tx *Tx) Commit() (sizeBytes int) {
	db := tx.db
	db.committing.Lock()
	defer db.committing.Unlock()
	db.endCurrentView()

	tx.admitSlots()
	writes := tx.chooseWrites()
	db.cache.keepChanges()
	writes = db.cache.evict(db.maxCacheBytes, writes)
	sizeBytes = tx.write(writes)

	db.gaps = tx.gaps
	db.usualSlots = min(len(tx.slots), maxUsualSlots)
	db.cleared.note(tx.cleared, true)
	db.flushIfDue(tx.RangeDeletes)
	return sizeBytes
}

// admitSlots gives the cache those of the Tx's own slots that are likely to be used again, and has it forget
// what views have read of the records.
func (tx *Tx) admitSlots() {
	c := &tx.db.cache
	if tx.RangeDeletes > 0 {
		c.forgetReads()
	}
	roomBytes := maxAdmittedBytes
	for _, s := range tx.slots {
		isAdmitted := roomBytes > 0 && tx.isWorthCaching(s)
		if isAdmitted || s.changed {
			c.forgetRead(s.key)
		}
		if isAdmitted {
			roomBytes -= slotOverheadBytes + len(s.key) + len(s.value)
			c.add(s)
		}
	}
}

// isWorthCaching is false for the records that a large Tx has created, since a flood of new keys would
// displace the busy ones. Such a record is cached at its next use.
func (tx *Tx) isWorthCaching(s *slot) bool {
	const fewSlots, manySlots, smallValueBytes = 16, 512, 256
	if s.value == nil {
		// Most names that are not found are never asked for again.
		return s.stored == absent && !s.changed && (s.wasAskedAgain || len(tx.slots) <= fewSlots)
	}
	if s.wasAskedFor && s.stored == present {
		return len(s.value) <= maxCachedValueBytes
	}
	// This lets in a record that every Tx sets and none reads, and a job's lock, which is soon needed again.
	return len(tx.slots) <= manySlots && len(s.value) <= smallValueBytes
}

// chooseWrites returns the changed slots that must go to Pebble now. It leaves the others dirty in the cache.
func (tx *Tx) chooseWrites() []*slot {
	c := &tx.db.cache
	if tx.batch != nil {
		for _, s := range c.lent {
			if s.inBatch {
				c.markClean(s)
			}
		}
	}
	writes := tx.unwritten[:0]
	for _, s := range tx.unwritten {
		isNeedless := !s.unwritten || s.value == nil && s.stored == absent
		s.unwritten = false // a slot can be listed twice
		if isNeedless || tx.db.checkpoints == 0 && c.holdBack(s) {
			continue
		}
		c.markClean(s)
		writes = append(writes, s)
	}
	return writes
}

// write commits the Tx's batch, if it has one, and then the values of slots, as one change to Pebble.
func (tx *Tx) write(slots []*slot) (sizeBytes int) {
	if tx.batch == nil && len(slots) == 0 {
		return 0
	}
	if tx.batch != nil {
		sizeBytes = tx.batch.Len()
	}
	for _, s := range slots {
		sizeBytes += len(s.key) + len(s.value) + recordOverheadBytes
	}
	batch := tx.batchToCommit(sizeBytes)
	sortByKey(slots)
	for _, s := range slots {
		tx.db.addToBatch(batch, s.key, s.value)
	}
	commitBatch(batch)
	return sizeBytes
}

// batchToCommit returns a batch that has all of the Tx's own, and is to grow to sizeBytes.
func (tx *Tx) batchToCommit(sizeBytes int) *pebble.Batch {
	switch {
	case sizeBytes <= maxKeptBatchBytes:
		if tx.batch != nil {
			Check(tx.db.batch.Apply(tx.batch, nil)) // the copy costs less than indexing the rest
		}
		return tx.db.batch
	case tx.batch != nil:
		return tx.batch
	default:
		return tx.db.pebble.NewBatchWithSize(batchrepr.HeaderLen + sizeBytes)
	}
}

// sortByKey makes slots cheaper to write, because Pebble looks for each key's place from that of the last.
func sortByKey(slots []*slot) {
	slices.SortFunc(slots, func(a, b *slot) int { return strings.Compare(a.key, b.key) })
}

// addToBatch adds a record, or its deletion if value is nil.
func (db *DB) addToBatch(batch *pebble.Batch, key string, value []byte) {
	var op *pebble.DeferredBatchOp
	if value == nil {
		op = batch.DeleteDeferred(len(key))
	} else {
		op = batch.SetDeferred(len(key), len(value))
		copy(op.Value, value)
	}
	copy(op.Key, key)
	db.unflushed.add(op.Key)
	Check(op.Finish())
}

// commitBatch leaves the batch ready for reuse.
func commitBatch(batch *pebble.Batch) {
	Check(batch.Commit(pebble.NoSync))
	batch.Reset()
}

// writeBack gives Pebble all of the committed state. A Tx may be open. The caller holds db.committing.
func (db *DB) writeBack() {
	c := &db.cache
	if len(c.dirty) == 0 {
		return
	}
	sortByKey(c.dirty)
	for _, s := range c.dirty {
		c.mu.Lock()
		db.addToBatch(db.batch, s.key, s.committedValue())
		c.mu.Unlock()
		s.isDirty = false
		if db.batch.Len() >= writeBackBytes {
			commitBatch(db.batch)
		}
	}
	commitBatch(db.batch)
	clear(c.dirty)
	c.dirty = c.dirty[:0]
}

// markChanged notes that a slot's value has been set.
func (tx *Tx) markChanged(s *slot) {
	if !s.unwritten {
		s.unwritten = true
		tx.unwritten = append(tx.unwritten, s)
	}
	if !s.unindexed && s.stored != presenceOf(s.value) {
		s.unindexed = true
		tx.unindexed = append(tx.unindexed, s)
	}
}

// indexedBatch returns the batch, through which all searches go from now on.
func (tx *Tx) indexedBatch() *pebble.Batch {
	if tx.batch == nil {
		tx.batch = tx.db.pebble.NewIndexedBatch()
	}
	return tx.batch
}

// index makes the batch right about which keys exist in [from, to). Their values there may be older.
func (tx *Tx) index(from, to []byte) {
	// Keys outside the range are left for later, unless that would give each search many to go through.
	const maxLeft = 64
	takesAll := len(tx.unindexed) > maxLeft
	tx.unindexed = slices.DeleteFunc(tx.unindexed, func(s *slot) bool {
		if s.stored != presenceOf(s.value) {
			if !takesAll && !s.isIn(from, to) {
				return false
			}
			tx.db.addToBatch(tx.indexedBatch(), s.key, s.value)
			s.stored = presenceOf(s.value)
			s.inBatch = true
			s.unwritten = false
		}
		s.unindexed = false
		return true
	})
}
