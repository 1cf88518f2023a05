package load

import (
	"encoding/binary"
	"math/rand/v2"
)

// A payloadSource makes batches of random payloads, so that no server gains by compressing them or by finding repeats.
type payloadSource struct {
	random *rand.PCG
	// buffer holds the payloads, and is padded to a whole number of words.
	buffer   []byte
	payloads [][]byte
}

const wordBytes = 8

func newPayloadSource(count, payloadBytes int) *payloadSource {
	words := (count*payloadBytes + wordBytes - 1) / wordBytes
	s := &payloadSource{random: rand.NewPCG(rand.Uint64(), rand.Uint64()), buffer: make([]byte, words*wordBytes)}
	for i := range count {
		s.payloads = append(s.payloads, s.buffer[i*payloadBytes:(i+1)*payloadBytes])
	}
	return s
}

// next returns a new batch, in the memory of the one before.
func (s *payloadSource) next() [][]byte {
	for rest := s.buffer; len(rest) >= wordBytes; rest = rest[wordBytes:] {
		binary.LittleEndian.PutUint64(rest, s.random.Uint64())
	}
	return s.payloads
}
