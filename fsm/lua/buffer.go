package lua

import "quorill/fsm/lua/number"

// NewString returns a copy of bytes as a value.
func (s *State) NewString(bytes []byte) Value {
	s.Allocate(stringBytes + len(bytes))
	return ownedString(append(s.strings.take(len(bytes)), bytes...))
}

// CopyString returns a copy of text as a value. A part of a string must be copied, or it would keep the whole alive.
func (s *State) CopyString(text string) Value {
	s.Allocate(stringBytes + len(text))
	return ownedString(append(s.strings.take(len(text)), text...))
}

// A Buffer builds a string, and charges for it as it grows. Its last use must be Value, unless an error is raised.
type Buffer struct {
	state *State
	bytes []byte
}

// NewBuffer returns an empty buffer.
func (s *State) NewBuffer() Buffer { return Buffer{state: s} }

// Len returns the number of bytes written.
func (b *Buffer) Len() int { return len(b.bytes) }

// Extend adds n bytes, and returns them to be filled in.
func (b *Buffer) Extend(n int) []byte {
	length := len(b.bytes)
	if n > cap(b.bytes)-length {
		b.grow(n)
	}
	b.bytes = b.bytes[:length+n]
	return b.bytes[length:]
}

func (b *Buffer) grow(n int) {
	const least = 48
	old := b.bytes
	capacity := max(len(old)+min(n, maxStringBytes+1), 2*cap(old))
	if len(old) > 0 || n < least/4 {
		capacity = max(capacity, least)
	}
	b.state.Allocate(capacity)
	b.bytes = append(make([]byte, 0, capacity), old...)
	b.state.bufferedBytes += int64(capacity - cap(old))
	b.state.usedBytes -= int64(cap(old))
}

// Add appends text.
func (b *Buffer) Add(text string) { copy(b.Extend(len(text)), text) }

// AddBytes appends bytes.
func (b *Buffer) AddBytes(bytes []byte) { copy(b.Extend(len(bytes)), bytes) }

// AddByte appends one byte.
func (b *Buffer) AddByte(c byte) { b.Extend(1)[0] = c }

// AddText appends a string, or a number as Lua prints it.
func (b *Buffer) AddText(v Value) {
	if !v.isNumber() {
		b.Add(v.Text())
		return
	}
	b.state.Charge(FormatSteps)
	var digits [32]byte
	b.AddBytes(number.Append(digits[:0], v.Float()))
}

// Value returns the string that was built.
func (b *Buffer) Value() Value {
	bytes := b.bytes
	b.bytes = nil
	b.state.bufferedBytes -= int64(cap(bytes))
	if cap(bytes)-len(bytes) <= len(bytes)/16+stringBytes {
		return ownedString(bytes)
	}
	b.state.usedBytes -= int64(cap(bytes))
	return b.state.NewString(bytes)
}
