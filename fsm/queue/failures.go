package queue

import (
	"bytes"
	"encoding/binary"

	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
)

// A failure is stored as the consumer's number, and then a byte that is 1 if there is a reason.
const (
	numberBytes  = 8
	failureBytes = numberBytes + 1
)

// failures remembers, for dead letters, who last failed each pending entry, and the last reason that was given.
// A consumer may be removed meanwhile, so its name is kept here for as long as an entry refers to it.
//
// It uses these keys under its prefix:
//
//	i page       the failure of each entry
//	n consumer   how many entries refer to a consumer (8 bytes) | its name
//	r id         an entry's reason
type failures struct {
	tx     *store.Tx
	prefix store.Key
	byID   paged.Map
}

func newFailures(g *stream.Group) failures {
	prefix := g.Prefix.With('f')
	return failures{tx: g.Stream.Tx, prefix: prefix, byID: paged.NewMap(g.Stream.Tx, prefix.With('i'), failureBytes)}
}

type failure struct {
	consumer  uint64
	hasReason bool
}

func (fs *failures) get(id paged.ID) (f failure, found bool) {
	value, found := fs.byID.Get(id)
	if found {
		f = failure{binary.BigEndian.Uint64(value), value[numberBytes] == 1}
	}
	return f, found
}

func (fs *failures) put(id paged.ID, f failure) {
	var value [failureBytes]byte
	binary.BigEndian.PutUint64(value[:], f.consumer)
	if f.hasReason {
		value[numberBytes] = 1
	}
	fs.byID.Put(id, value[:])
}

func (fs *failures) nameKey(consumer uint64) store.Key {
	return fs.prefix.With('n').WithNumbers(consumer)
}

func (fs *failures) reasonKey(id paged.ID) store.Key { return id.Key(fs.prefix.With('r')) }

// add records that a consumer has failed an entry. An earlier reason stays.
func (fs *failures) add(id paged.ID, c *stream.Consumer) {
	f, found := fs.get(id)
	if found {
		fs.releaseName(f.consumer)
	}
	key := fs.nameKey(c.Number)
	record := fs.tx.Get(key)
	if record == nil {
		record = append(make([]byte, numberBytes), c.Name...)
	}
	binary.BigEndian.PutUint64(record, binary.BigEndian.Uint64(record)+1)
	fs.tx.Set(key, record)
	f.consumer = c.Number
	fs.put(id, f)
}

func (fs *failures) releaseName(consumer uint64) {
	key := fs.nameKey(consumer)
	record := fs.tx.Get(key)
	references := binary.BigEndian.Uint64(record) - 1
	if references == 0 {
		fs.tx.Delete(key)
		return
	}
	binary.BigEndian.PutUint64(record, references)
	fs.tx.Set(key, record)
}

// setReason is for an entry that has been added. The reason is not empty.
func (fs *failures) setReason(id paged.ID, reason []byte) {
	f, _ := fs.get(id)
	f.hasReason = true
	fs.put(id, f)
	fs.tx.Set(fs.reasonKey(id), bytes.Clone(reason))
}

// describe returns what is known of an entry. Either may be empty.
func (fs *failures) describe(id paged.ID) (consumer, reason []byte) {
	f, found := fs.get(id)
	if found {
		consumer = fs.tx.Get(fs.nameKey(f.consumer))[numberBytes:]
	}
	if f.hasReason {
		reason = fs.tx.Fetch(fs.reasonKey(id))
	}
	return consumer, reason
}

func (fs *failures) forget(id paged.ID) {
	f, found := fs.get(id)
	if !found {
		return
	}
	fs.byID.Remove(id)
	fs.releaseName(f.consumer)
	if f.hasReason {
		fs.tx.Delete(fs.reasonKey(id))
	}
}

func (fs *failures) reset(s *stream.Stream) {
	fs.byID.Reset(func(store.Key) { s.DeletePrefix(fs.prefix) })
}
