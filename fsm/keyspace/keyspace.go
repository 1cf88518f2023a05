// Package keyspace owns the databases: which keys exist, of what type, and where
// each is stored. It does not look inside a value.
//
// Under a database's prefix:
//
//	c                   the number of keys, and the next key number
//	k hash name         a key's type and number
//	v number ...        the records of one value, laid out by its type
//
// Names sort by hash so that a SCAN cursor is a plain number, good on any node.
package keyspace

import (
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// hashBits keeps cursors exact in clients that hold numbers as doubles.
const hashBits = 48

// Root returns the prefix of all databases.
func Root() store.Key { return store.Key{'d'} }

// A Type is a kind of value. The numbers are stored.
type Type uint8

// The types.
const (
	None Type = iota
	Stream
)

func (t Type) String() string { return [...]string{"none", "stream"}[t] }

// A Value locates what a key holds.
type Value struct {
	Type   Type
	Prefix store.Key
}

// A DB is one database within a Tx.
type DB struct {
	tx     *store.Tx
	prefix store.Key
}

// Open returns database number db.
func Open(tx *store.Tx, db int) DB { return DB{tx, Root().With(byte(db))} }

// Of returns the database that c runs in.
func Of(c *command.Call) DB { return Open(c.Tx, c.DB) }

func (db DB) nameKey(name []byte) store.Key {
	key := append(make(store.Key, 0, len(db.prefix)+1+8+len(name)), db.prefix...)
	key = binary.BigEndian.AppendUint64(append(key, 'k'), xxhash.Sum64(name)>>(64-hashBits))
	return append(key, name...)
}

func (db DB) value(record []byte) Value {
	if record == nil {
		return Value{}
	}
	return Value{Type(record[0]), append(db.prefix.With('v'), record[1:]...)}
}

// Lookup returns the named key's value, whose Type is None if there is none.
func (db DB) Lookup(name []byte) Value { return db.value(db.tx.Get(db.nameKey(name))) }

// Create adds a key that does not exist. The caller stores its value.
func (db DB) Create(name []byte, t Type) Value {
	keys, number := db.counters()
	db.setCounters(keys+1, number+1)
	record := store.Key{byte(t)}.WithNumbers(number)
	db.tx.Set(db.nameKey(name), record)
	return db.value(record)
}

// Remove takes away a key that exists. The caller removes its value.
func (db DB) Remove(name []byte) {
	keys, number := db.counters()
	db.setCounters(keys-1, number)
	db.tx.Delete(db.nameKey(name))
}

// Len returns the number of keys.
func (db DB) Len() int64 {
	keys, _ := db.counters()
	return keys
}

// Flush removes every key, and reports whether there was any.
func (db DB) Flush() bool {
	if db.Len() == 0 {
		return false
	}
	db.tx.DeleteRange(db.prefix, db.prefix.End())
	return true
}

func (db DB) counters() (keys int64, nextNumber uint64) {
	record := db.tx.Get(db.prefix.With('c'))
	if record == nil {
		return 0, 0
	}
	r := wire.NewReader(record)
	keys, nextNumber = r.Int(), r.Uint()
	store.Check(r.Err())
	return keys, nextNumber
}

func (db DB) setCounters(keys int64, nextNumber uint64) {
	db.tx.Set(db.prefix.With('c'), wire.AppendUint(wire.AppendInt(nil, keys), nextNumber))
}

// A Listing is one key met by Keys. Name is valid until the next step.
type Listing struct {
	Cursor uint64
	Name   []byte
	Value
}

// Keys yields the keys from cursor on. Several can share a cursor.
func (db DB) Keys(cursor uint64) iter.Seq[Listing] {
	return func(yield func(Listing) bool) {
		names := db.prefix.With('k')
		for key, record := range db.tx.Scan(names.WithNumbers(cursor), names.End()) {
			key = key[len(names):]
			if !yield(Listing{binary.BigEndian.Uint64(key), key[8:], db.value(record)}) {
				return
			}
		}
	}
}
