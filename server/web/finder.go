package web

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

const (
	// The names that one pass remembers may take maxPassBytes, at nameOverheadBytes more than their length.
	maxPassBytes      = 4 << 20
	nameOverheadBytes = 64
)

// A streamFinder finds the streams among the keys. Job frameworks keep a hash for each job, so there
// can be far more keys than one request may scan. Each request then goes on from where the last
// stopped, and the names found are remembered. Any goroutine may use it.
type streamFinder struct {
	// scanLimit is the number of keys that one request may scan.
	scanLimit int64

	mu sync.Mutex
	// db and cursor are where the next scan begins.
	db     int
	cursor uint64
	// thisPass has the streams before that place, and lastPass all that the pass before found.
	thisPass, lastPass []command.Key
	thisPassBytes      int
}

// find returns keys that are, or lately were, streams. It reports whether those are all the streams.
func (f *streamFinder) find(view fsm.View) (streams iter.Seq[command.Key], isComplete bool) {
	var keys int64
	for db := range command.Databases {
		keys += keyspace.Open(view.Read(), db).Counts().Keys
	}
	if keys <= f.scanLimit {
		return allStreams(view), true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scanOn(view)
	found := slices.Concat(f.thisPass, f.lastPass)
	slices.SortFunc(found, func(a, b command.Key) int { return cmp.Or(a.DB-b.DB, cmp.Compare(a.Name, b.Name)) })
	return slices.Values(slices.Compact(found)), false
}

func allStreams(view fsm.View) iter.Seq[command.Key] {
	return func(yield func(command.Key) bool) {
		for db := range command.Databases {
			for key := range keyspace.Open(view.Read(), db).Keys(0) {
				if key.Type == keyspace.Stream && !yield(command.Key{DB: db, Name: string(key.Name)}) {
					return
				}
			}
		}
	}
}

// scanOn scans up to the limit, or to the end of the pass. The caller holds f.mu.
func (f *streamFinder) scanOn(view fsm.View) {
	var scanned int64
	for ; f.db < command.Databases; f.db++ {
		for key := range keyspace.Open(view.Read(), f.db).Keys(f.cursor) {
			// Several keys can share a cursor, so the scan cannot stop among those.
			if scanned >= f.scanLimit && key.Cursor != f.cursor {
				f.cursor = key.Cursor
				return
			}
			scanned++
			f.cursor = key.Cursor
			if key.Type == keyspace.Stream && f.thisPassBytes < maxPassBytes {
				f.thisPass = append(f.thisPass, command.Key{DB: f.db, Name: string(key.Name)})
				f.thisPassBytes += nameOverheadBytes + len(key.Name)
			}
		}
		f.cursor = 0
	}
	f.db = 0
	f.lastPass = f.thisPass
	f.thisPass = nil
	f.thisPassBytes = 0
}
