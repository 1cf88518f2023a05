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
	rangePrefixBytes = 12
	// Ranges beyond maxNotedRanges are left to Pebble.
	maxNotedRanges = 128 << 10
	// Ranges that are not yet worth a compaction are kept in case their neighbours are cleared too,
	// up to maxPostponedRanges.
	maxPostponedRanges = 8 << 10
	// Small ranges are compacted together, as one stretch with the live data between them. The
	// copy of that data needs room, so a stretch is at most this large, or one table.
	maxStretchBytes = 64 << 20
	// A compaction must free so much, and a quarter of its stretch or, if urgent, a 64th.
	minGainBytes, minUrgentGainBytes = 4 << 20, 1 << 20

	// unknownBytes stands for the size of a range that was deleted without being read.
	unknownBytes = 1 << 50
)

// Reclaim frees the disk under cleared ranges. Unless urgent, it leaves those still
// growing, as Pebble's own work keeps up with them. The caller must hold db, and make
// one call at a time.
func (db *DB) Reclaim(ctx context.Context, urgent bool) error {
	db.spaceIsUrgent.Store(urgent)
	db.unpinFiles()
	left, err := db.reclaim(ctx, db.cleared.take(urgent), urgent)
	if err == nil && len(left) > maxPostponedRanges {
		// Those that were flushed for are large, and only wait for the next call.
		extra := slices.DeleteFunc(left[maxPostponedRanges:], func(r keyRange) bool { return !r.flushed })
		left = left[:maxPostponedRanges+len(extra)]
	}
	db.cleared.putBack(left)
	if err != nil {
		return err
	}
	return db.reclaimUnnoted(ctx, urgent)
}

// reclaimUnnoted goes by Pebble's estimate of what each table's deletes would free. That
// finds what no note covers, as in the checkpoint of a build that kept none. The estimate
// is rough, so it is used once after Open, and once more when space is first urgent.
func (db *DB) reclaimUnnoted(ctx context.Context, urgent bool) error {
	if db.triedUnnotedUrgently || db.triedUnnoted && !urgent {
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
	db.triedUnnoted = true
	db.triedUnnotedUrgently = urgent
	return nil
}

// reclaim compacts ranges, which are in order, if that frees enough. It returns those that it has
// not compacted, after an error too.
func (db *DB) reclaim(ctx context.Context, ranges []keyRange, urgent bool) (left []keyRange, err error) {
	if len(ranges) == 0 {
		return nil, nil
	}
	wantBytes := uint64(minGainBytes)
	stretchDivisor := uint64(4)
	if urgent {
		wantBytes = minUrgentGainBytes
		stretchDivisor = 64
	}
	stretch := ranges[0]
	for _, r := range ranges[1:] {
		stretch = stretch.with(r)
	}
	if stretch.maxBytes < wantBytes {
		return ranges, nil
	}
	stretchBytes, err := db.pebble.EstimateDiskUsage(stretch.from, stretch.to)
	if err != nil {
		return ranges, err
	}
	hiddenBytes := uint64(0)
	if stretchBytes <= maxStretchBytes {
		hiddenBytes, err = db.hiddenBytes(stretch)
	}
	if err != nil || stretchBytes+hiddenBytes < wantBytes {
		return ranges, err
	}

	if stretchBytes > maxStretchBytes && len(ranges) > 1 {
		// If one half finds no room for its copy, the other may yet make some.
		half := len(ranges) / 2
		lower, lowerErr := db.reclaim(ctx, ranges[:half:half], urgent)
		upper, upperErr := db.reclaim(ctx, ranges[half:], urgent)
		return append(lower, upper...), cmp.Or(lowerErr, upperErr)
	}
	if stretchBytes > maxStretchBytes && !ranges[0].flushed && !urgent {
		// A compaction would read all that it drops. After a flush, Pebble can drop whole tables unread.
		ranges[0].flushed = true
		return ranges, db.flush()
	}

	isWorthIt, err := db.wouldFree(ranges, hiddenBytes, max(wantBytes, stretchBytes/stretchDivisor))
	if err != nil || !isWorthIt {
		return ranges, err
	}
	db.committing.Lock()
	db.writeBack() // it may be a change in the cache that frees the space
	db.committing.Unlock()
	hasMuchLiveData := stretchBytes > stretch.maxBytes+maxStretchBytes
	if hasMuchLiveData {
		err = db.compactByTable(ctx, stretch.from, stretch.to)
	} else {
		err = db.pebble.Compact(ctx, stretch.from, stretch.to, false)
	}
	if err != nil {
		return ranges, err
	}
	return nil, nil
}

// hiddenBytes bounds what Pebble's estimate for a range may leave out. That counts a table's values in blob
// files by the range's share of the table, but such a table is largely metadata, which is in no range.
func (db *DB) hiddenBytes(r keyRange) (sizeBytes uint64, err error) {
	levels, err := db.pebble.SSTables(pebble.WithKeyRangeFilter(r.from, r.to), pebble.WithProperties())
	for _, table := range slices.Concat(levels...) {
		if p := table.Properties; p.NumValuesInBlobFiles > 0 {
			metadataShare := 1 - float64(p.DataSize)/float64(table.Size)
			sizeBytes += uint64(metadataShare * float64(p.RawValueSize))
		}
	}
	return sizeBytes, err
}

// wouldFree reports whether compacting ranges would free at least wantBytes. They may hold hiddenBytes
// more than Pebble estimates.
func (db *DB) wouldFree(ranges []keyRange, hiddenBytes, wantBytes uint64) (bool, error) {
	gainBytes := uint64(0)
	for _, r := range ranges {
		sizeBytes, err := db.pebble.EstimateDiskUsage(r.from, r.to)
		if err != nil {
			return false, err
		}
		gainBytes += min(sizeBytes+hiddenBytes, r.maxBytes)
		if gainBytes >= wantBytes {
			return true, nil
		}
	}
	return false, nil
}

// compactByTable compacts one table of the lowest level at a time, so that the copy needs little room.
func (db *DB) compactByTable(ctx context.Context, from, to []byte) error {
	levels, err := db.pebble.SSTables(pebble.WithKeyRangeFilter(from, to))
	if err != nil {
		return err
	}
	for _, table := range levels[len(levels)-1] {
		last := table.Largest.UserKey
		next := Key(last).With(0)
		if bytes.Compare(from, last) >= 0 || bytes.Compare(next, to) >= 0 {
			continue
		}
		if err := db.pebble.Compact(ctx, from, last, false); err != nil {
			return err
		}
		from = next
	}
	return db.pebble.Compact(ctx, from, to, false)
}
