package str

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
)

// LCS compares each byte of one string with each of the other, and keeps a bit for each pair. These limits
// hold it to a few megabytes, and to about a tenth of a second.
const (
	maxLCSPairs = 1 << 25
	maxLCSBytes = 1 << 20
)

// An lcsRequest is the options of LCS.
type lcsRequest struct {
	wantsLength, wantsMatches, withMatchLength bool
	minMatchLength                             int64
}

func parseLCS(args [][]byte) (r lcsRequest, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "len"):
			r.wantsLength = true
		case command.Is(args[0], "idx"):
			r.wantsMatches = true
		case command.Is(args[0], "withmatchlen"):
			r.withMatchLength = true
		case command.Is(args[0], "minmatchlen") && len(args) > 1:
			args = args[1:]
			r.minMatchLength, err = command.Int(args[0])
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return r, err
		}
	}
	if r.wantsLength && r.wantsMatches {
		return r, command.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return r, nil
}

// A match is a run of bytes that two strings share, with its offset in each.
type match struct{ inA, inB, length int }

// longestCommon returns a longest common subsequence of a and b as its runs, the last first. Among
// several, it chooses the one that Redis does.
func longestCommon(a, b []byte) (matches []match) {
	// Bit i*len(b)+j is set if, for a[:i+1] and b[:j+1], it is better to drop the last byte of a than that of b.
	dropsA := make([]uint64, (len(a)*len(b)+63)/64)
	// lengths[j] is the best length for b[:j+1] and the part of a so far.
	lengths := make([]int32, len(b))
	for i, byteOfA := range a {
		var withoutB, withoutBoth int32
		for j, withoutA := range lengths {
			best := max(withoutA, withoutB)
			if byteOfA == b[j] {
				best = withoutBoth + 1
			}
			at := uint(i*len(b) + j)
			isBetter := uint64(uint32(withoutB-withoutA) >> 31) // a branch here would be mispredicted
			dropsA[at/64] |= isBetter << (at % 64)
			lengths[j], withoutB, withoutBoth = best, best, withoutA
		}
	}

	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		length := 0
		for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
			length++
		}
		switch at := i*len(b) + j; {
		case length > 0:
			matches = append(matches, match{inA: i + 1, inB: j + 1, length: length})
		case dropsA[at/64]>>(at%64)&1 == 1:
			i--
		default:
			j--
		}
	}
	return matches
}

func lcs(c *command.Call) error {
	a, b := lookup(c, c.Args[1]), lookup(c, c.Args[2])
	if a.exists() && a.Type != keyspace.String || b.exists() && b.Type != keyspace.String {
		return command.Error("ERR The specified keys must contain string values")
	}
	r, err := parseLCS(c.Args[3:])
	if err != nil {
		return err
	}
	if max(a.sizeBytes, b.sizeBytes) > maxLCSBytes || a.sizeBytes*b.sizeBytes > maxLCSPairs {
		return command.Limitf("ERR LCS is limited to strings of %d bytes, whose lengths multiply to at most %d",
			maxLCSBytes, maxLCSPairs)
	}
	c.Tx.Meter.Charge((a.sizeBytes + 1) * (b.sizeBytes + 1) / meter.ComparisonsPerUnit)
	textOfA := a.bytes()
	matches := longestCommon(textOfA, b.bytes())
	var common []byte
	for _, m := range slices.Backward(matches) {
		common = append(common, textOfA[m.inA:m.inA+m.length]...)
	}
	switch {
	case r.wantsMatches:
		c.Out.Map(2)
		c.Out.Field("matches")
		r.writeMatches(c, matches)
		c.Out.Field("len").Int(int64(len(common)))
	case r.wantsLength:
		c.Out.Int(int64(len(common)))
	default:
		c.Out.Bulk(common)
	}
	return nil
}

func (r lcsRequest) writeMatches(c *command.Call, matches []match) {
	matches = slices.DeleteFunc(matches, func(m match) bool { return int64(m.length) < r.minMatchLength })
	c.Out.Array(len(matches))
	for _, m := range matches {
		if r.withMatchLength {
			c.Out.Array(3)
		} else {
			c.Out.Array(2)
		}
		for _, offset := range [...]int{m.inA, m.inB} {
			c.Out.Array(2)
			c.Out.Int(int64(offset))
			c.Out.Int(int64(offset + m.length - 1))
		}
		if r.withMatchLength {
			c.Out.Int(int64(m.length))
		}
	}
}
