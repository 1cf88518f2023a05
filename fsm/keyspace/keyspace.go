// Package keyspace owns the databases: which keys exist, of what type, and where
// each is stored. It also owns expiry, timers and watches. It does not look inside a value:
// what it needs from a type, it gets through that type's TypeOps.
//
// Under a database's prefix:
//
//	c                   the counters (see counters)
//	k hash name         a key's type (1 byte) | its value's number (8) | its expiry (8), if it has one
//	v number ...        the records of one value, laid out by its type
//	x time number kind  a timer (see timerID)
//
// Names sort by hash so that a SCAN cursor is a plain number, good on any node. A value is stored
// under a number, and not under its name, so that a rename moves one record.
package keyspace

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/command"
	"quorill/fsm/meter"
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
	List
	String
	Hash
	Set
	SortedSet
)

func (t Type) String() string {
	return [...]string{"none", "stream", "list", "string", "hash", "set", "zset"}[t]
}

// A Value locates what a key holds.
type Value struct {
	Type   Type
	Prefix store.Key
	// ExpiresMillis is the last Unix time at which the key exists, or zero for never.
	ExpiresMillis int64
}

const numberBytes = 8

func (v Value) number() uint64 { return binary.BigEndian.Uint64(v.Prefix[len(v.Prefix)-numberBytes:]) }

// A DB is one database within a Tx.
type DB struct {
	tx     *store.Tx
	prefix store.Key
}

// Open returns database number db.
func Open(tx *store.Tx, db int) DB { return DB{tx, store.Key{'d', byte(db)}} }

// Of returns the database that c runs in.
func Of(c *command.Call) DB { return Open(c.Tx, c.DB) }

// Find returns the named key's value, which must have type t or be None.
func Find(c *command.Call, name []byte, t Type) (Value, error) {
	v := Of(c).Lookup(name)
	if v.Type != t && v.Type != None {
		return Value{}, command.ErrWrongType
	}
	return v, nil
}

// Changed fails the transactions that watch the named key, and wakes its waiters.
func Changed(c *command.Call, name []byte) {
	Touch(c, name)
	c.Signal(name)
}

// A nameBuffer has room for the storage key of a name of the usual length, so that it can stay on the stack.
type nameBuffer [128]byte

func (db DB) nameKey(name []byte) store.Key {
	return db.appendNameKey(make(store.Key, 0, len(db.prefix)+1+8+len(name)), name)
}

func (db DB) appendNameKey(key store.Key, name []byte) store.Key {
	key = append(append(key, db.prefix...), 'k')
	key = binary.BigEndian.AppendUint64(key, xxhash.Sum64(name)>>(64-hashBits))
	return append(key, name...)
}

func (db DB) valuePrefix(number uint64) store.Key {
	return store.Key{db.prefix[0], db.prefix[1], 'v'}.WithNumbers(number)
}

func (db DB) countersKey() store.Key { return store.Key{db.prefix[0], db.prefix[1], 'c'} }

func (db DB) value(record []byte) Value {
	if record == nil {
		return Value{}
	}
	v := Value{Type: Type(record[0]), Prefix: db.valuePrefix(binary.BigEndian.Uint64(record[1:]))}
	if expiry := record[1+numberBytes:]; len(expiry) > 0 {
		v.ExpiresMillis = int64(binary.BigEndian.Uint64(expiry))
	}
	return v
}

// Lookup returns the named key's value, whose Type is None if there is none. It
// does not look at the time: the machine removes a command's expired keys first.
func (db DB) Lookup(name []byte) Value {
	var buffer nameBuffer
	return db.value(db.tx.Get(db.appendNameKey(buffer[:0], name)))
}

// Prefetch loads what Lookup needs for many names, and each value's own record. Every type
// keeps that under 'm'.
func (db DB) Prefetch(names [][]byte) {
	db.tx.Meter.Expect(len(names) * meter.SortedLookup)
	keys := make([]store.Key, 0, len(names))
	for _, name := range names {
		keys = append(keys, db.nameKey(name))
	}
	db.tx.Prefetch(keys)
	records := keys[:0]
	for _, key := range keys {
		if v := db.value(db.tx.Get(key)); v.Type != None {
			records = append(records, v.Prefix.With('m'))
		}
	}
	db.tx.Prefetch(records)
}

