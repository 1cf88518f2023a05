package paged

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// IDBytes is the size of an ID in its fixed form.
const IDBytes = 16

// An ID is a 128-bit number that orders a container's records. The owner decides what the halves
// mean: for a stream entry they are its Unix milliseconds and its sequence number.
type ID struct{ Major, Minor uint64 }

// MaxID returns the highest ID.
func MaxID() ID { return ID{math.MaxUint64, math.MaxUint64} }

// Compare returns -1, 0 or 1 as id is below, equal to or above other.
func (id ID) Compare(other ID) int {
	if id.Major != other.Major {
		return cmp.Compare(id.Major, other.Major)
	}
	return cmp.Compare(id.Minor, other.Minor)
}

// Less reports whether id is below other.
func (id ID) Less(other ID) bool {
	return id.Major < other.Major || id.Major == other.Major && id.Minor < other.Minor
}

// IsZero reports whether id is the lowest ID.
func (id ID) IsZero() bool { return id == ID{} }

// Next returns id plus one. It wraps round from MaxID to zero.
func (id ID) Next() ID {
	minor, carry := bits.Add64(id.Minor, 1, 0)
	return ID{id.Major + carry, minor}
}

// Previous returns id minus one. It wraps round from zero to MaxID.
func (id ID) Previous() ID {
	minor, borrow := bits.Sub64(id.Minor, 1, 0)
	return ID{id.Major - borrow, minor}
}

// midpoint returns the ID half way between a and b, rounded down.
func midpoint(a, b ID) ID {
	minor, carry := bits.Add64(a.Minor, b.Minor, 0)
	major, top := bits.Add64(a.Major, b.Major, carry)
	return ID{top<<63 | major>>1, major<<63 | minor>>1}
}

// AppendVarints appends id in its compact form, which does not sort.
func (id ID) AppendVarints(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(b, id.Major), id.Minor)
}

// ReadID reads what AppendVarints wrote.
func ReadID(r *wire.Reader) ID { return ID{r.Uint(), r.Uint()} }

// Fixed returns id in its fixed form, which sorts as IDs do.
func (id ID) Fixed() (b [IDBytes]byte) {
	binary.BigEndian.PutUint64(b[:], id.Major)
	binary.BigEndian.PutUint64(b[8:], id.Minor)
	return b
}

// FixedID decodes the fixed form at the start of b.
func FixedID(b []byte) ID { return ID{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])} }

// Key returns prefix followed by id in its fixed form.
func (id ID) Key(prefix store.Key) store.Key { return prefix.WithNumbers(id.Major, id.Minor) }

// Lower returns the lower of two IDs.
func Lower(a, b ID) ID {
	if b.Less(a) {
		return b
	}
	return a
}

// Higher returns the higher of two IDs.
func Higher(a, b ID) ID {
	if a.Less(b) {
		return b
	}
	return a
}

// A Span is the IDs from First to Last, inclusive. It is empty if Last is below First.
type Span struct{ First, Last ID }

// All returns the span of every ID.
func All() Span { return Span{Last: MaxID()} }

// None returns an empty span.
func None() Span { return Span{First: MaxID()} }

// Only returns the span of one ID.
func Only(id ID) Span { return Span{id, id} }

// From returns the IDs at or above id.
func From(id ID) Span { return Span{id, MaxID()} }

// After returns the IDs above id.
func After(id ID) Span {
	if id == MaxID() {
		return None()
	}
	return From(id.Next())
}

// Empty reports whether s has no IDs.
func (s Span) Empty() bool { return s.Last.Less(s.First) }

// Contains reports whether id is in s.
func (s Span) Contains(id ID) bool { return !id.Less(s.First) && !s.Last.Less(id) }
