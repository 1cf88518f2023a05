package paged

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"quorill/fsm/meter"
	"quorill/fsm/store"
)

// An index finds the orders of a Sorted's names. It has a record for each:
//
//	prefix i hash 0 name      order (8 bytes)
//	prefix i hash 1 SHA-256   order (8 bytes) | the name's Text, for a name that has a record of its own
//
// Names are looked up in no order, so pages would be read and rewritten for one name each. With single
// records, a new name is mostly ruled out by a Bloom filter, and a removal reads nothing. The hash is that
// of a Dict, and serves as a scan's cursor.
type index struct{ records *records }

const (
	indexHashBytes = 8

	plainNameTag, digestTag = 0, 1
)

func (ix index) prefix() store.Key { return ix.records.prefix.With('i') }

func (ix index) key(name []byte) store.Key {
	tag, identity := byte(plainNameTag), name
	if len(name) > maxInlineNameBytes {
		ix.records.tx.Meter.Charge(len(name) / meter.ReadBytesPerUnit)
		digest := sha256.Sum256(name)
		tag, identity = digestTag, digest[:]
	}
	key := make(store.Key, 0, len(ix.records.prefix)+1+indexHashBytes+1+len(identity))
	key = append(append(key, ix.records.prefix...), 'i')
	key = binary.BigEndian.AppendUint64(key, hashOf(name))
	return append(append(key, tag), identity...)
}

func (ix index) get(name []byte) (order uint64, found bool) {
	record := ix.records.tx.Fetch(ix.key(name))
	if record == nil {
		return 0, false
	}
	return binary.BigEndian.Uint64(record), true
}

// put notes an item of the tree, which has this name. The tree owns the record of a long name.
func (ix index) put(name []byte, it *Item) {
	record := binary.BigEndian.AppendUint64(nil, it.Order)
	if len(name) > maxInlineNameBytes {
		record = it.Name.appendTo(record)
	}
	ix.records.tx.Set(ix.key(name), record)
}

func (ix index) remove(name []byte) {
	key := ix.key(name)
	ix.records.tx.Discard(key, len(key)+orderBytes)
}

// scan is Sorted.Scan. A step has all the names of a hash, or none.
func (ix index) scan(cursor uint64, count int64) (items iter.Seq[Item], next uint64) {
	tx, prefix := ix.records.tx, ix.prefix()
	from, to := prefix.WithNumbers(cursor), prefix.End()
	var last uint64
	for key := range tx.Scan(from, to) {
		hash := binary.BigEndian.Uint64(key[len(prefix):])
		if count <= 0 && hash != last {
			next = hash
			to = prefix.WithNumbers(next)
			break
		}
		count--
		last = hash
	}
	return func(yield func(Item) bool) {
		for key, record := range tx.Scan(from, to) {
			if !yield(ix.decode(key[len(prefix)+indexHashBytes:], record)) {
				return
			}
		}
	}, next
}

// decode returns the item of a record, whose key ends in tagged.
func (ix index) decode(tagged, record []byte) Item {
	it := Item{Order: binary.BigEndian.Uint64(record)}
	if tagged[0] == plainNameTag {
		it.Name = shortText(bytes.Clone(tagged[1:]))
	} else {
		it.Name, _ = ix.records.cutText(bytes.Clone(record[orderBytes:]))
	}
	return it
}
