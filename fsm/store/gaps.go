package store

import (
	"bytes"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A search that steps over so many deleted keys is worth not repeating.
	minGapSteps = 32
	maxGaps     = 4096
)

// A gap is a range [from, to) that holds deleted keys, and no live one.
type gap struct{ from, to []byte }

// gaps are in order, and apart. Pebble steps over deleted keys one by one until they are
// compacted away, so without them each of many searches could cost as much as all the deletes.
type gaps []gap

// after returns the position of the first gap that ends above key.
func (gs gaps) after(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, key) > 0 })
}

// add joins g with the gaps that it overlaps or touches.
func (gs gaps) add(g gap) gaps {
	first := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].to, g.from) >= 0 })
	end := sort.Search(len(gs), func(i int) bool { return bytes.Compare(gs[i].from, g.to) > 0 })
	if first < end {
		g = gap{slices.MinFunc([][]byte{g.from, gs[first].from}, bytes.Compare), slices.MaxFunc([][]byte{g.to, gs[end-1].to}, bytes.Compare)}
	} else if len(gs) >= maxGaps {
		return gaps{g}
	}
	return slices.Replace(gs, first, end, g)
}

// fill takes a new key out of its gap.
func (gs gaps) fill(key []byte) gaps {
	at := gs.after(key)
	if at == len(gs) || bytes.Compare(gs[at].from, key) > 0 {
		return gs
	}
	above := Key(key).With(0)
	parts := slices.DeleteFunc([]gap{{gs[at].from, above[:len(key)]}, {above, gs[at].to}}, func(g gap) bool { return bytes.Equal(g.from, g.to) })
	if len(gs) >= maxGaps {
		return parts
	}
	return slices.Replace(gs, at, at+1, parts...)
}

// First returns copies of the lowest key in [from, to) and its value, or nils.
func (tx *Tx) First(from, to []byte) (key, value []byte) {
	steps, searches := 0, 0
	for next := from; key == nil && bytes.Compare(next, to) < 0; {
		lower, upper := next, to
		if at := tx.gaps.after(next); at < len(tx.gaps) && bytes.Compare(tx.gaps[at].from, to) < 0 {
			upper, next = tx.gaps[at].from, tx.gaps[at].to
		} else {
			next = to
		}
		if bytes.Compare(lower, upper) < 0 {
			searches++
			key, value = head(tx.walk(lower, upper, func(it *pebble.Iterator) bool {
				found := it.First()
				steps += it.Stats().ForwardStepCount[pebble.InternalIterCall]
				return found
			}, nil))
		}
	}
	if steps >= minGapSteps || searches > 1 {
		if key != nil {
			to = key
		}
		if bytes.Compare(from, to) < 0 {
			tx.gaps = tx.gaps.add(gap{bytes.Clone(from), bytes.Clone(to)})
		}
	}
	return key, value
}
