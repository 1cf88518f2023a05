package store

import (
	"bytes"
	"encoding/binary"
)

// A Key is a storage key or a prefix of some. Its methods return new keys.
type Key []byte

// With returns k followed by suffix.
func (k Key) With(suffix ...byte) Key {
	key := append(make(Key, 0, len(k)+len(suffix)), k...)
	return append(key, suffix...)
}

// WithNumbers returns k followed by the numbers, encoded so that keys sort by them.
func (k Key) WithNumbers(numbers ...uint64) Key {
	key := append(make(Key, 0, len(k)+8*len(numbers)), k...)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key
}

// End returns the lowest key above all that start with k.
func (k Key) End() Key {
	end := bytes.Clone(k)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
