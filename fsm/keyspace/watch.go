package keyspace

import (
	"bytes"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Watches are part of the state, so every replica knows exactly which have been
// broken. They lie after the databases:
//
//	c             the number of watches
//	w token       when a watch began, and its keys
//	k db name     the tokens that watch a key
//
// A watch that is stored is unbroken: breaking one deletes it.
type watches struct{ tx *store.Tx }

// TokenBytes is the length of the random name of a watch.
const TokenBytes = 16

// staleWatchMillis is the age at which a watch may be that of a node that died.
const staleWatchMillis = 10 * 60 * 1000

func watchesKey(kind byte) store.Key { return store.Key{'d', 0xff, kind} }

func watchKey(token []byte) store.Key { return watchesKey('w').With(token...) }

func watchersKey(db int, name []byte) store.Key {
	return append(watchesKey('k').With(byte(db)), name...)
}

func (w watches) count() uint64 { return wire.NewReader(w.tx.Get(watchesKey('c'))).Uint() }

func (w watches) put(key store.Key, value []byte) {
	if len(value) == 0 {
		w.tx.Delete(key)
	} else {
		w.tx.Set(key, value)
	}
}

func (w watches) setCount(n uint64) {
	if n == 0 {
		w.tx.Delete(watchesKey('c'))
	} else {
		w.tx.Set(watchesKey('c'), wire.AppendUint(nil, n))
	}
}

func (w watches) keys(token []byte) (keys []command.Key) {
	r := wire.NewReader(w.tx.Get(watchKey(token)))
	r.Int() // when the watch began
	for r.More() {
		keys = append(keys, command.Key{DB: int(r.Uint()), Name: string(r.Bytes())})
	}
	return keys
}

func tokenOffset(tokens, token []byte) int {
	for at := 0; at < len(tokens); at += TokenBytes {
		if bytes.Equal(tokens[at:at+TokenBytes], token) {
			return at
		}
	}
	return -1
}

// Watch adds keys to the watch named by token. It creates the watch only if begins is set, so that
// one that has been broken stays broken.
func Watch(c *command.Call, token []byte, begins bool, names [][]byte) {
	w := watches{c.Tx}
	record := c.Tx.Get(watchKey(token))
	if record == nil {
		if !begins {
			return
		}
		record = wire.AppendInt(nil, c.NowMillis())
		w.setCount(w.count() + 1)
	}
	for _, name := range names {
		key := watchersKey(c.DB, name)
		if tokens := c.Tx.Get(key); tokenOffset(tokens, token) < 0 {
			c.Tx.Set(key, append(tokens, token...))
			record = wire.AppendBytes(wire.AppendUint(record, uint64(c.DB)), name)
		}
	}
	c.Tx.Set(watchKey(token), record)
}

// Unwatch ends a watch, and reports whether it was unbroken.
func Unwatch(tx *store.Tx, token []byte) bool {
	w := watches{tx}
	if tx.Get(watchKey(token)) == nil {
		return false
	}
	for _, watched := range w.keys(token) {
		key := watchersKey(watched.DB, []byte(watched.Name))
		tokens := tx.Get(key)
		if at := tokenOffset(tokens, token); at >= 0 {
			w.put(key, slices.Delete(tokens, at, at+TokenBytes))
		}
	}
	tx.Delete(watchKey(token))
	w.setCount(w.count() - 1)
	return true
}

// Watched returns the keys of an unbroken watch.
func Watched(tx *store.Tx, token []byte) []command.Key { return watches{tx}.keys(token) }

// Touch breaks the watches on the named key.
func Touch(c *command.Call, name []byte) { watches{c.Tx}.touch(c.DB, name) }

func (w watches) touch(db int, name []byte) {
	if w.count() == 0 {
		return
	}
	key := watchersKey(db, name)
	if tokens := w.tx.Get(key); tokens != nil {
		w.tx.Delete(key)
		for token := range slices.Chunk(tokens, TokenBytes) {
			Unwatch(w.tx, token)
		}
	}
}

// suffixes returns the rest of each key under prefix whose record keep accepts.
func (w watches) suffixes(prefix store.Key, keep func(record []byte) bool) (found [][]byte) {
	if w.count() == 0 {
		return nil
	}
	for key, record := range w.tx.Scan(prefix, prefix.End()) {
		if keep(record) {
			found = append(found, bytes.Clone(key[len(prefix):]))
		}
	}
	return found
}

// touchAll breaks the watches on the keys that exist in a database.
func touchAll(tx *store.Tx, db int) {
	w := watches{tx}
	for _, name := range w.suffixes(watchersKey(db, nil), func([]byte) bool { return true }) {
		if Open(tx, db).Lookup(name).Type != None {
			w.touch(db, name)
		}
	}
}

// DropStaleWatches breaks old watches. Nobody else would end those of a node that died.
func DropStaleWatches(tx *store.Tx, nowMillis int64) {
	stale := func(record []byte) bool { return nowMillis-wire.NewReader(record).Int() > staleWatchMillis }
	for _, token := range (watches{tx}).suffixes(watchKey(nil), stale) {
		Unwatch(tx, token)
	}
}
