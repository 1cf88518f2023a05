package store

import (
	"bytes"
	"slices"
	"sort"
)

const (
	// A search that steps over so many deleted keys leaves a gap, to spare the next one that work.
	minGapSteps = 32
	// At maxGaps, the gaps are forgotten and gathered anew.
	maxGaps = 4096
)

// A gap is a range [from, to) that holds deleted keys, and no live one.
type gap struct{ from, to []byte }

// gaps are in order and do not overlap. Pebble steps over deleted keys one by one until they are
// compacted away, so without gaps each of many searches could cost as much as all the deletes. They
// are only a cache: no result and no charge depends on them.
type gaps []gap

func (gs gaps) firstEndingAbove(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, key) > 0 })
}

func (gs gaps) countStartingBelow(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].from, key) >= 0 })
}

// add joins g with the gaps that it overlaps or touches.
func (gs gaps) add(g gap) gaps {
	first := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, g.from) >= 0 })
	end := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].from, g.to) > 0 })
	if first == end && len(gs) >= maxGaps {
		return gaps{g}
	}
	if first < end && bytes.Compare(gs[first].from, g.from) < 0 {
		g.from = gs[first].from
	}
	if first < end && bytes.Compare(gs[end-1].to, g.to) > 0 {
		g.to = gs[end-1].to
	}
	return slices.Replace(gs, first, end, g)
}

// fill takes a new key out of its gap.
func (gs gaps) fill(key []byte) gaps {
	at := gs.firstEndingAbove(key)
	if at == len(gs) || bytes.Compare(gs[at].from, key) > 0 {
		return gs
	}
	above := Key(key).With(0)
	parts := []gap{{gs[at].from, above[:len(key)]}, {above, gs[at].to}}
	parts = slices.DeleteFunc(parts, func(g gap) bool { return bytes.Equal(g.from, g.to) })
	if len(gs) >= maxGaps {
		return parts
	}
	return slices.Replace(gs, at, at+1, parts...)
}
