package list

import (
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
)

// A Reader reads a list outside any command.
type Reader struct{ list *list }

// NewReader returns a Reader for a value that is a list.
func NewReader(tx *store.Tx, v keyspace.Value) Reader { return Reader{load(tx, v)} }

// Len returns the number of elements.
func (r Reader) Len() int64 { return r.list.length() }

// Head returns the position of the first element. Unlike its index, an element's position is not
// changed by pushes and pops.
func (r Reader) Head() int64 { return r.list.head }

// At returns the element at an index from 0 to Len-1.
func (r Reader) At(index int64) []byte { return r.list.text(r.list.at(r.list.head + index)) }
