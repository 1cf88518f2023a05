package socket

import (
	"math/bits"
	"slices"
	"sync"
)

const (
	// A Pool keeps at most maxPoolBytes, in buffers of these sizes.
	maxPoolBytes   = 16 << 20
	minPooledBytes = 4 << 10
	maxPooledBytes = 2 << 20

	// Grow doubles a buffer up to maxDoubledBytes, and beyond that rounds up to a multiple of growthStepBytes.
	maxDoubledBytes = 256 << 10
	growthStepBytes = 64 << 10
)

// A Pool lends buffers to connections. An idle connection may keep only a small one, so without the
// pool each large request would allocate and clear its buffers afresh. The zero value is ready, and
// any goroutine may use it.
type Pool struct {
	mu sync.Mutex
	// free has the oldest buffer first.
	free      [][]byte
	freeBytes int
}

func isPooled(sizeBytes int) bool { return sizeBytes >= minPooledBytes && sizeBytes <= maxPooledBytes }

// get returns an empty buffer whose capacity is exactly sizeBytes.
func (p *Pool) get(sizeBytes int) []byte {
	if isPooled(sizeBytes) {
		if b := p.take(sizeBytes); b != nil {
			return b
		}
	}
	return make([]byte, 0, sizeBytes)
}

func (p *Pool) take(sizeBytes int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, b := range slices.Backward(p.free) {
		if cap(b) == sizeBytes {
			p.free = slices.Delete(p.free, i, i+1)
			p.freeBytes -= sizeBytes
			return b
		}
	}
	return nil
}

// Put takes a buffer for reuse. Nothing may point into it any more.
func (p *Pool) Put(b []byte) {
	if !isPooled(cap(b)) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, b[:0])
	p.freeBytes += cap(b)
	for p.freeBytes > maxPoolBytes {
		p.freeBytes -= cap(p.free[0])
		p.free[0] = nil
		p.free = p.free[1:]
	}
}

// Grow returns b's bytes in a buffer with room for n more. If that is another buffer, it puts b in the pool.
func (p *Pool) Grow(b []byte, n int) []byte {
	neededBytes := len(b) + n
	if neededBytes <= cap(b) {
		return b
	}
	sizeBytes := ceilPowerOfTwo(neededBytes)
	if sizeBytes > maxDoubledBytes {
		sizeBytes = (neededBytes + growthStepBytes - 1) / growthStepBytes * growthStepBytes
	}
	grown := append(p.get(sizeBytes), b...)
	p.Put(b)
	return grown
}

// ceilPowerOfTwo rounds up a positive number.
func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
