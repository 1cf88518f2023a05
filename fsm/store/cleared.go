package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"quorill/fsm/wire"
)

// A keyRange is a range [from, to) in which data has been deleted.
type keyRange struct {
	from, to []byte
	// maxBytes bounds the deleted data, or is unknownBytes. Pebble's own estimate would not do for
	// small ranges, as it is never below a block.
	maxBytes uint64
	// flushed is set once Pebble has had the chance to drop whole tables under it.
	flushed bool
}

// prefix is the same for ranges that are noted as one.
func (r keyRange) prefix() string { return string(r.from[:min(len(r.from), rangePrefixBytes)]) }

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

type notedRange struct {
	keyRange
	// growing is set if it was extended since the last Reclaim.
	growing bool
}

// clearedRanges holds the ranges whose space has yet to be reclaimed. It is safe for any goroutine.
type clearedRanges struct {
	mu       sync.Mutex
	byPrefix map[string]notedRange
	// taken has those that Reclaim is working on.
	taken []keyRange
}

func (c *clearedRanges) note(ranges []keyRange, growing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(ranges, growing)
}

// add is note for a caller that holds c.mu.
func (c *clearedRanges) add(ranges []keyRange, growing bool) {
	for _, r := range ranges {
		old, known := c.byPrefix[r.prefix()]
		switch {
		case known:
			c.byPrefix[r.prefix()] = notedRange{r.with(old.keyRange), growing || old.growing}
		case len(c.byPrefix) < maxNotedRanges:
			c.byPrefix[r.prefix()] = notedRange{r, growing}
		}
	}
}

// take returns, in order, the ranges that have stopped growing, or else all. They stay in
// what list returns until putBack.
func (c *clearedRanges) take(all bool) (ranges []keyRange) {
	c.mu.Lock()
	for prefix, r := range c.byPrefix {
		if all || !r.growing {
			ranges = append(ranges, r.keyRange)
			delete(c.byPrefix, prefix)
		} else {
			c.byPrefix[prefix] = notedRange{r.keyRange, false}
		}
	}
	c.taken = slices.Clone(ranges)
	c.mu.Unlock()
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.from, b.from) })
	return ranges
}

// putBack forgets the ranges that were taken, except for those that are left.
func (c *clearedRanges) putBack(left []keyRange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken = nil
	c.add(left, false)
}

// list returns the ranges whose space has yet to be reclaimed, by prefix.
func (c *clearedRanges) list() map[string]keyRange {
	c.mu.Lock()
	defer c.mu.Unlock()
	ranges := make(map[string]keyRange, len(c.byPrefix))
	for prefix, r := range c.byPrefix {
		ranges[prefix] = r.keyRange
	}
	for _, r := range c.taken {
		prefix := r.prefix()
		if newer, known := ranges[prefix]; known {
			r = r.with(newer)
		}
		ranges[prefix] = r
	}
	return ranges
}

// union adds to one list what an earlier one had. Most ranges are in both, so
// their sizes are not summed.
func union(earlier, later map[string]keyRange) map[string]keyRange {
	for prefix, r := range earlier {
		if newer, known := later[prefix]; known {
			maxBytes := max(r.maxBytes, newer.maxBytes)
			r = r.with(newer)
			r.maxBytes = maxBytes
		}
		later[prefix] = r
	}
	return later
}

// clearedFile lies in a checkpoint, and lists the ranges that were yet to be reclaimed:
//
//	from (length, bytes) | to (length, bytes) | maxBytes (varint) | from ...
//
// It is no part of the state, as replicas compact at different times. Pebble ignores
// it, so builds with and without it can use each other's checkpoints.
const clearedFile = "CLEARED"

// writeCleared durably adds the file to a checkpoint.
func writeCleared(dir string, ranges map[string]keyRange) error {
	if len(ranges) == 0 {
		return nil
	}
	var content []byte
	for _, r := range ranges {
		content = wire.AppendBytes(content, r.from)
		content = wire.AppendBytes(content, r.to)
		content = wire.AppendUint(content, r.maxBytes)
	}
	path := filepath.Join(dir, clearedFile)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return cmp.Or(syncPath(path), syncPath(dir))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func readCleared(dir string) (ranges []keyRange, err error) {
	content, err := os.ReadFile(filepath.Join(dir, clearedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(content)
	for r.More() {
		ranges = append(ranges, keyRange{from: r.Bytes(), to: r.Bytes(), maxBytes: r.Uint()})
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", clearedFile, err)
	}
	return ranges, nil
}
