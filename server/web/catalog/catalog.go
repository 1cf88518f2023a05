// Package catalog finds and describes the queues in a node's state, for the console and for the
// metrics: streams, lists, and the queues of job frameworks. It shows a user only what that user could
// ask for with commands, and bounds its work however many keys there are.
package catalog

import (
	"quorill/fsm/browse"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/server/acl"
)

// A Reader reads the state for one user, in one request. See State.Read.
type Reader struct {
	Tx        *store.Tx
	NowMillis int64

	user      *acl.User
	state     *State
	behaviour uint64
	// membersLeft is how many more members of sets the request may read, to learn about frameworks' queues.
	membersLeft *int
}

// Lookup returns what a key holds, which is nothing once it has expired.
func (r Reader) Lookup(db int, key []byte) keyspace.Value {
	v := keyspace.Open(r.Tx, db).Lookup(key)
	if v.Expired(r.NowMillis) {
		return keyspace.Value{}
	}
	return v
}

// lengthCommand returns the command that gives the length of a type.
func lengthCommand(t keyspace.Type) string {
	return [...]string{
		keyspace.None: "exists", keyspace.Stream: "xlen", keyspace.List: "llen", keyspace.String: "strlen",
		keyspace.Hash: "hlen", keyspace.Set: "scard", keyspace.SortedSet: "zcard",
	}[t]
}

// A Key describes a key of any type.
type Key struct {
	DB   int    `json:"db"`
	Name Name   `json:"key"`
	Type string `json:"type"`
	// Length is nil if the user may not ask for it. That of a string is in bytes.
	Length        *int64 `json:"length"`
	ExpiresMillis int64  `json:"expires_ms"`
}

// Key describes the value v of a key.
func (r Reader) Key(db int, key []byte, v keyspace.Value) Key {
	k := Key{DB: db, Name: NewName(key), Type: v.Type.String()}
	if r.May(lengthCommand(v.Type), key) {
		k.Length = new(browse.Length(r.Tx, v))
	}
	if r.May("pttl", key) {
		k.ExpiresMillis = v.ExpiresMillis
	}
	return k
}
