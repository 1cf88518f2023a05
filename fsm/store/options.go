package store

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	memTableBytes = 16 << 20
	// blockCacheBytes includes the memtables, of which there are two, or three behind a slow flush. It also
	// holds all index and filter blocks that are in memory, so memory does not grow with the state.
	blockCacheBytes = 64 << 20
	// A checkpoint copies Pebble's manifest, so it is kept short.
	manifestBytes = 4 << 20
	// Level 0 is compacted once half this many flushes overlap. Names are in the order of their hashes, so each
	// such compaction rewrites all those of the next level.
	l0CompactionThreshold = 8
	// tableBytes counts the values that a table has in blob files. It lets a flush write one file of each kind.
	tableBytes = 2 * memTableBytes
	// A lookup that misses the cache reads and decompresses a whole block.
	blockBytes = 4 << 10

	// Replicas exchange Pebble's files, so only a new behaviour version may raise the format. The first is the
	// oldest whose table footers have a checksum. See DB.UseBlobFiles for the second.
	firstFormat, blobFormat = pebble.FormatTableFormatV6, pebble.FormatValueSeparation

	// A flush puts each value of at least minBlobBytes in a blob file, which compactions leave as it is.
	// The pages of trees and of pending entries, which are often replaced, are smaller.
	minBlobBytes = 3 << 10
	// A compaction whose tables refer to more blob files than this copies their values into one. That joins
	// the small files of a slow writer, and gathers the values of a key that is written among many others.
	maxBlobDepth = 20
	// Blob files are rewritten while more than this share of their bytes is deleted values.
	blobGarbageShare, urgentBlobGarbageShare = 0.1, 1.0 / 64
)

// pebbleOptions returns those that concern the layout on disk and in memory. spaceIsUrgent may change at any time.
func pebbleOptions(spaceIsUrgent *atomic.Bool) *pebble.Options {
	o := &pebble.Options{
		DisableWAL:                  true,
		FormatMajorVersion:          firstFormat,
		CacheSize:                   blockCacheBytes,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: 3,
		MaxManifestFileSize:         manifestBytes,
		L0CompactionThreshold:       l0CompactionThreshold,
		L0StopWritesThreshold:       24,
	}
	for i := range o.Levels {
		o.TargetFileSizes[i] = tableBytes
		o.Levels[i].BlockSize = blockBytes
		// MinLZ is quick to give up on data that does not compress.
		o.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.MinLZCompression }
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
	}
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		policy := pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: minBlobBytes, MaxBlobReferenceDepth: maxBlobDepth,
			TargetGarbageRatio: blobGarbageShare,
		}
		if spaceIsUrgent.Load() {
			policy.TargetGarbageRatio = urgentBlobGarbageShare
		}
		return policy
	}
	o.EnsureDefaults()
	return o
}

// UseBlobFiles lets large values go to blob files from now on. Release 0.1.0 neither checks nor links those, so
// every member must be newer. Only the goroutine that changes the state may call it, as often as it likes.
func (db *DB) UseBlobFiles() {
	if db.triedBlobFormat {
		return
	}
	db.triedBlobFormat = true
	if err := db.pebble.RatchetFormatMajorVersion(blobFormat); err != nil {
		// The state is the same in either format, so a full disk is no reason to stop.
		db.log.Warn("large values will be slower to write until the next start", "error", err.Error())
	}
}
