// Package browse shows the contents of a key of any type as pages of rows, for a person to look at.
// It only reads, and its time and memory do not grow with the size of the key.
//
// Rows are found by position. A position, unlike an index, does not change while other rows come
// and go, so that a busy queue can be read page after page.
package browse

import (
	"bytes"
	"io"
	"iter"
	"slices"

	"quorill/fsm/keyspace"
	"quorill/fsm/list"
	"quorill/fsm/paged"
	"quorill/fsm/queue"
	"quorill/fsm/store"
	"quorill/fsm/str"
)

// A Row is an entry of a stream, an element of a list, a field of a hash, a member of a set, or a string.
type Row struct {
	Position paged.ID
	// Label is an entry's ID, a delayed entry's token, or else an index.
	Label string
	// Millis is when an entry was added, or is due.
	Millis uint64
	// Score is that of a member of a sorted set, and otherwise empty.
	Score string
	// Delivery is nil unless it is a pending entry.
	Delivery *Delivery
	// Load reads the contents, which may be large.
	Load func() Contents
}

// A Delivery describes a pending entry.
type Delivery struct {
	// IsHeld is false if the entry has been given back. It then has no Consumer or IdleMillis.
	IsHeld, IsFatal   bool
	Consumer          []byte
	IdleMillis, Count int64
}

// Contents are the values of a row. In an entry or a hash, each field is followed by its value. A pending
// entry that has been deleted has none.
type Contents struct {
	// Failure is nil unless it is a dead letter. Its fields are then not among the values.
	Failure *queue.Failure
	// SizeBytes is the stored size of an entry, and zero for any other row.
	SizeBytes int64

	values [][]byte
	// whole stands in for the values of a string, which can be too large to load.
	whole *io.SectionReader
}

// Len returns the number of values.
func (c Contents) Len() int {
	if c.whole != nil {
		return 1
	}
	return len(c.values)
}

// At returns a reader for one of the values.
func (c Contents) At(i int) *io.SectionReader {
	if c.whole != nil {
		return io.NewSectionReader(c.whole, 0, c.whole.Size())
	}
	return io.NewSectionReader(bytes.NewReader(c.values[i]), 0, int64(len(c.values[i])))
}

// A Direction is one of the two ways through the positions.
type Direction bool

// The directions.
const (
	Ascending  Direction = true
	Descending Direction = false
)

// Start returns the position at which a walk over all rows begins.
func (d Direction) Start() paged.ID {
	if d == Ascending {
		return paged.ID{}
	}
	return paged.MaxID()
}

// A Source is an ordered series of rows.
type Source interface {
	// Rows yields the rows from a position on, including any at that position.
	Rows(from paged.ID, d Direction) iter.Seq[Row]
	// Order returns the direction in which people expect to read them.
	Order() Direction
	// Locate returns the position for what a person has typed. An error says what is expected.
	Locate(text string) (paged.ID, error)
}

// Open returns the contents of a key, which has no rows if it does not exist.
func Open(tx *store.Tx, v keyspace.Value) Source {
	switch v.Type {
	case keyspace.Stream:
		return entries{queue.Open(tx, v)}
	case keyspace.List:
		return ranked{listRows{list.NewReader(tx, v)}}
	case keyspace.String:
		return ranked{stringRow{str.NewReader(tx, v)}}
	case keyspace.Hash, keyspace.Set:
		return ranked{dictRows(paged.OpenDict(tx, v.Prefix), v.Type == keyspace.Hash)}
	case keyspace.SortedSet:
		return ranked{sortedRows(paged.OpenSorted(tx, v.Prefix))}
	default:
		return noRows{}
	}
}

// Length returns the number of bytes in a string, and of rows in any other value.
func Length(tx *store.Tx, v keyspace.Value) int64 {
	switch source := Open(tx, v).(type) {
	case entries:
		return source.stream.Entries.Len()
	case ranked:
		if s, isString := source.rankedRows.(stringRow); isString {
			return s.reader.Size()
		}
		return source.len()
	default:
		return 0
	}
}

type noRows struct{}

func (noRows) Rows(paged.ID, Direction) iter.Seq[Row] { return slices.Values([]Row{}) }
func (noRows) Order() Direction                       { return Ascending }
func (noRows) Locate(string) (paged.ID, error)        { return paged.ID{}, nil }
