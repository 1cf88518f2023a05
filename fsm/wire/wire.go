// Package wire holds the varint encoding shared by log entries, stored records
// and peer messages. It knows nothing of what they mean.
package wire

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// ErrMalformed reports input that ends early or holds an impossible length.
var ErrMalformed = errors.New("malformed record")

// AppendUint appends v as a varint.
func AppendUint(b []byte, v uint64) []byte { return binary.AppendUvarint(b, v) }

// AppendInt appends v as a zigzag varint.
func AppendInt(b []byte, v int64) []byte { return binary.AppendVarint(b, v) }

// AppendBool appends v as one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBytes appends the length of v, and then v.
func AppendBytes[T ~[]byte | ~string](b []byte, v T) []byte {
	return append(AppendUint(b, uint64(len(v))), v...)
}

// AppendList appends the number of items, and then each as AppendBytes does.
func AppendList(b []byte, items [][]byte) []byte {
	b = AppendUint(b, uint64(len(items)))
	for _, item := range items {
		b = AppendBytes(b, item)
	}
	return b
}

// ListBytes returns the size of what AppendList appends.
func ListBytes(items [][]byte) int {
	size := uintBytes(len(items))
	for _, item := range items {
		size += uintBytes(len(item)) + len(item)
	}
	return size
}

func uintBytes(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// A Reader decodes what the Append functions wrote. After the first error it
// returns zero values, so callers check Err once, at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from b. The slices that it returns point into b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err returns ErrMalformed if any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Rest returns the unread bytes without consuming them.
func (r *Reader) Rest() []byte { return r.rest }

// More reports whether unread bytes remain.
func (r *Reader) More() bool { return len(r.rest) > 0 }

func (r *Reader) fail() {
	r.rest = nil
	r.failed = true
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads the number of items that follow. Each takes at least a byte, so
// the result is safe to allocate for.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Take reads exactly n bytes.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// List reads what AppendList wrote, reusing the memory of into.
func (r *Reader) List(into [][]byte) [][]byte {
	count := r.Count()
	into = slices.Grow(into[:0], count)
	for range count {
		into = append(into, r.Bytes())
	}
	return into
}
