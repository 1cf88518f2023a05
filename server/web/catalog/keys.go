package catalog

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
)

const keysPerPage = 100

// A Cursor is a place among the keys of all databases. Hash is a SCAN cursor.
type Cursor struct {
	DB   int    `json:"db"`
	Hash uint64 `json:"hash"`
}

// scan visits about limit keys, or fewer if visit asks for no more. It returns where to go on, or else
// that it has passed the last key.
func scan(tx *store.Tx, from Cursor, limit int64, visit func(db int, key keyspace.Listing) (more bool)) (
	next Cursor, hasEnded bool,
) {
	more := true
	for at := from; at.DB < command.Databases; at = (Cursor{DB: at.DB + 1}) {
		for key := range keyspace.Open(tx, at.DB).Keys(at.Hash) {
			// Several keys can share a cursor, so the scan cannot stop among those.
			isAtNextHash := key.Cursor != at.Hash
			at.Hash = key.Cursor
			if isAtNextHash && (limit <= 0 || !more) {
				return at, false
			}
			limit--
			more = visit(at.DB, key)
		}
	}
	return Cursor{}, true
}

// A KeyPage is some of the keys, in the order of SCAN. If a search has found little, it can be short or
// empty and yet have a Next.
type KeyPage struct {
	Keys []Key   `json:"keys"`
	Next *Cursor `json:"next"`
}

// Keys returns the keys whose names contain part, and which have the named type unless that is empty.
func (r Reader) Keys(from Cursor, part []byte, typeName string) KeyPage {
	page := KeyPage{Keys: []Key{}}
	next, hasEnded := scan(r.Tx, from, maxKeysScanned, func(db int, key keyspace.Listing) (more bool) {
		matches := (typeName == "" || key.Type.String() == typeName) && bytes.Contains(key.Name, part)
		if matches && !key.Expired(r.NowMillis) && r.May("scan", key.Name) {
			page.Keys = append(page.Keys, r.Key(db, key.Name, key.Value))
		}
		return len(page.Keys) < keysPerPage
	})
	if !hasEnded {
		page.Next = &next
	}
	return page
}
