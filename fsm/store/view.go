package store

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A View is the state at one moment. It pins disk space until closed.
type View struct {
	db       *DB
	snapshot *pebble.Snapshot
	holders  atomic.Int64
}

// View returns the state as of the last commit. The caller must hold db.
func (db *DB) View() *View {
	v := &View{db: db.Hold(), snapshot: db.pebble.NewSnapshot()}
	v.holders.Store(1)
	return v
}

// Hold adds a holder, who must also call Close.
func (v *View) Hold() *View {
	v.holders.Add(1)
	return v
}

// Close gives up one hold.
func (v *View) Close() {
	remaining := v.holders.Add(-1)
	if remaining == 0 {
		_ = v.snapshot.Close() // it fails only if called twice
		v.db.Close()
	}
}

// Read returns a Tx that can only read, for one goroutine.
func (v *View) Read() *Tx { return &Tx{reader: v.snapshot, base: v} }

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
	if s := tx.slots[string(key)]; s != nil {
		return &Ref{value: s.value}
	}
	return &Ref{key: key, base: tx.Base()}
}

// Base returns the state that tx started from. It is closed with tx, unless held.
func (tx *Tx) Base() *View {
	if tx.base == nil {
		tx.base = tx.db.View()
	}
	return tx.base
}

// Load returns the value.
func (r *Ref) Load() []byte {
	if r.base == nil {
		return r.value
	}
	return get(r.base.snapshot, r.key)
}

func get(from pebble.Reader, key []byte) []byte {
	value, closer, err := from.Get(bytes.Clone(key)) // the copy lets callers build keys on the stack
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	Check(err)
	value = bytes.Clone(value)
	Check(closer.Close())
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
