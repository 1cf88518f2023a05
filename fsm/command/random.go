package command

import (
	"iter"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Random is a source of numbers that look random, and are the same on every replica. It is the
// SplitMix64 generator, which is written out here because stored state depends on its output.
type Random struct{ state uint64 }

// Random returns the source for picks among the size members of the named key. The size is part of the
// seed so that pops which share a log entry, and so a time, do not repeat one another.
func (c *Call) Random(name []byte, size int64) *Random {
	seed := xxhash.Sum64(name)
	for _, part := range [...]int64{c.NowMicros, int64(c.Ordinal), size} {
		seed = scramble(seed + uint64(part))
	}
	return &Random{state: seed}
}

func scramble(n uint64) uint64 {
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

func (r *Random) next() uint64 {
	r.state += 0x9e3779b97f4a7c15
	return scramble(r.state)
}

// Below returns a number from 0 to n-1.
func (r *Random) Below(n int64) int64 {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int64(high)
}

// Distinct yields count different numbers below size, in no order. It takes constant memory, since it
// yields the start of a random permutation and so need not remember what it has picked.
func (r *Random) Distinct(count, size int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		// With fewer bits than these, some permutations would be much likelier than others.
		const minHalfBits = 3
		p := permutation{key: r.next(), halfBits: max(minHalfBits, (bits.Len64(uint64(size))+1)/2)}
		for n := uint64(0); count > 0; n++ {
			picked := int64(p.apply(n))
			if picked >= size {
				continue
			}
			if !yield(picked) {
				return
			}
			count--
		}
	}
}

// A permutation shuffles the numbers of 2*halfBits bits. It is a Feistel network.
type permutation struct {
	key      uint64
	halfBits int
}

func (p permutation) apply(n uint64) uint64 {
	const rounds = 6
	mask := uint64(1)<<p.halfBits - 1
	left, right := n>>p.halfBits, n&mask
	for round := range uint64(rounds) {
		left, right = right, left^(scramble(p.key+round<<32+right)&mask)
	}
	return left<<p.halfBits | right
}

// A Sample is what SRANDMEMBER, HRANDFIELD and ZRANDMEMBER ask for when they have a count.
type Sample struct {
	// Count is negative if members may repeat.
	Count int64
	// WithValues is the option WITHVALUES or WITHSCORES.
	WithValues bool
}

// ParseSample reads a count, which may be followed by the option, unless that is empty.
func ParseSample(args [][]byte, option string) (Sample, error) {
	count, err := Int(args[0])
	s := Sample{Count: count, WithValues: len(args) > 1}
	switch {
	case err != nil:
		return s, err
	case count == math.MinInt64:
		return s, Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case len(args) > 2, s.WithValues && (option == "" || !Is(args[1], option)):
		return s, ErrSyntax
	case s.WithValues && max(count, -count) > math.MaxInt64/2:
		return s, Error("ERR value is out of range")
	}
	return s, nil
}

// Len returns how many members the reply has, for a key of so many.
func (s Sample) Len(size int64) int64 {
	if s.Count < 0 && size > 0 {
		return -s.Count
	}
	return max(0, min(s.Count, size))
}

// Ranks yields the positions of the sample's members among size. If it has them all, they are in order.
func (s Sample) Ranks(r *Random, size int64) iter.Seq[int64] {
	if s.Count >= 0 && s.Count < size {
		return r.Distinct(s.Count, size)
	}
	return func(yield func(int64) bool) {
		for rank := range s.Len(size) {
			if s.Count < 0 {
				rank = r.Below(size)
			}
			if !yield(rank) {
				return
			}
		}
	}
}
