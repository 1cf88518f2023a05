// Package str owns strings and the bit commands on them: the locks, counters and results that queue code
// keeps beside its queues. It reaches the rest of the state only through package keyspace.
//
// A string has one of three layouts under its key's prefix. The size is a varint.
//
//	short     m          size | the bytes
//	whole     m          size
//	          b          the bytes
//	chunked   m          size | a bitmap of the chunks that are stored
//	          b number   the bytes from number*chunkBytes on (number has 8 bytes)
//
// Chunks let a command read or change a part of a long string at a cost that does not grow with it. A
// chunk may be missing or end early, and then reads as zeros, so a sparse bitmap takes little room.
// Release 0.1.0 stored every long string whole. Such a string is split when a part of it first changes.
package str

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// A longer string has records of its own, so that it is loaded only to be read.
	maxShortBytes = 128
	// A longer string is chunked.
	chunkBytes = 8 << 10
	// maxStringBytes is as in Redis.
	maxStringBytes = 512 << 20
	// A string with more chunks is freed by a range delete.
	maxPointDeletes = 1024
)

// A value is what one key holds, which may be nothing or of another type.
type value struct {
	keyspace.Value
	tx        *store.Tx
	sizeBytes int
	// short is the string, unless it is long.
	short []byte
	// chunks is empty unless the string is chunked.
	chunks chunkSet
}

func headerKey(v keyspace.Value) store.Key { return v.Prefix.With('m') }

func bodyKey(v keyspace.Value) store.Key { return v.Prefix.With('b') }

func chunkKey(v keyspace.Value, number int) store.Key { return bodyKey(v).WithNumbers(uint64(number)) }

func load(tx *store.Tx, v keyspace.Value) value {
	s := value{Value: v, tx: tx}
	if v.Type != keyspace.String {
		return s
	}
	r := wire.NewReader(tx.Get(headerKey(v)))
	s.sizeBytes = int(r.Uint())
	store.Check(r.Err())
	if s.long() {
		s.chunks = r.Rest()
	} else {
		s.short = r.Rest()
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

// findToChange is find for commands that create the key if it is missing.
func findToChange(c *command.Call, name []byte) (value, error) {
	if err := command.CheckName("key", name); err != nil {
		return value{}, err
	}
	return find(c, name)
}

func (s value) exists() bool { return s.Type != keyspace.None }

func (s value) long() bool { return s.sizeBytes > maxShortBytes }

func (s value) chunked() bool { return len(s.chunks) > 0 }

// bytes loads all of the string. The result must not be changed.
func (s value) bytes() []byte {
	switch {
	case s.chunked():
		text := make([]byte, s.sizeBytes)
		s.reader().readAt(text, 0)
		return text
	case s.long():
		return s.tx.Fetch(bodyKey(s.Value))
	default:
		return s.short
	}
}

// write answers with the string, or with nil if the key holds none.
func (s value) write(c *command.Call) {
	switch {
	case s.Type != keyspace.String:
		c.Out.Null()
	case s.chunked():
		s.writeChunks(c)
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
	s := value{Value: v, tx: c.Tx, sizeBytes: len(text)}
	isChunked := len(text) > chunkBytes && c.Behaviour >= command.SafeDelivery
	overwritesBody := s.long() && !isChunked && !old.chunked()
	if !overwritesBody {
		old.dropBody()
	}
	switch {
	case isChunked:
		s.storeChunks(text)
	case s.long():
		c.Tx.SetBorrowed(bodyKey(v), text)
	default:
		s.short = text
	}
	s.saveHeader()
	keyspace.Touch(c, name)
	return v
}

func (s value) saveHeader() {
	header := wire.AppendUint(nil, uint64(s.sizeBytes))
	header = append(header, s.short...)
	header = append(header, s.chunks...)
	s.tx.Set(headerKey(s.Value), header)
}

// dropBody removes all records but the header.
func (s value) dropBody() {
	switch {
	case s.chunks.len() > maxPointDeletes:
		s.tx.DeleteRange(bodyKey(s.Value), bodyKey(s.Value).End())
	case s.chunked():
		for number := range s.chunks.all() {
			s.tx.Discard(chunkKey(s.Value, number), chunkBytes)
		}
	case s.long():
		s.tx.Discard(bodyKey(s.Value), s.sizeBytes)
	}
}

// encoding is for OBJECT ENCODING.
func (s value) encoding() string {
	const maxEmbeddedBytes = 44
	_, err := command.Int(s.short)
	switch {
	case err == nil:
		return "int"
	case s.sizeBytes <= maxEmbeddedBytes:
		return "embstr"
	default:
		return "raw"
	}
}

// TypeOps returns what the commands on keys need from strings.
func TypeOps() keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop: func(tx *store.Tx, v keyspace.Value) {
			load(tx, v).dropBody()
			tx.Delete(headerKey(v))
		},
		IsSmall:      func(tx *store.Tx, v keyspace.Value) bool { return !load(tx, v).chunked() },
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 { return int64(load(tx, v).sizeBytes) },
		Encoding:     func(tx *store.Tx, v keyspace.Value) string { return load(tx, v).encoding() },
	}
}
