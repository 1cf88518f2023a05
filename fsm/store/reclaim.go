package store

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble frees deleted data only as later writes push it through compactions, so an
// idle or a full node would keep it. The DB therefore notes what was cleared, and
// passes the notes on in its checkpoints.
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

// Reclaim frees the disk under cleared ranges. Unless urgent, it spares those still
// growing, as Pebble's own work keeps up with them. The caller must hold db, and make
// one call at a time.
func (db *DB) Reclaim(ctx context.Context, urgent bool) error {
	left, err := db.reclaim(ctx, db.cleared.take(urgent), urgent)
	if err == nil && len(left) > maxSpared {
		extra := slices.DeleteFunc(left[maxSpared:], func(r keyRange) bool { return !r.flushed })
		left = left[:maxSpared+len(extra)]
	}
	db.cleared.settle(left)
	if err != nil {
		return err
	}
	return db.reclaimUnnoted(ctx, urgent)
}

// reclaimUnnoted goes by Pebble's estimate of what each table's deletes would free. That
// finds what no note covers, as in the checkpoint of a build that kept none. The estimate
// is rough, so it is used once after Open, and once more when space is first urgent.
func (db *DB) reclaimUnnoted(ctx context.Context, urgent bool) error {
	if db.surveyedUrgently || db.surveyed && !urgent {
		return nil
	}
	levels, err := db.pebble.SSTables()
	if err != nil {
		return err
	}
	tables := slices.Concat(levels...)
	if slices.ContainsFunc(tables, func(t pebble.SSTableInfo) bool { return t.TableStats.NumEntries == 0 }) {
		return nil // Pebble is still loading its estimates
	}
	for _, table := range tables {
		r := keyRange{
			from: table.Smallest.UserKey, to: Key(table.Largest.UserKey).With(0), flushed: true,
			maxBytes: table.TableStats.PointDeletionsBytesEstimate + table.TableStats.RangeDeletionsBytesEstimate,
		}
		if _, err := db.reclaim(ctx, []keyRange{r}, urgent); err != nil {
			return err
		}
	}
	db.surveyed = true
	db.surveyedUrgently = urgent
	return nil
}

// reclaim returns the ranges that it has not compacted, after an error too.
func (db *DB) reclaim(ctx context.Context, ranges []keyRange, urgent bool) (left []keyRange, err error) {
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
		// If one half finds no room for its copy, the other may yet make some.
		lower, lowerErr := db.reclaim(ctx, ranges[:half:half], urgent)
		upper, upperErr := db.reclaim(ctx, ranges[half:], urgent)
		return append(lower, upper...), cmp.Or(lowerErr, upperErr)
	}
	if stretchBytes > maxStretchBytes && !ranges[0].flushed && !urgent {
		// A compaction would read all that it drops.
		ranges[0].flushed = true
		return ranges, db.flush()
	}
	if wantBytes = max(wantBytes, stretchBytes/64); !urgent {
		wantBytes = max(wantBytes, stretchBytes/4)
	}
	gainBytes := uint64(0)
	for _, r := range ranges {
		size, err := db.pebble.EstimateDiskUsage(r.from, r.to)
		if err != nil {
			return ranges, err
		}
		if gainBytes += min(size, r.maxBytes); gainBytes >= wantBytes {
			if err := db.compact(ctx, ranges[0].from, to, stretchBytes > atMostBytes+maxStretchBytes); err != nil {
				return ranges, err
			}
			return nil, nil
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