// Create adds a key that does not exist. The caller stores its value.
func (db DB) Create(name []byte, t Type) Value {
	n := db.counters()
	v := Value{Type: t, Prefix: db.valuePrefix(n.nextNumber)}
	n.nextNumber++
	db.addName(&n, name, v)
	db.setCounters(n)
	return v
}

// link gives a value a name that is free.
func (db DB) link(name []byte, v Value) {
	n := db.counters()
	db.addName(&n, name, v)
	db.setCounters(n)
}

// addName writes a name's record and its expiry's timer, and counts them in n.
func (db DB) addName(n *counters, name []byte, v Value) {
	record := append(make([]byte, 0, 1+2*numberBytes), byte(v.Type))
	record = binary.BigEndian.AppendUint64(record, v.number())
	n.keys++
	if v.ExpiresMillis != 0 {
		record = binary.BigEndian.AppendUint64(record, uint64(v.ExpiresMillis))
		n.expiring++
		db.addTimer(n, v.expiryTimer(), slices.Concat([]byte{byte(v.Type)}, name))
	}
	var buffer nameBuffer
	db.tx.Set(db.appendNameKey(buffer[:0], name), record)
}

// dropName undoes addName, and forgets any memo of the name. The caller deletes or replaces its record.
func (db DB) dropName(n *counters, name []byte, v Value) {
	db.tx.Memos.Forget(int(db.prefix[1]), name)
	n.keys--
	if v.ExpiresMillis != 0 {
		n.expiring--
		db.removeTimer(n, v.expiryTimer())
	}
}

// Remove takes away the name of v. The caller removes its records.
func (db DB) Remove(name []byte, v Value) {
	n := db.counters()
	db.dropName(&n, name, v)
	db.setCounters(n)
	var buffer nameBuffer
	db.tx.Delete(db.appendNameKey(buffer[:0], name))
}

// SetExpiry replaces the ExpiresMillis of v, which has this name.
func (db DB) SetExpiry(name []byte, v Value, expiresMillis int64) {
	if v.ExpiresMillis == expiresMillis {
		return
	}
	n := db.counters()
	db.dropName(&n, name, v)
	v.ExpiresMillis = expiresMillis
	db.addName(&n, name, v)
	db.setCounters(n)
}

// Counts are the number of keys in a database, and of those that will expire.
type Counts struct{ Keys, Expiring int64 }

// Counts returns the database's counts.
func (db DB) Counts() Counts {
	n := db.counters()
	return Counts{n.keys, n.expiring}
}

// flush removes every key, and reports whether there was any.
func (db DB) flush() bool {
	if db.counters().keys == 0 {
		return false
	}
	db.tx.Memos.Clear()
	db.tx.DeleteRange(db.prefix, db.prefix.End())
	return true
}

// counters are a database's own record. The second line is left out while there are no timers:
//
//	keys | nextNumber
//	timers | expiring | floor.dueMillis | floor.number
type counters struct {
	keys       int64
	nextNumber uint64

	timers, expiring int64
	// floor is at or below every timer, and lets a sweep skip the deleted ones.
	floor timerID

	// record is what they were read from. setCounters reuses its memory.
	record []byte
}

func (db DB) counters() (n counters) {
	n.record = db.tx.Get(db.countersKey())
	if n.record == nil {
		return n
	}
	r := wire.NewReader(n.record)
	n.keys = r.Int()
	n.nextNumber = r.Uint()
	if r.More() {
		n.timers = r.Int()
		n.expiring = r.Int()
		n.floor = timerID{dueMillis: r.Uint(), number: r.Uint()}
	}
	store.Check(r.Err())
	return n
}

func (db DB) setCounters(n counters) {
	b := wire.AppendUint(wire.AppendInt(n.record[:0], n.keys), n.nextNumber)
	if n.timers > 0 {
		b = wire.AppendInt(wire.AppendInt(b, n.timers), n.expiring)
		b = wire.AppendUint(wire.AppendUint(b, n.floor.dueMillis), n.floor.number)
	}
	db.tx.Set(db.countersKey(), b)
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
