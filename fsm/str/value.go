// Package str owns strings: the locks, counters and results that queue code keeps
// beside its queues. It reaches the rest of the state only through package keyspace.
//
// Under a key's prefix:
//
//	m    the header: the size as a varint, and then the bytes of a short string
//	b    the body: the bytes of a long one
package str

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A longer string has a record of its own, so that it is loaded only to be read.
const maxShortBytes = 128

// A value is what one key holds, which may be nothing or of another type.
type value struct {
	keyspace.Value
	tx        *store.Tx
	sizeBytes int
	// short is the string, unless it is long.
	short []byte
}

func headerKey(v keyspace.Value) store.Key { return v.Prefix.With('m') }

func bodyKey(v keyspace.Value) store.Key { return v.Prefix.With('b') }

func load(tx *store.Tx, v keyspace.Value) value {
	s := value{Value: v, tx: tx}
	if v.Type == keyspace.String {
		r := wire.NewReader(tx.Get(headerKey(v)))
		s.sizeBytes = int(r.Uint())
		s.short = r.Rest()
		store.Check(r.Err())
	}
	return s
}

// lookup returns what a key holds, of whatever type.
func lookup(c *command.Call, name []byte) value { return load(c.Tx, keyspace.Of(c).Lookup(name)) }

// find is lookup for commands that refuse other types.
func find(c *command.Call, name []byte) (value, error) {
	v, err := keyspace.Find(c, name, keyspace.String)
	return load(c.Tx, v), err
}

func (s value) exists() bool { return s.Type != keyspace.None }

func (s value) long() bool { return s.sizeBytes > maxShortBytes }

func (s value) bytes() []byte {
	if s.long() {
		return s.tx.Fetch(bodyKey(s.Value))
	}
	return s.short
}

// write answers with the string, or with nil if the key holds none.
func (s value) write(c *command.Call) {
	switch {
	case s.Type != keyspace.String:
		c.Out.Null()
	case s.long():
		c.WriteStored(bodyKey(s.Value), s.sizeBytes)
	default:
		c.Out.Bulk(s.short)
	}
}

// store replaces old, which the named key holds, with text, and returns the key's new value. If old is
// a string, the key keeps its expiry.
func (cmd commands) store(c *command.Call, name []byte, old value, text []byte) keyspace.Value {
	v := old.Value
	if v.Type != keyspace.String {
		if old.exists() {
			cmd.Delete(c, name, v)
		}
		v = keyspace.Of(c).Create(name, keyspace.String)
	}
	header := wire.AppendUint(nil, uint64(len(text)))
	if len(text) > maxShortBytes {
		c.Tx.SetBorrowed(bodyKey(v), text)
	} else {
		header = append(header, text...)
		if old.long() {
			c.Tx.Discard(bodyKey(v), old.sizeBytes)
		}
	}
	c.Tx.Set(headerKey(v), header)
	keyspace.Touch(c, name)
	return v
}

// TypeOps returns what the commands on keys need from strings.
func TypeOps() keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop: func(tx *store.Tx, v keyspace.Value) {
			s := load(tx, v)
			if s.long() {
				tx.Discard(bodyKey(v), s.sizeBytes)
			}
			tx.Delete(headerKey(v))
		},
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 { return int64(load(tx, v).sizeBytes) },
	}
}
