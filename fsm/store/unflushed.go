package store

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const (
	// A keyFilter takes 1 MiB, and up to keysPerFilter it is wrong for about one key in 200.
	filterWords   = 128 << 10
	keysPerFilter = 4 * filterWords
	// Each range delete slows every read until the next flush, so a flush is started after this many.
	rangeDeletesPerFlush = 64
)

// A keyFilter is a Bloom filter of keys that were set or deleted. Each key sets four bits in one word, so
// that a test costs one cache miss.
type keyFilter struct {
	words [filterWords]atomic.Uint64
	keys  atomic.Int64
	// rangeDeletes counts those that were committed in the same period.
	rangeDeletes int
}

func filterBits(hash uint64) uint64 {
	return 1<<(hash>>40%64) | 1<<(hash>>46%64) | 1<<(hash>>52%64) | 1<<(hash>>58)
}

func (f *keyFilter) mayHave(hash uint64) bool {
	bits := filterBits(hash)
	return f != nil && f.words[hash%filterWords].Load()&bits == bits
}

// unflushedKeys knows which keys may be in Pebble's memtables. Those have no Bloom filter, as tables do, so
// searching them is most of what it costs to look up a key that does not exist.
//
// Only a commit replaces the filters, so the open Tx may use them, and so may a holder of DB.committing.
type unflushedKeys struct {
	// recent has the keys since a flush was last started. older, unless nil, has those before, and is
	// needed until flushed is closed.
	recent, older *keyFilter
	flushed       <-chan struct{}
}

func (u *unflushedKeys) add(key []byte) {
	hash := xxhash.Sum64(key)
	if !u.recent.mayHave(hash) {
		u.recent.words[hash%filterWords].Or(filterBits(hash))
		u.recent.keys.Add(1)
	}
}

// An unflushedSet is what unflushedKeys knew at one moment. Any goroutine may use it.
type unflushedSet struct {
	recent, older   *keyFilter
	hasRangeDeletes bool
}

func (u *unflushedKeys) now() unflushedSet {
	return unflushedSet{u.recent, u.older, u.recent.rangeDeletes > 0 || u.older != nil && u.older.rangeDeletes > 0}
}

func (u unflushedSet) mayHave(key []byte) bool {
	hash := xxhash.Sum64(key)
	return u.recent.mayHave(hash) || u.older.mayHave(hash)
}

// flushIfDue counts the range deletes of a commit. It starts a flush once there are enough of those, or once
// the filter is full, unless its last flush is still running or flushes are failing.
func (db *DB) flushIfDue(rangeDeletes int) {
	u := &db.unflushed
	u.recent.rangeDeletes += rangeDeletes
	if u.older != nil {
		select {
		case <-u.flushed:
			u.older = nil
		default:
			return
		}
	}
	isDue := u.recent.rangeDeletes >= rangeDeletesPerFlush || u.recent.keys.Load() >= keysPerFilter
	if isDue && db.jobs.flush.failure().Err() == nil {
		flushed, err := db.pebble.AsyncFlush()
		Check(err)
		*u = unflushedKeys{recent: new(keyFilter), older: u.recent, flushed: flushed}
	}
}
