package script

import (
	"crypto/sha1"
	"encoding/hex"

	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A hash names a script. It is the SHA-1 of its text.
type hash [sha1.Size]byte

func (h hash) String() string { return hex.EncodeToString(h[:]) }

// parseHash reads a hash in either letter case.
func parseHash(arg []byte) (h hash, ok bool) {
	if len(arg) != hex.EncodedLen(len(h)) {
		return h, false
	}
	_, err := hex.Decode(h[:], arg)
	return h, err == nil
}

// A class says how a script has been used, and so how long it is kept. A script only ever moves to a
// higher class. The numbers are stored.
type class uint8

const (
	// A sent script has only come with EVAL. A program that builds its scripts from data sends any number.
	sent class = iota
	// A called script has also been run by EVALSHA, so some client relies on it. Sent ones never evict it.
	called
	// A loaded script has come with SCRIPT LOAD. As in Redis, it stays until SCRIPT FLUSH.
	loaded
)

const (
	// A script's weight is its size, but at least minWeightBytes. So one limit bounds both the number and
	// the size of the scripts in a class.
	minWeightBytes      = 16 << 10
	maxClassWeightBytes = 16 << 20
	// A script is warm while it and those that were stamped after it have at most this weight.
	warmWeightBytes = 2 << 20
)

// A library is the stored scripts. They lie beside the databases, so that the digest covers them and
// FLUSHALL does not. Numbers in values are varints.
//
//	c                the totals: clock | count | textBytes | weight of the sent | weight of the called
//	r                the number of runs of scripts that may draw random numbers
//	i hash           a script's record: class | stamp | sizeBytes
//	t hash           its text, unless that is empty
//	o class stamp    the hash of a script that may be evicted
//
// The clock is the weight of all the scripts that were ever stamped, and a stamp is its reading at
// that time. A script is stamped when it is used and is not warm. So the stamps give the order for
// eviction, and yet running the same few scripts over and over writes nothing.
type library struct{ tx *store.Tx }

func libraryKey(kind ...byte) store.Key { return keyspace.Root().With(0xfd).With(kind...) }

// scriptKey is libraryKey for the records of one script. It is built on the caller's stack.
func scriptKey(kind byte, h hash) (key [3 + len(hash{})]byte) {
	key[0], key[1], key[2] = 'd', 0xfd, kind
	copy(key[3:], h[:])
	return key
}

type totals struct {
	clock, count, textBytes uint64
	weightBytes             [loaded]uint64
}

func (l library) totals() totals {
	r := wire.NewReader(l.tx.Get(libraryKey('c')))
	return totals{clock: r.Uint(), count: r.Uint(), textBytes: r.Uint(), weightBytes: [loaded]uint64{r.Uint(), r.Uint()}}
}

func (l library) setTotals(t totals) {
	var b []byte
	for _, n := range []uint64{t.clock, t.count, t.textBytes, t.weightBytes[sent], t.weightBytes[called]} {
		b = wire.AppendUint(b, n)
	}
	l.tx.Set(libraryKey('c'), b)
}

// Count returns the number of stored scripts, and the size of their text.
func Count(tx *store.Tx) (scripts, textBytes int64) {
	t := library{tx}.totals()
	return int64(t.count), int64(t.textBytes)
}

// A record describes a stored script.
type record struct {
	hash      hash
	class     class
	stamp     uint64
	sizeBytes uint64
}

func (r record) weightBytes() uint64 { return max(r.sizeBytes, minWeightBytes) }

func (r record) orderKey() store.Key { return libraryKey('o', byte(r.class)).WithNumbers(r.stamp) }

func (l library) find(h hash) (r record, found bool) {
	key := scriptKey('i', h)
	encoded := l.tx.Get(key[:])
	if encoded == nil {
		return record{}, false
	}
	from := wire.NewReader(encoded)
	r = record{hash: h, class: class(from.Uint()), stamp: from.Uint(), sizeBytes: from.Uint()}
	store.Check(from.Err())
	return r, true
}

// text reads a stored script. It charges nothing, since only a replica that has not cached it does so.
func (l library) text(h hash) (text []byte) {
	key := scriptKey('t', h)
	l.tx.Meter.Without(func() { text = l.tx.Fetch(key[:]) })
	return text
}

func (l library) isWarm(r record) bool {
	return l.totals().clock-r.stamp+r.weightBytes() <= warmWeightBytes
}

// add stores a script that is not there.
func (l library) add(h hash, text []byte, as class) {
	if len(text) > 0 {
		key := scriptKey('t', h)
		l.tx.SetBorrowed(key[:], text)
	}
	t := l.totals()
	t.count++
	t.textBytes += uint64(len(text))
	l.stamp(t, record{hash: h, class: as, sizeBytes: uint64(len(text))})
}

// use notes that a stored script has been used in some way.
func (l library) use(r record, as class) {
	if as <= r.class && l.isWarm(r) {
		return
	}
	t := l.totals()
	l.unlink(&t, r)
	r.class = max(r.class, as)
	l.stamp(t, r)
}

// stamp makes a script the newest of its class, evicts the oldest until it fits, and stores the totals.
func (l library) stamp(t totals, r record) {
	t.clock += r.weightBytes()
	r.stamp = t.clock
	key := scriptKey('i', r.hash)
	l.tx.Set(key[:], wire.AppendUint(wire.AppendUint([]byte{byte(r.class)}, r.stamp), r.sizeBytes))
	if r.class != loaded {
		l.tx.Set(r.orderKey(), r.hash[:])
		t.weightBytes[r.class] += r.weightBytes()
		for t.weightBytes[r.class] > maxClassWeightBytes {
			l.evictOldest(&t, r.class)
		}
	}
	l.setTotals(t)
}

// unlink takes a script out of its class.
func (l library) unlink(t *totals, r record) {
	if r.class != loaded {
		l.tx.Delete(r.orderKey())
		t.weightBytes[r.class] -= r.weightBytes()
	}
}

func (l library) evictOldest(t *totals, of class) {
	order := libraryKey('o', byte(of))
	_, oldest := l.tx.First(order, order.End())
	r, _ := l.find(hash(oldest))
	l.unlink(t, r)
	recordKey, textKey := scriptKey('i', r.hash), scriptKey('t', r.hash)
	l.tx.Delete(recordKey[:])
	l.tx.Discard(textKey[:], int(r.sizeBytes))
	t.count--
	t.textBytes -= r.sizeBytes
}

// countDraw returns a number that differs for each run.
func (l library) countDraw() int64 {
	count := wire.NewReader(l.tx.Get(libraryKey('r'))).Int() + 1
	l.tx.Set(libraryKey('r'), wire.AppendInt(nil, count))
	return count
}

func (l library) flush() {
	if l.totals().count > 0 {
		l.tx.DeleteRange(libraryKey(), libraryKey().End())
	}
}

// Keep stores the text of an EVAL that was refused. It does not compile it, since that may be what the
// command had no room for.
func Keep(tx *store.Tx, text []byte) {
	if len(text) > maxTextBytes {
		return
	}
	l, h := library{tx}, hash(sha1.Sum(text))
	if _, found := l.find(h); !found {
		l.add(h, text, sent)
	}
}
