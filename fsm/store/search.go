package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"quorill/fsm/meter"
)

// Scan yields the keys in [from, to) in order, with their values. Both are valid
// only until the next is yielded.
func (tx *Tx) Scan(from, to []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		tx.Meter.Charge(meter.Seek)
		for it := range tx.iterate(from, to, (*pebble.Iterator).First) {
			value := tx.valueAt(it)
			tx.chargeFound(it.Key(), len(value))
			if !yield(it.Key(), value) {
				return
			}
		}
	}
}

// scanSizes is Scan with the sizes of the values, which it does not read.
func (tx *Tx) scanSizes(from, to []byte) iter.Seq2[[]byte, int] {
	return func(yield func(key []byte, valueBytes int) bool) {
		tx.Meter.Charge(meter.Seek)
		for it := range tx.iterate(from, to, (*pebble.Iterator).First) {
			stored := it.LazyValue()
			valueBytes := stored.Len()
			if s := tx.find(it.Key()); s != nil {
				valueBytes = len(s.value)
			}
			tx.chargeFound(it.Key(), valueBytes)
			if !yield(it.Key(), valueBytes) {
				return
			}
		}
	}
}

// iterate yields an iterator at each key of [from, to), upwards from where seek puts it. It charges nothing.
func (tx *Tx) iterate(from, to []byte, seek func(*pebble.Iterator) bool) iter.Seq[*pebble.Iterator] {
	return func(yield func(*pebble.Iterator) bool) {
		if bytes.Compare(from, to) >= 0 {
			return
		}
		it := newIter(tx.searchable(from, to), &pebble.IterOptions{LowerBound: from, UpperBound: to})
		// Close returns the error, such as a bad checksum, that ended the iteration early.
		defer func() { Check(it.Close()) }()
		for ok := seek(it); ok; ok = it.Next() {
			if !yield(it) {
				return
			}
		}
	}
}

// searchable returns a reader that is right about which keys exist in [from, to).
func (tx *Tx) searchable(from, to []byte) pebble.Reader {
	if tx.db == nil {
		return tx.base.searchable()
	}
	tx.index(from, to)
	if tx.batch == nil {
		return tx.db.pebble
	}
	return tx.batch
}

// valueAt returns the value of an iterator's key. A slot may have a newer one than the iterator.
func (tx *Tx) valueAt(it *pebble.Iterator) []byte {
	if s := tx.find(it.Key()); s != nil {
		return s.value
	}
	value, err := it.ValueAndErr()
	Check(err)
	return value
}

// First returns copies of the lowest key in [from, to) and its value, or nils.
func (tx *Tx) First(from, to []byte) (key, value []byte) {
	key, value, isKnown := tx.firstCached(from, to)
	if !isKnown {
		key, value = tx.firstStored(from, to)
	}
	tx.Meter.Charge(meter.Seek)
	tx.chargeFound(key, len(value))
	return key, value
}

// firstCached is First for a range in which noted gaps and cached records account for every key up to
// the result.
func (tx *Tx) firstCached(from, to []byte) (key, value []byte, isKnown bool) {
	const maxDeletedKeys = 4
	for range maxDeletedKeys {
		next := tx.gaps.noted.skip(from)
		endsGap := !bytes.Equal(next, from)
		from = next
		if bytes.Compare(from, to) >= 0 {
			return nil, nil, true
		}
		s := tx.find(from)
		if s == nil && endsGap {
			s = tx.addLoadedSlot(from, tx.load(from))
			s.wasAskedFor = true
		}
		if s == nil {
			break
		}
		s.wasUsed = true
		if s.value != nil {
			return bytes.Clone(from), bytes.Clone(s.value), true
		}
		from = Key(from).With(0)
	}
	return nil, nil, false
}

func (tx *Tx) firstStored(from, to []byte) (key, value []byte) {
	s := search{tx: tx}
	key, value = s.first(from, to)
	emptyTo := to
	if key != nil {
		emptyTo = key
	}
	s.noteEmpty(from, emptyTo)
	return key, value
}

// Last returns copies of the highest key in [from, to) and its value, or nils.
func (tx *Tx) Last(from, to []byte) (key, value []byte) {
	s := search{tx: tx}
	key, value = s.last(from, to)
	emptyFrom := from
	if key != nil {
		emptyFrom = Key(key).With(0)
	}
	s.noteEmpty(emptyFrom, to)
	tx.Meter.Charge(meter.Seek)
	tx.chargeFound(key, len(value))
	return key, value
}

// A search looks for one key in the stretches between gaps, and counts what that takes.
type search struct {
	tx *Tx
	// pebbleSteps counts the keys, mostly deleted ones, that Pebble has stepped over.
	pebbleSteps int
	stretches   int
}

func (s *search) first(from, to []byte) (key, value []byte) {
	gs := s.tx.gaps.found
	for _, g := range gs[gs.firstEndingAbove(from):] {
		if bytes.Compare(g.from, to) >= 0 {
			break
		}
		key, value = s.inStretch(from, g.from, (*pebble.Iterator).First)
		if key != nil {
			return key, value
		}
		from = g.to
	}
	return s.inStretch(from, to, (*pebble.Iterator).First)
}

func (s *search) last(from, to []byte) (key, value []byte) {
	gs := s.tx.gaps.found
	for _, g := range slices.Backward(gs[:gs.countStartingBelow(to)]) {
		if bytes.Compare(g.to, from) <= 0 {
			break
		}
		key, value = s.inStretch(g.to, to, (*pebble.Iterator).Last)
		if key != nil {
			return key, value
		}
		to = g.from
	}
	return s.inStretch(from, to, (*pebble.Iterator).Last)
}

// inStretch returns copies of the record in [from, to) that seek finds, or nils.
func (s *search) inStretch(from, to []byte, seek func(*pebble.Iterator) bool) (key, value []byte) {
	countingSeek := func(it *pebble.Iterator) bool {
		found := seek(it)
		stats := it.Stats()
		s.pebbleSteps += stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
		s.stretches++
		return found
	}
	for it := range s.tx.iterate(from, to, countingSeek) {
		return bytes.Clone(it.Key()), bytes.Clone(s.tx.valueAt(it))
	}
	return nil, nil
}

// noteEmpty makes [from, to) a gap, if it was costly to find out that it is empty.
func (s *search) noteEmpty(from, to []byte) {
	wasCostly := s.pebbleSteps >= minGapSteps || s.stretches > 1
	if wasCostly && bytes.Compare(from, to) < 0 {
		s.tx.gaps.found = s.tx.gaps.found.add(gap{bytes.Clone(from), bytes.Clone(to)}, maxFoundGaps)
	}
}
