package queue

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/paged"
	"quorill/fsm/store"
)

// unordered is the tag of an entry that lacks the field.
const unordered = 0

// A valueOrder is the order of ORDER-BY: the entries with one value take turns, oldest first. The tag is a
// hash of the value. Two values that share one merely take turns with each other.
//
// It uses these keys under its prefix:
//
//	r page       the held entries whose turn it is
//	p page       the tags of the pending entries
//	s, v, w      the values that have unfinished entries (see lines)
type valueOrder struct {
	fieldName string
	lines     lines
	// stored has the ready entries and the pending ones.
	stored [2]paged.Map
}

func newValueOrder(tx *store.Tx, prefix store.Key, field string) *valueOrder {
	return &valueOrder{fieldName: field, lines: lines{tx, prefix}, stored: [...]paged.Map{
		paged.NewWideMap(tx, prefix.With('r'), 0), paged.NewWideMap(tx, prefix.With('p'), tagBytes),
	}}
}

func (o *valueOrder) ready() *paged.Map   { return &o.stored[0] }
func (o *valueOrder) pending() *paged.Map { return &o.stored[1] }

func (o *valueOrder) field() string      { return o.fieldName }
func (o *valueOrder) entryWork() int64   { return moveWork / 2 }
func (o *valueOrder) needsPending() bool { return true }
func (o *valueOrder) needsAll() bool     { return false }
func (o *valueOrder) lanes() []paged.Map { return o.stored[:1] }
func (o *valueOrder) maps() []paged.Map  { return o.stored[:] }

func (o *valueOrder) tagOf(value []byte) uint64 {
	if value == nil {
		return unordered
	}
	return max(xxhash.Sum64(value), unordered+1)
}

func (o *valueOrder) giveTurn(l *line, id paged.ID) {
	l.active++
	l.turn = id
	o.ready().Put(id, nil)
}

// revokeTurn makes a line's ready entry wait again, if there is one.
func (o *valueOrder) revokeTurn(l *line) {
	if l.active == 0 || !o.ready().Has(l.turn) {
		return
	}
	o.ready().Remove(l.turn)
	l.waiting.add(l.turn)
	l.active--
}

func (o *valueOrder) addHeld(id paged.ID, tag uint64) {
	if tag == unordered {
		o.ready().Put(id, nil)
		return
	}
	l := o.lines.load(tag)
	if id.Less(l.turn) {
		o.revokeTurn(&l) // a redriven entry is older than the others
	}
	if l.active == 0 {
		o.giveTurn(&l, id)
	} else {
		l.waiting.add(id)
	}
	o.lines.save(&l)
}

func (o *valueOrder) notePending(id paged.ID, tag uint64) {
	var value [tagBytes]byte
	binary.BigEndian.PutUint64(value[:], tag)
	o.pending().Put(id, value[:])
}

func (o *valueOrder) addPending(id paged.ID, tag uint64) {
	if tag == unordered {
		return
	}
	l := o.lines.load(tag)
	l.waiting.remove(id)
	o.revokeTurn(&l)
	l.active++
	o.lines.save(&l)
	o.notePending(id, tag)
}

func (o *valueOrder) take(id paged.ID, tag uint64) {
	if !o.ready().Has(id) {
		o.addPending(id, tag)
		return
	}
	o.ready().Remove(id)
	if tag != unordered {
		o.notePending(id, tag)
	}
}

func (o *valueOrder) finish(id paged.ID) (hasReleased bool) {
	value, found := o.pending().Get(id)
	if !found {
		return false
	}
	l := o.lines.load(binary.BigEndian.Uint64(value))
	o.pending().Remove(id)
	l.active--
	next, hasNext := l.waiting.oldest()
	hasReleased = l.active == 0 && hasNext
	if hasReleased {
		l.waiting.remove(next)
		o.giveTurn(&l, next)
	}
	o.lines.save(&l)
	return hasReleased
}

func (o *valueOrder) countFirst(more []uint64) int64 {
	n := o.ready().Len()
	seen := map[uint64]bool{}
	for _, tag := range more {
		if tag == unordered || !seen[tag] && o.lines.load(tag).active == 0 {
			n++
		}
		seen[tag] = true
	}
	return n
}
