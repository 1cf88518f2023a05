package store

import (
	"bytes"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2"

	"quorill/fsm/meter"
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

// A search looks for one key in the stretches between gaps.
type search struct {
	tx               *Tx
	steps, stretches int
}

func (s *search) in(from, to []byte, start func(*pebble.Iterator) bool) (key, value []byte) {
	for key, value := range s.tx.walk(from, to, func(it *pebble.Iterator) bool {
		found, stats := start(it), it.Stats()
		s.steps += stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
		s.stretches++
		return found
	}) {
		return bytes.Clone(key), bytes.Clone(value)
	}
	return nil, nil
}

// passed notes that [from, to) is empty, if that was costly to find out.
func (s *search) passed(from, to []byte) {
	if (s.steps >= minGapSteps || s.stretches > 1) && bytes.Compare(from, to) < 0 {
		s.tx.gaps = s.tx.gaps.add(gap{bytes.Clone(from), bytes.Clone(to)})
	}
}

// First returns copies of the lowest key in [from, to) and its value, or nils.
func (tx *Tx) First(from, to []byte) (key, value []byte) {
	s, lower := search{tx: tx}, from
	for _, g := range tx.gaps[tx.gaps.after(from):] {
		if bytes.Compare(g.from, to) >= 0 {
			break
		} else if key, value = s.in(lower, g.from, (*pebble.Iterator).First); key != nil {
			break
		}
		lower = g.to
	}
	if key == nil {
		key, value = s.in(lower, to, (*pebble.Iterator).First)
	}
	if key != nil {
		to = key
	}
	s.passed(from, to)
	tx.Meter.Charge(meter.Seek)
	tx.chargeFound(key, value)
	return key, value
}

// Last returns copies of the highest key in [from, to) and its value, or nils.
func (tx *Tx) Last(from, to []byte) (key, value []byte) {
	s, upper := search{tx: tx}, to
	below := sort.Search(len(tx.gaps), func(i int) bool { return bytes.Compare(tx.gaps[i].from, to) >= 0 })
	for _, g := range slices.Backward(tx.gaps[:below]) {
		if bytes.Compare(g.to, from) <= 0 {
			break
		} else if key, value = s.in(g.to, upper, (*pebble.Iterator).Last); key != nil {
			break
		}
		upper = g.from
	}
	if key == nil {
		key, value = s.in(from, upper, (*pebble.Iterator).Last)
	}
	if key != nil {
		from = Key(key).With(0)
	}
	s.passed(from, to)
	tx.Meter.Charge(meter.Seek)
	tx.chargeFound(key, value)
	return key, value
}
