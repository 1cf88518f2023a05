package store

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A View is the state at one moment. It pins disk space until closed, and no memory.
//
// All who ask between two commits share one View. Until the next commit it is current, and reads the cache
// and the live database. It gets a Pebble snapshot only if it has to search, or is still open at that
// commit. The cache must be written back for that, so a View should not be kept open without need.
type View struct {
	db *DB
	// holders counts the DB too, while the View is current.
	holders  atomic.Int64
	snapshot atomic.Pointer[pebble.Snapshot]
	// isCurrent is guarded by cache.mu.
	isCurrent bool
	// These serve for lookups while it is current.
	loaders   loaderPool
	unflushed unflushedSet
}

// View returns the state as of the last commit, and waits for one that is under way. The caller must hold db.
func (db *DB) View() *View {
	c := &db.cache
	c.mu.Lock()
	if v := c.view; v != nil {
		v.Hold()
		c.mu.Unlock()
		return v
	}
	c.mu.Unlock()

	db.committing.Lock()
	defer db.committing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view == nil {
		c.view = &View{db: db, isCurrent: true, unflushed: db.unflushed.now()}
		c.view.holders.Store(1)
	}
	return c.view.Hold()
}

// endCurrentView lets the state change. The caller holds db.committing.
func (db *DB) endCurrentView() {
	c := &db.cache
	c.mu.Lock()
	v := c.view
	c.view = nil
	c.mu.Unlock()
	if v == nil {
		return
	}
	if v.holders.Load() > 1 {
		v.takeSnapshot()
	}
	c.mu.Lock()
	v.isCurrent = false
	c.mu.Unlock()
	v.loaders.drain()
	v.release()
}

// unpinFiles closes the iterators of the current View, which lasts for as long as nothing is written.
func (db *DB) unpinFiles() {
	db.cache.mu.Lock()
	v := db.cache.view
	db.cache.mu.Unlock()
	if v != nil {
		v.loaders.drain()
	}
}

// takeSnapshot gives v a snapshot, if it has none and so is current. The caller holds db.committing.
func (v *View) takeSnapshot() {
	if v.snapshot.Load() == nil {
		v.db.writeBack()
		v.snapshot.Store(v.db.pebble.NewSnapshot())
	}
}

// searchable returns a snapshot that has all of v.
func (v *View) searchable() *pebble.Snapshot {
	if v.snapshot.Load() == nil {
		v.db.committing.Lock()
		defer v.db.committing.Unlock()
		v.takeSnapshot()
	}
	return v.snapshot.Load()
}

// get returns a copy of a key's value, or nil. If keep is set, it may be cached for other reads.
func (v *View) get(key []byte, keep bool) []byte {
	c := &v.db.cache
	value, found, isCurrent := c.read(v, key)
	if found {
		return value
	}
	if isCurrent {
		// No lock is held meanwhile, since a read must not hold up a commit.
		value = v.loaders.load(v.db.pebble, v.unflushed, key)
		if c.confirmRead(v, key, value, keep) {
			return value
		}
	}
	return get(v.snapshot.Load(), key)
}

// Hold adds a holder, who must also call Close.
func (v *View) Hold() *View {
	v.db.Hold()
	v.holders.Add(1)
	return v
}

// Close gives up one hold.
func (v *View) Close() {
	v.release()
	v.db.Close()
}

func (v *View) release() {
	if v.holders.Add(-1) > 0 {
		return
	}
	v.loaders.drain()
	if snapshot := v.snapshot.Load(); snapshot != nil {
		_ = snapshot.Close() // it fails only if called twice
	}
}

// Read returns a Tx that can only read, for one goroutine.
func (v *View) Read() *Tx { return &Tx{base: v} }

// A Ref is a value that can be loaded after its Tx has ended, whatever is
// written meanwhile. It lets a reply name stored data without holding it.
type Ref struct {
	// A Ref has the value itself if that was in a slot. Otherwise it has the key, to look up in base.
	key, value []byte
	base       *View
}

// Ref refers to the present value of key, which from now on may be replaced or
// appended to but not changed in place. The Ref is valid while Base is held.
func (tx *Tx) Ref(key []byte) *Ref {
	if s := tx.find(key); s != nil {
		return &Ref{value: s.value}
	}
	return &Ref{key: key, base: tx.Base()}
}

// Base returns what the Refs of tx are loaded from. It is closed with tx, unless held. It is good for
// nothing else, since it may lack changes to the records that have slots.
func (tx *Tx) Base() *View {
	if tx.base == nil {
		tx.base = (&View{db: tx.db}).Hold()
		tx.base.snapshot.Store(tx.db.pebble.NewSnapshot())
	}
	return tx.base
}

// Load returns the value.
func (r *Ref) Load() []byte {
	if r.base == nil {
		return r.value
	}
	return r.base.get(r.key, false)
}
