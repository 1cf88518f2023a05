package store

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble frees deleted data only as later writes push it through compactions, so an
// idle or a full node would keep it. The DB therefore notes what was cleared.
const (
	// Ranges whose keys share this many bytes are noted as one: they are one kind of
	// record of one value.
	runPrefixBytes = 12
	// Further ranges are left to Pebble. Those not yet worth a compaction are kept in
	// case their neighbours follow, up to maxSpared.
	maxRuns, maxSpared = 128 << 10, 8 << 10
	// Small ranges are compacted together, with the live data between them. The copy
	// of that needs room, so it is at most this much, or one table.
	maxStretchBytes = 64 << 20
	// A compaction must free so much, and a quarter of its stretch or, if urgent, a 64th.
	minGainBytes, minUrgentGainBytes = 4 << 20, 1 << 20

	unknownBytes = 1 << 50
)

type keyRange struct {
	from, to []byte
	// maxBytes bounds what it held. Pebble's estimate is never below a block.
	maxBytes uint64
	// flushed is set once Pebble has had the chance to drop whole tables under it.
	flushed bool
}

func (r keyRange) run() string { return string(r.from[:min(len(r.from), runPrefixBytes)]) }

// with returns the range that covers both.
func (r keyRange) with(other keyRange) keyRange {
	if bytes.Compare(other.from, r.from) < 0 {
		r.from = other.from
	}
	if bytes.Compare(other.to, r.to) > 0 {
		r.to = other.to
	}
	r.maxBytes = min(unknownBytes, r.maxBytes+other.maxBytes)
	return r
}

type run struct {
	keyRange
	// growing is set if it was extended since the last Reclaim.
	growing bool
}

type cleared struct {
	mu   sync.Mutex
	runs map[string]run
}

func (c *cleared) note(ranges []keyRange, growing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range ranges {
		if old, known := c.runs[r.run()]; known {
			c.runs[r.run()] = run{r.with(old.keyRange), growing || old.growing}
		} else if len(c.runs) < maxRuns {
			c.runs[r.run()] = run{r, growing}
		}
	}
}

// take returns, in order, the ranges that have stopped growing, or else all.
func (c *cleared) take(all bool) (ranges []keyRange) {
	c.mu.Lock()
	for prefix, r := range c.runs {
		if all || !r.growing {
			ranges = append(ranges, r.keyRange)
			delete(c.runs, prefix)
		} else {
			c.runs[prefix] = run{r.keyRange, false}
		}
	}
	c.mu.Unlock()
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.from, b.from) })
	return ranges
}

// Reclaim frees the disk under cleared ranges. Unless urgent, it spares those still
// growing, as Pebble's own work keeps up with them. The caller must hold db.
func (db *DB) Reclaim(ctx context.Context, urgent bool) error {
	spared, err := db.reclaim(ctx, db.cleared.take(urgent), urgent)
	db.cleared.note(spared[:min(len(spared), maxSpared)], false)
	db.cleared.note(slices.DeleteFunc(spared[min(len(spared), maxSpared):], func(r keyRange) bool { return !r.flushed }), false)
	return err
}

func (db *DB) reclaim(ctx context.Context, ranges []keyRange, urgent bool) (spared []keyRange, err error) {
	var to []byte
	wantBytes, atMostBytes := uint64(minGainBytes), uint64(0)
	if urgent {
		wantBytes = minUrgentGainBytes
	}
	for _, r := range ranges {
		if atMostBytes = min(unknownBytes, atMostBytes+r.maxBytes); bytes.Compare(r.to, to) > 0 {
			to = r.to
		}
	}
	if atMostBytes < wantBytes {
		return ranges, nil
	}
	stretchBytes, err := db.pebble.EstimateDiskUsage(ranges[0].from, to)
	if err != nil || stretchBytes < wantBytes {
		return ranges, err
	}
	if half := len(ranges) / 2; half > 0 && stretchBytes > maxStretchBytes {
		if spared, err = db.reclaim(ctx, ranges[:half:half], urgent); err != nil {
			return nil, err
		}
		others, err := db.reclaim(ctx, ranges[half:], urgent)
		return append(spared, others...), err
	}
	if stretchBytes > maxStretchBytes && !ranges[0].flushed && !urgent {
		// A compaction would read all that it drops.
		ranges[0].flushed = true
		return ranges, db.pebble.Flush()
	}
	if wantBytes = max(wantBytes, stretchBytes/64); !urgent {
		wantBytes = max(wantBytes, stretchBytes/4)
	}
	gainBytes := uint64(0)
	for _, r := range ranges {
		size, err := db.pebble.EstimateDiskUsage(r.from, r.to)
		if err != nil {
			return nil, err
		}
		if gainBytes += min(size, r.maxBytes); gainBytes >= wantBytes {
			return nil, db.compact(ctx, ranges[0].from, to, stretchBytes > atMostBytes+maxStretchBytes)
		}
	}
	return ranges, nil
}

// compact goes one table of the lowest level at a time if there is much to copy.
func (db *DB) compact(ctx context.Context, from, to []byte, inSteps bool) error {
	if inSteps {
		levels, err := db.pebble.SSTables(pebble.WithKeyRangeFilter(from, to))
		if err != nil {
			return err
		}
		for _, table := range levels[len(levels)-1] {
			if last := table.Largest.UserKey; bytes.Compare(from, last) < 0 && bytes.Compare(Key(last).With(0), to) < 0 {
				if err := db.pebble.Compact(ctx, from, last, false); err != nil {
					return err
				}
				from = Key(last).With(0)
			}
		}
	}
	return db.pebble.Compact(ctx, from, to, false)
}
