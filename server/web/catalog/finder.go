package catalog

import (
	"cmp"
	"slices"
	"sync"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
)

const (
	// maxKeysScanned bounds the time of one request.
	maxKeysScanned = 200_000
	// The names of one kind that a pass remembers may take maxKindBytes, at nameOverheadBytes more than their length.
	maxKindBytes      = 4 << 20
	nameOverheadBytes = 64
)

// A finder finds the keys that are queues. Job frameworks keep a hash for each job, so there
// can be far more keys than one request may scan. Each request then goes on from where the last
// stopped, and the names found are remembered. Any goroutine may use it.
type finder struct {
	// scanLimit is the number of keys that one request may scan.
	scanLimit int64

	mu sync.Mutex
	// next is where the next scan begins.
	next Cursor
	// thisPass has the keys before that place, and lastPass all that the pass before found.
	thisPass, lastPass candidates
}

// candidates are keys that are, or lately were, of interest. Each kind has its own bound, so that many
// of one kind cannot hide the others.
type candidates struct {
	streams, lists names
	// markers have names that suggest a job framework.
	markers names
}

type names struct {
	keys      []command.Key
	sizeBytes int
}

func (n *names) add(db int, name []byte) {
	if !n.isFull() {
		n.keys = append(n.keys, command.Key{DB: db, Name: string(name)})
		n.sizeBytes += nameOverheadBytes + len(name)
	}
}

func (n names) isFull() bool { return n.sizeBytes >= maxKindBytes }

func (n names) union(other names) names {
	keys := slices.Concat(n.keys, other.keys)
	slices.SortFunc(keys, func(a, b command.Key) int { return cmp.Or(a.DB-b.DB, cmp.Compare(a.Name, b.Name)) })
	return names{keys: slices.Compact(keys)}
}

func (c *candidates) consider(db int, key keyspace.Listing) (more bool) {
	switch {
	case key.Type == keyspace.Stream:
		c.streams.add(db, key.Name)
	case key.Type == keyspace.List && !isBullJobLog(key.Name):
		c.lists.add(db, key.Name)
	}
	if isMarker(key.Name, key.Type) {
		c.markers.add(db, key.Name)
	}
	return true
}

// find reports whether it has returned all the candidates.
func (f *finder) find(tx *store.Tx) (found candidates, isComplete bool) {
	if countKeys(tx) <= f.scanLimit {
		scan(tx, Cursor{}, f.scanLimit, found.consider)
		return found, !found.streams.isFull() && !found.lists.isFull() && !found.markers.isFull()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var hasEnded bool
	f.next, hasEnded = scan(tx, f.next, f.scanLimit, f.thisPass.consider)
	if hasEnded {
		f.lastPass = f.thisPass
		f.thisPass = candidates{}
	}
	return candidates{
		streams: f.thisPass.streams.union(f.lastPass.streams),
		lists:   f.thisPass.lists.union(f.lastPass.lists),
		markers: f.thisPass.markers.union(f.lastPass.markers),
	}, false
}

func countKeys(tx *store.Tx) (keys int64) {
	for db := range command.Databases {
		keys += keyspace.Open(tx, db).Counts().Keys
	}
	return keys
}
