package store

import (
	"bytes"
	"slices"
	"sort"
)

const (
	// A search that steps over so many deleted keys leaves a gap, to spare the next one that work.
	minGapSteps = 32
	// At these lengths, a list of gaps is forgotten and gathered anew.
	maxFoundGaps, maxNotedGaps = 4096, 512
)

// A gap is a range [from, to) that holds no live key.
type gap struct{ from, to []byte }

// gaps are only a cache: no result and no charge depends on them.
type gaps struct {
	// found are those in which a search met many deleted keys. Pebble steps over those one by one until
	// they are compacted away, so each of many searches could otherwise cost as much as all the deletes.
	found gapList
	// noted are those from Tx.NoteEmpty. They come and go quickly, and must not push out the others.
	noted gapList
}

// fill takes a new key out of its gaps.
func (g gaps) fill(key []byte) gaps {
	return gaps{found: g.found.fill(key, maxFoundGaps), noted: g.noted.fill(key, maxNotedGaps)}
}

// NoteEmpty tells a Tx from Begin that no key lies in [from, to), and gives it that memory. While the
// record at to is cached, First finds it from anywhere in that range without asking Pebble.
func (tx *Tx) NoteEmpty(from, to []byte) {
	tx.gaps.noted = tx.gaps.noted.add(gap{from, to}, maxNotedGaps)
}

// A gapList is in order, and its gaps do not overlap.
type gapList []gap

func (gs gapList) firstEndingAbove(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, key) > 0 })
}

func (gs gapList) countStartingBelow(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].from, key) >= 0 })
}

// skip returns the end of the gap in which key lies, or else key.
func (gs gapList) skip(key []byte) []byte {
	if at := gs.firstEndingAbove(key); at < len(gs) && bytes.Compare(gs[at].from, key) <= 0 {
		return gs[at].to
	}
	return key
}

// add joins g with the gaps that it overlaps or touches.
func (gs gapList) add(g gap, maxGaps int) gapList {
	first := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, g.from) >= 0 })
	end := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].from, g.to) > 0 })
	if first == end && len(gs) >= maxGaps {
		return gapList{g}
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
func (gs gapList) fill(key []byte, maxGaps int) gapList {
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
