package list

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A longer element has a record of its own, so that searching and shifting never load it.
const maxInlineBytes = 256

// An element is one item of a list.
type element struct {
	// label never falls along a list, and stays with the element when it shifts. Bodies
	// sort by it, so that those of a trimmed end are one range.
	label     int64
	sizeBytes int
	inline    []byte
	// serial tells apart the bodies under one label, and hash spares loading most.
	serial, hash uint64
}

func (e element) large() bool { return e.sizeBytes > maxInlineBytes }

// appendTo stores the label as its distance from the position, which is usually none.
func (e element) appendTo(b []byte, position int64) []byte {
	b = wire.AppendUint(wire.AppendInt(b, e.label-position), uint64(e.sizeBytes))
	if e.large() {
		return binary.BigEndian.AppendUint64(wire.AppendUint(b, e.serial), e.hash)
	}
	return append(b, e.inline...)
}

func readElement(r *wire.Reader, position int64) element {
	e := element{label: position + r.Int(), sizeBytes: int(r.Uint())}
	if !e.large() {
		e.inline = r.Take(e.sizeBytes)
		return e
	}
	var hash [8]byte
	e.serial = r.Uint()
	copy(hash[:], r.Take(len(hash)))
	e.hash = binary.BigEndian.Uint64(hash[:])
	return e
}

// sortable maps a signed number to an unsigned one of the same order.
func sortable(n int64) uint64 { return uint64(n) ^ 1<<63 }

func (l *list) labelKey(label int64) store.Key {
	return l.Prefix.With('b').WithNumbers(sortable(label))
}

func (l *list) bodyKey(e element) store.Key { return l.labelKey(e.label).WithNumbers(e.serial) }

// newElement stores the body of an element that the caller puts in the list.
func (l *list) newElement(label int64, text []byte) element {
	e := element{label: label, sizeBytes: len(text)}
	if !e.large() {
		e.inline = text
		return e
	}
	l.bodies++
	e.serial, e.hash = l.bodies, xxhash.Sum64(text)
	l.tx.SetBorrowed(l.bodyKey(e), text)
	return e
}

// discard removes the body of an element that the caller takes from the list.
func (l *list) discard(e element) {
	if e.large() {
		l.tx.Discard(l.bodyKey(e), e.sizeBytes)
	}
}

func (l *list) text(e element) []byte {
	if e.large() {
		return l.tx.Fetch(l.bodyKey(e))
	}
	return e.inline
}

// matcher returns a test for elements that hold text, which also gives its work.
func (l *list) matcher(text []byte) func(element) (matches bool, work int64) {
	hash := xxhash.Sum64(text)
	return func(e element) (bool, int64) {
		if e.sizeBytes != len(text) || e.large() && e.hash != hash {
			return false, 1
		}
		// Comparing costs a quarter of copying.
		return bytes.Equal(l.text(e), text), 1 + command.WorkOfBytes(e.sizeBytes/4)
	}
}
