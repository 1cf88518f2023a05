package replica

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/leader"
	"quorill/cluster/watch"
)

const (
	upkeepInterval = 250 * time.Millisecond

	// A snapshot is due when a restart would replay more than Config.SnapshotBytes of log. Each
	// entry has a fixed cost, so it counts as at least replayBytesPerEntry.
	replayBytesPerEntry = 4 << 10
	// A short log can still mean much work. So a snapshot is also due once
	// (bytes written to the state + units of work * stateBytesPerWork) / stateBytesPerLogByte
	// is more than SnapshotBytes.
	stateBytesPerLogByte = 8
	stateBytesPerWork    = 8

	// Deleted data stays on disk until it is compacted, and then for as long as a snapshot links
	// to its files. A new snapshot is worth taking once that garbage is one part in garbageShare of
	// the old one, within these bounds. On a nearly full disk urgentGarbageBytes is enough.
	garbageShare       = 5
	minGarbageBytes    = 4 << 20
	maxGarbageBytes    = 16 << 20
	urgentGarbageBytes = 1 << 20
	garbageInterval    = 2 * time.Second

	// Behind the snapshot, one part in trailingShare of SnapshotBytes is kept for a follower that
	// was briefly away. Up to catchUpLogBytes is kept for one that is in touch and catching up.
	trailingShare   = 2
	catchUpLogBytes = 1 << 30

	// While the disk is nearly full, the log is kept to one part in shortDiskShare of its usual length.
	shortDiskShare = 8

	scrubInterval = time.Hour
)

// upkeep keeps a replica's storage small and checked, and its restarts short.
type upkeep struct {
	raft          *raft.Raft
	storage       *Storage
	applier       *applier
	leadership    *watch.Value[*leader.Leadership]
	snapshotBytes int64
	diskShort     func() bool
	log           *slog.Logger
}

// snapshotAndCompact takes snapshots when they are due, and compacts the log behind them.
func (u *upkeep) snapshotAndCompact(ctx context.Context) {
	garbageCheckedAt := time.Now()
	for watch.Pause(ctx, upkeepInterval) {
		due := u.replayIsLong()
		if !due && time.Since(garbageCheckedAt) > garbageInterval {
			garbageCheckedAt = time.Now()
			due = u.snapshotWouldFreeSpace()
		}
		if due {
			u.takeSnapshot(ctx)
		}
		u.compactLog()
		if err := u.storage.Log.Shrink(u.diskShort()); err != nil {
			u.log.Warn("removing a segment of the log failed", "error", err.Error())
		}
	}
}

// logLimitBytes is the length of log that starts a snapshot.
func (u *upkeep) logLimitBytes() int64 {
	if u.diskShort() {
		return u.snapshotBytes / shortDiskShare
	}
	return u.snapshotBytes
}

// replayIsLong reports whether a restart would now have too much to replay.
func (u *upkeep) replayIsLong() bool {
	meta, _ := u.storage.Snapshots.Newest()
	applied := max(meta.Index, u.storage.applied.Get())
	limitBytes := u.logLimitBytes()
	return u.storage.Log.BytesBetween(meta.Index+1, applied) > limitBytes ||
		int64(applied-meta.Index)*replayBytesPerEntry > limitBytes ||
		u.applier.unsavedBytes.Load() > stateBytesPerLogByte*limitBytes
}

func (u *upkeep) snapshotWouldFreeSpace() bool {
	pinnedBytes, totalBytes := u.storage.Snapshots.PinnedBytes()
	if u.diskShort() {
		// A snapshot also flushes the state to disk, and until then a delete frees nothing.
		return pinnedBytes > urgentGarbageBytes || u.applier.unsavedBytes.Load() > 0
	}
	return pinnedBytes > min(max(totalBytes/garbageShare, minGarbageBytes), maxGarbageBytes)
}

func (u *upkeep) takeSnapshot(ctx context.Context) {
	err := u.raft.Snapshot().Error()
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		err = u.renewSnapshot()
	}
	if err != nil && ctx.Err() == nil {
		u.log.Warn("a snapshot failed, and will be tried again", "error", err)
		watch.Pause(ctx, garbageInterval)
	}
}

// renewSnapshot replaces the newest snapshot by one at the same index, which frees the files that
// only the old one needs. It bypasses Raft, which takes no snapshot until it has applied an
// entry. That never happens on a follower that has restarted in an idle cluster.
func (u *upkeep) renewSnapshot() error {
	meta, _ := u.storage.Snapshots.Newest()
	if meta.Index == 0 || u.storage.applied.Get() < meta.Index {
		return nil // there is none, or the state has yet to be loaded from it
	}
	files, err := u.applier.beginSnapshot()
	if err != nil {
		return err
	}
	defer files.Close()
	return u.storage.Snapshots.Take(meta, files.Checkpoint)
}

// compactLog removes the log entries that the snapshot covers, except those that followers may
// still need.
func (u *upkeep) compactLog() {
	log := u.storage.Log
	meta, _ := u.storage.Snapshots.Newest()
	trailingBytes := u.logLimitBytes() / trailingShare
	keepFrom := min(meta.Index, log.TailStart(trailingBytes))
	if leadership := u.leadership.Get(); leadership != nil && !u.diskShort() {
		// Otherwise a slow follower could need one snapshot after another, and never catch up.
		keepFrom = min(keepFrom, max(leadership.Followers.LowestNeeded(), log.TailStart(catchUpLogBytes)))
	}
	// Each compaction costs fsyncs, so it waits until there is enough to remove.
	first, _ := log.Bounds()
	due := log.BytesFrom(first)-log.BytesFrom(keepFrom) > trailingBytes/4
	for _, skipped := range u.storage.Machine.Progress().Skipped {
		// An entry with a skipped command goes as soon as the snapshot covers it. A node that joins
		// then gets the snapshot in its place, and so needs no --skip-command.
		if past := min(skipped.Index+1, meta.Index); past > first {
			keepFrom = max(keepFrom, past)
			due = true
		}
	}
	if due {
		_ = log.Compact(keepFrom) // the log reports a failure as fatal
	}
}

// reclaimDeleted has the state compact away its deleted data, even if no writes come.
func (u *upkeep) reclaimDeleted(ctx context.Context) {
	for watch.Pause(ctx, garbageInterval) {
		files, err := u.storage.Machine.Files()
		if err == nil {
			err = files.Reclaim(ctx, u.diskShort())
			files.Close()
		}
		if err != nil && ctx.Err() == nil {
			u.log.Warn("freeing the space of deleted data failed", "error", err.Error())
		}
	}
}

// scrub checks the snapshot's files, now and after each scrubInterval.
func (u *upkeep) scrub(ctx context.Context) {
	for {
		u.storage.Snapshots.Scrub(ctx)
		if !watch.Pause(ctx, scrubInterval) {
			return
		}
	}
}
