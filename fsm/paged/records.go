package paged

import (
	"encoding/binary"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A container with more numbered records than this is dropped by a range delete, without being read.
const pointDropRecords = 128

// records stores one Dict or Sorted:
//
//	prefix m           the header, which is all that a small container needs
//	prefix n number    a page of a tree, or a long text
//	prefix i ...       the index of a Sorted
//
// Pages are only ever looked up by key, so no read steps over deleted ones. A number is never used twice.
type records struct {
	tx     *store.Tx
	prefix store.Key
	// lastNumber is the last that was given out. Zero is never a record's number.
	lastNumber uint64
	// count is how many numbered records exist.
	count int64
}

func (rs *records) headerKey() store.Key { return rs.prefix.With('m') }

func (rs *records) key(number uint64) store.Key {
	key := append(make(store.Key, 0, len(rs.prefix)+1+8), rs.prefix...)
	return binary.BigEndian.AppendUint64(append(key, 'n'), number)
}

// openHeader reads the counters, and returns a reader for the rest of the header.
func (rs *records) openHeader() wire.Reader {
	r := wire.NewReader(rs.tx.Get(rs.headerKey()))
	rs.lastNumber = r.Uint()
	rs.count = r.Int()
	return *r
}

// newHeader starts a header, with room for its numbers and for bodyBytes more.
func (rs *records) newHeader(bodyBytes int) []byte {
	const usualNumberBytes = 32
	b := make([]byte, 0, usualNumberBytes+bodyBytes)
	b = wire.AppendUint(b, rs.lastNumber)
	return wire.AppendInt(b, rs.count)
}

// allocate returns the number for a record that the caller then stores.
func (rs *records) allocate() uint64 {
	rs.lastNumber++
	rs.count++
	return rs.lastNumber
}

func (rs *records) free(number uint64, sizeBytes int) {
	rs.count--
	rs.tx.Discard(rs.key(number), sizeBytes)
}

func (rs *records) saveHeader(header []byte) {
	rs.tx.Meter.Charge(len(header) / copiedBytesPerUnit)
	rs.tx.Set(rs.headerKey(), header)
}

// areMany reports whether a range delete is cheaper than freeing the records one by one.
func (rs *records) areMany() bool { return rs.count > pointDropRecords }

func (rs *records) dropUnread() { rs.tx.DeleteRange(rs.prefix, rs.prefix.End()) }

func (rs *records) dropHeader() {
	key := rs.headerKey()
	rs.tx.Discard(key, len(rs.tx.Get(key)))
}
