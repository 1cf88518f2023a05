package str

import (
	"iter"
	"math/bits"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
)

// copiedBytesPerUnit is the meter's price for going over bytes that are in memory.
const copiedBytesPerUnit = 128

// A chunkSet is a bitmap of the chunks that are stored. Bit n%8 of byte n/8 stands for chunk n.
type chunkSet []byte

func countChunks(sizeBytes int) int { return (sizeBytes + chunkBytes - 1) / chunkBytes }

// grownTo returns a copy of the set, with room for the chunks of a string of sizeBytes.
func (set chunkSet) grownTo(sizeBytes int) chunkSet {
	grown := make(chunkSet, (countChunks(sizeBytes)+7)/8)
	copy(grown, set)
	return grown
}

func (set chunkSet) has(number int) bool {
	return number/8 < len(set) && set[number/8]&(1<<(number%8)) != 0
}

func (set chunkSet) add(number int) { set[number/8] |= 1 << (number % 8) }

func (set chunkSet) len() int { return countOnes(set) }

func (set chunkSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for at, rest := range set {
			for ; rest != 0; rest &= rest - 1 {
				if !yield(8*at + bits.TrailingZeros8(rest)) {
					return
				}
			}
		}
	}
}

// storeChunks writes all of text as chunks. The caller saves the header.
func (s *value) storeChunks(text []byte) {
	s.tx.Meter.Expect(len(text) / meter.WrittenBytesPerUnit)
	s.short = nil
	s.chunks = s.chunks.grownTo(s.sizeBytes)
	number := 0
	for chunk := range slices.Chunk(text, chunkBytes) {
		s.tx.SetBorrowed(chunkKey(s.Value, number), chunk)
		s.chunks.add(number)
		number++
	}
}

// overwrite puts data at an offset of the named string, which s is, and updates s. It creates the string
// if need be, and lengthens it with zeros.
func (cmd commands) overwrite(c *command.Call, name []byte, s *value, offset int, data []byte) {
	sizeBytes := max(s.sizeBytes, offset+len(data))
	if sizeBytes <= chunkBytes {
		c.Tx.Meter.Charge(sizeBytes / copiedBytesPerUnit)
		text := make([]byte, sizeBytes)
		copy(text, s.bytes())
		copy(text[offset:], data)
		*s = load(c.Tx, cmd.store(c, name, *s, text))
		return
	}
	if !s.exists() {
		s.Value = keyspace.Of(c).Create(name, keyspace.String)
	}
	s.growAsChunks(sizeBytes)
	s.overwriteChunks(offset, data)
	s.saveHeader()
	keyspace.Touch(c, name)
}

// growAsChunks gives s the chunked layout, a new size, and a chunkSet that it may change.
func (s *value) growAsChunks(sizeBytes int) {
	if s.chunked() {
		s.tx.Meter.Charge(len(s.chunks) / copiedBytesPerUnit)
		s.sizeBytes = sizeBytes
		s.chunks = s.chunks.grownTo(sizeBytes)
		return
	}
	text := s.bytes()
	s.dropBody()
	s.sizeBytes = sizeBytes
	s.storeChunks(text)
}

// overwriteChunks changes copies of the chunks, since a reply that is not yet sent may refer to them.
func (s *value) overwriteChunks(offset int, data []byte) {
	for len(data) > 0 {
		number, start := offset/chunkBytes, offset%chunkBytes
		end := min(chunkBytes, start+len(data))
		var old []byte
		if end-start < chunkBytes {
			old = s.fetchChunk(number)
		}
		chunk := make([]byte, max(len(old), end))
		s.tx.Meter.Charge(len(chunk) / copiedBytesPerUnit)
		copy(chunk, old)
		copy(chunk[start:end], data)
		s.tx.Set(chunkKey(s.Value, number), chunk)
		s.chunks.add(number)
		offset += end - start
		data = data[end-start:]
	}
}

// fetchChunk returns what is stored of a chunk, which may be nothing.
func (s value) fetchChunk(number int) []byte {
	if !s.chunks.has(number) {
		return nil
	}
	return s.tx.Fetch(chunkKey(s.Value, number))
}
