// Package str owns strings: the locks, counters and results that queue code keeps
// beside its queues.
//
// Under a key's prefix:
//
//	m    the size, and the bytes of a short string
//	b    the bytes of a long one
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
	short     []byte
}

func load(tx *store.Tx, v keyspace.Value) value {
	s := value{Value: v, tx: tx}
	if v.Type == keyspace.String {
		r := wire.NewReader(tx.Get(v.Prefix.With('m')))
		s.sizeBytes, s.short = int(r.Uint()), r.Rest()
		store.Check(r.Err())
	}
	return s
}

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
		return s.tx.Fetch(s.Prefix.With('b'))
	}
	return s.short
}

// write answers with the string, or with nil if the key holds none.
func (s value) write(c *command.Call) {
	switch {
	case s.Type != keyspace.String:
		c.Out.Null()
	case s.long():
		c.WriteStored(s.Prefix.With('b'), s.sizeBytes)
	default:
		c.Out.Bulk(s.short)
	}
}

// store puts text under the name of old, and returns the key's new value. A string
// keeps its expiry.
func (cmd commands) store(c *command.Call, name []byte, old value, text []byte) keyspace.Value {
	v := old.Value
	if v.Type != keyspace.String {
		if old.exists() {
			cmd.Delete(c, name, v)
		}
		v = keyspace.Of(c).Create(name, keyspace.String)
	}
	record := wire.AppendUint(nil, uint64(len(text)))
	if len(text) > maxShortBytes {
		c.Tx.SetBorrowed(v.Prefix.With('b'), text)
	} else if record = append(record, text...); old.long() {
		c.Tx.Discard(v.Prefix.With('b'), old.sizeBytes)
	}
	c.Tx.Set(v.Prefix.With('m'), record)
	keyspace.Touch(c, name)
	return v
}

// Behaviour returns what the commands on keys need from strings.
func Behaviour() keyspace.Behaviour {
	return keyspace.Behaviour{
		Drop: func(tx *store.Tx, v keyspace.Value) {
			s := load(tx, v)
			if s.long() {
				tx.Discard(v.Prefix.With('b'), s.sizeBytes)
			}
			tx.Delete(v.Prefix.With('m'))
		},
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 { return int64(load(tx, v).sizeBytes) },
	}
}
