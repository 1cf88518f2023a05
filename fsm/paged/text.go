package paged

import (
	"bytes"
	"encoding/binary"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// A longer name or value has a record of its own, so that changing its neighbours never copies it.
	maxInlineNameBytes  = 512
	maxInlineValueBytes = 1024
	// nameHeadBytes of a long name stay in its page, and settle most comparisons.
	nameHeadBytes = 48
)

// A Text is a name or a value in a Dict or a Sorted. A long one is not loaded until it is needed,
// which must be before its item is removed or replaced.
type Text struct {
	// head is all of a short text, or the start of a long one.
	head      []byte
	sizeBytes int
	// number is that of a long text's record, and otherwise zero.
	number  uint64
	records *records
}

// Len returns the size of the text.
func (t Text) Len() int { return t.sizeBytes }

// Bytes returns the text. The bytes never change, and the caller must not change them.
func (t Text) Bytes() []byte {
	if t.number == 0 {
		return t.head
	}
	return t.records.tx.Fetch(t.Key())
}

// Key returns that of a long text's record, or nil for a short text.
func (t Text) Key() store.Key {
	if t.number == 0 {
		return nil
	}
	return t.records.key(t.number)
}

// Compare orders the text and other as bytes.Compare does. It loads a long text only if it must.
func (t Text) Compare(other []byte) int {
	if t.number == 0 {
		return bytes.Compare(t.head, other)
	}
	if order := bytes.Compare(t.head, other[:min(len(other), len(t.head))]); order != 0 {
		return order
	}
	return bytes.Compare(t.Bytes(), other)
}

func (t Text) free() {
	if t.number != 0 {
		t.records.free(t.number, t.sizeBytes)
	}
}

func shortText(b []byte) Text { return Text{head: b, sizeBytes: len(b)} }

// newName and newValue return a text for the caller to put in an item. They store a long one.
func (rs *records) newName(name []byte) Text {
	if len(name) <= maxInlineNameBytes {
		return shortText(name)
	}
	return rs.storeText(name, nameHeadBytes)
}

func (rs *records) newValue(value []byte) Text {
	if len(value) <= maxInlineValueBytes {
		return shortText(value)
	}
	return rs.storeText(value, 0)
}

func (rs *records) storeText(b []byte, headBytes int) Text {
	t := Text{head: b[:headBytes], sizeBytes: len(b), number: rs.allocate(), records: rs}
	rs.tx.SetBorrowed(t.Key(), b)
	return t
}

// appendTo encodes a text. Numbers are varints, and the lowest bit of the first tells the two forms apart.
//
//	short:  2*size | text
//	long:   2*size of head + 1 | head | size | record number
func (t Text) appendTo(b []byte) []byte {
	if t.number == 0 {
		return append(wire.AppendUint(b, uint64(2*len(t.head))), t.head...)
	}
	b = append(wire.AppendUint(b, uint64(2*len(t.head)+1)), t.head...)
	b = wire.AppendUint(b, uint64(t.sizeBytes))
	return wire.AppendUint(b, t.number)
}

// cutText decodes the text at the start of b.
func (rs *records) cutText(b []byte) (t Text, rest []byte) {
	tag, b := cutUint(b)
	headBytes := int(tag / 2)
	t = shortText(b[:headBytes:headBytes])
	b = b[headBytes:]
	if tag%2 == 0 {
		return t, b
	}
	sizeBytes, b := cutUint(b)
	t.sizeBytes = int(sizeBytes)
	t.number, b = cutUint(b)
	t.records = rs
	return t, b
}

// cutHead is cutText for a search, which needs no more than the head. It is quick for a text of under 64 bytes.
func (rs *records) cutHead(b []byte) (head, rest []byte) {
	const longOrContinued = 0x81
	if tag := b[0]; tag&longOrContinued == 0 {
		return b[1:][:tag/2], b[1+tag/2:]
	}
	t, rest := rs.cutText(b)
	return t.head, rest
}

func cutUint(b []byte) (n uint64, rest []byte) {
	n, sizeBytes := binary.Uvarint(b)
	if sizeBytes <= 0 {
		store.Check(wire.ErrMalformed)
	}
	return n, b[sizeBytes:]
}

// An Item is a name with its value.
type Item struct {
	// Order sorts the items of a tree, and their names break ties. In a Dict it is a hash of the name,
	// or zero while the Dict is inline.
	Order       uint64
	Name, Value Text
}

// usualItemBytes is the size of the buffers, on the stack, in which items are encoded.
const usualItemBytes = 256

// appendTo encodes the name and then the value. A page keeps the order apart from them.
func (it *Item) appendTo(b []byte) []byte { return it.Value.appendTo(it.Name.appendTo(b)) }

func (rs *records) cutItem(b []byte) (it Item, rest []byte) {
	it.Name, b = rs.cutText(b)
	it.Value, b = rs.cutText(b)
	return it, b
}

func (it *Item) free() {
	it.Name.free()
	it.Value.free()
}
