package store

import (
	"bytes"
	"context"
	"maps"
	"sync"
)

// Pebble frees deleted data only as later writes push it through compactions, so an
// idle or a full node would keep it. The DB therefore notes what was cleared.
const (
	// Ranges whose keys share this many bytes are cleared in order, so they are
	// noted as one: they are one kind of record of one value.
	runPrefixBytes = 12
	// Further ranges are left to Pebble.
	maxRuns = 1024
)

type keyRange struct{ from, to []byte }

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
		prefix := r.from[:min(len(r.from), runPrefixBytes)]
		old, known := c.runs[string(prefix)]
		if known && bytes.Compare(old.from, r.from) < 0 {
			r.from = old.from
		}
		if bytes.Compare(old.to, r.to) > 0 {
			r.to = old.to
		}
		if known || len(c.runs) < maxRuns {
			c.runs[string(prefix)] = run{r, growing || old.growing}
		}
	}
}

func (c *cleared) take() map[string]run {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs := maps.Clone(c.runs)
	clear(c.runs)
	return runs
}

// Reclaim frees the disk under each cleared range that takes at least minBytes.
// Unless urgent, it spares those still growing: Pebble's own work keeps up with them.
// The caller must hold db.
func (db *DB) Reclaim(ctx context.Context, minBytes uint64, urgent bool) error {
	for _, r := range db.cleared.take() {
		if r.growing && !urgent {
			db.cleared.note([]keyRange{r.keyRange}, false)
			continue
		}
		size, err := db.pebble.EstimateDiskUsage(r.from, r.to)
		if err == nil && size >= minBytes {
			err = db.pebble.Compact(ctx, r.from, r.to, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
