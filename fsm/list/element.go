package list

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// The text of a longer element has a record of its own, its body, so that searching and shifting
// never load it.
const maxInlineBytes = 256

// An element is one item of a list.
type element struct {
	// label orders the bodies. Labels never fall from left to right, so the bodies of a trimmed end
	// are one range of keys. Unlike its position, an element keeps its label when it is shifted, so
	// its body never moves.
	label     int64
	sizeBytes int
	// inline is the text, if there is no body.
	inline []byte
	// serial tells apart the bodies under one label.
	serial uint64
	// hash is that of the body, so that a search loads only those that are likely to match.
	hash uint64
}

func (e element) hasBody() bool { return e.sizeBytes > maxInlineBytes }

// appendTo encodes an element for its page. The label is stored as its distance from the position,
// which is usually zero. Numbers are varints, except for the hash.
//
//	short:  label - position | sizeBytes | text
//	long:   label - position | sizeBytes | serial | hash (8 bytes)
func (e element) appendTo(b []byte, position int64) []byte {
	b = wire.AppendInt(b, e.label-position)
	b = wire.AppendUint(b, uint64(e.sizeBytes))
	if e.hasBody() {
		b = wire.AppendUint(b, e.serial)
		return binary.BigEndian.AppendUint64(b, e.hash)
	}
	return append(b, e.inline...)
}

func readElement(r *wire.Reader, position int64) element {
	e := element{label: position + r.Int(), sizeBytes: int(r.Uint())}
	if !e.hasBody() {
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

// newElement returns an element for the caller to put in the list. It stores the body, if there is one.
func (l *list) newElement(label int64, text []byte) element {
	e := element{label: label, sizeBytes: len(text)}
	if !e.hasBody() {
		e.inline = text
		return e
	}
	l.bodies++
	e.serial = l.bodies
	e.hash = xxhash.Sum64(text)
	l.tx.SetBorrowed(l.bodyKey(e), text)
	return e
}

// discardBody removes the body of an element that the caller takes from the list.
func (l *list) discardBody(e element) {
	if e.hasBody() {
		l.tx.Discard(l.bodyKey(e), e.sizeBytes)
	}
}

func (l *list) text(e element) []byte {
	if e.hasBody() {
		return l.tx.Fetch(l.bodyKey(e))
	}
	return e.inline
}

// matcher returns a function that compares the element at a position with text, and gives the work that it took.
func (l *list) matcher(text []byte) func(position int64) (matches bool, work int64) {
	hash := xxhash.Sum64(text)
	return func(position int64) (bool, int64) {
		p := l.pageAt(position)
		if len(text) <= maxInlineBytes && !bytes.HasSuffix(p.encoded(position), text) {
			return false, 1 // most elements need no decoding
		}
		e := p.at(position)
		if e.sizeBytes != len(text) || e.hasBody() && e.hash != hash {
			return false, 1
		}
		// Comparing costs a quarter of copying.
		return bytes.Equal(l.text(e), text), 1 + command.WorkOfBytes(e.sizeBytes/4)
	}
}
