package store

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble's Get opens each table anew, and skips the Bloom filters of the lowest level. So a Tx that has made
// more than fewLoads lookups keeps iterators for the rest. What a key without a slot holds cannot change
// under them.
const fewLoads = 2

// load looks up a key that has no slot.
func (tx *Tx) load(key []byte) []byte {
	tx.loads++
	if tx.RangeDeletes > 0 || tx.loads <= fewLoads {
		return get(tx.slotlessReader(), key)
	}
	db := tx.db
	db.keyBuffer = append(db.keyBuffer[:0], key...) // the copy lets callers build keys on the stack
	if !db.unflushed.mayHave(key) {
		if tx.tableLoader == nil {
			tx.tableLoader = newIter(db.pebble, &pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: true})
		}
		value := seek(tx.tableLoader, db.keyBuffer)
		if value == nil || !db.unflushed.mayHaveRangeDeletes() {
			return value
		}
	}
	if tx.loader == nil {
		tx.loader = newIter(db.pebble, &pebble.IterOptions{UseL6Filters: true})
	}
	return seek(tx.loader, db.keyBuffer)
}

// slotlessReader returns where to look up a key that has no slot. Every key that the Tx has set or
// deleted has one, so only a range delete makes it worth searching the batch.
func (tx *Tx) slotlessReader() pebble.Reader {
	if tx.RangeDeletes == 0 {
		return tx.db.pebble
	}
	return tx.batch
}

func newIter(from pebble.Reader, options *pebble.IterOptions) *pebble.Iterator {
	it, err := from.NewIter(options)
	Check(err)
	return it
}

// get returns a copy of a key's value, or nil.
func get(from pebble.Reader, key []byte) []byte {
	value, closer, err := from.Get(bytes.Clone(key)) // the copy lets callers build keys on the stack
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	Check(err)
	value = bytes.Clone(value)
	Check(closer.Close()) // only this reports a failure to read a blob file
	return value
}

// seek is get with an iterator.
func seek(it *pebble.Iterator, key []byte) []byte {
	if !it.SeekPrefixGE(key) {
		Check(it.Error())
		return nil
	}
	value, err := it.ValueAndErr()
	Check(err)
	return bytes.Clone(value)
}
