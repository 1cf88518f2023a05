package cluster

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/watch"
)

const (
	upkeepInterval = 200 * time.Millisecond

	// A restart replays about this much log. Small entries are counted at a few
	// times their size, as each has a fixed cost.
	defaultSnapshotBytes = 64 << 20
	replayBytesPerEntry  = 2 << 10
	// A short log can still mean much work, so writes to the state count too.
	stateBytesPerLogByte = 8

	// Deleted data stays on disk while a snapshot links to it.
	pinnedBytesLimit = 16 << 20
	pinnedCheckEvery = 5 * time.Second

	// A quarter of SnapshotBytes of log is kept for a follower that was briefly
	// away; up to catchUpLogBytes for one that is in touch and catching up.
	trailingShare   = 4
	catchUpLogBytes = 1 << 30

	// The reserve leaves room for the log, a flush and compactions, so that deletes
	// still work. On a small disk it is a quarter.
	diskReserveBytes = 512 << 20

	scrubInterval = time.Hour
)

// tendStorage takes snapshots, compacts the log and watches the disk.
func (n *Node) tendStorage(r *raft.Raft) {
	n.running.Go(func() {
		for watch.Pause(n.ctx, upkeepInterval) {
			n.checkDisk()
		}
	})
	for pinnedAt := time.Now(); watch.Pause(n.ctx, upkeepInterval); {
		due := n.replayIsLong()
		if !due && time.Since(pinnedAt) > pinnedCheckEvery {
			pinnedAt, due = time.Now(), n.snapshots.PinnedBytes() > pinnedBytesLimit
		}
		if due {
			n.takeSnapshot(r)
		}
		n.compactLog()
	}
}

func (n *Node) replayIsLong() bool {
	meta, _ := n.snapshots.Newest()
	applied, limit := max(meta.Index, n.applied.Get()), n.config.SnapshotBytes
	return n.log.BytesFrom(meta.Index+1)-n.log.BytesFrom(applied+1) > limit ||
		int64(applied-meta.Index)*replayBytesPerEntry > limit ||
		n.unsavedBytes.Load() > stateBytesPerLogByte*limit
}

func (n *Node) takeSnapshot(r *raft.Raft) {
	err := r.Snapshot().Error()
	if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) && n.ctx.Err() == nil {
		n.config.Log.Warn("a snapshot failed, and will be tried again", "error", err)
		watch.Pause(n.ctx, pinnedCheckEvery)
	}
}

func (n *Node) compactLog() {
	meta, _ := n.snapshots.Newest()
	trailingBytes := n.config.SnapshotBytes / trailingShare
	keep := min(meta.Index, n.log.TailStart(trailingBytes))
	if reign := n.reign.Get(); reign != nil && !n.diskShort.Load() {
		// Otherwise a slow follower could need snapshot after snapshot.
		keep = min(keep, max(reign.LowestNeeded(), n.log.TailStart(catchUpLogBytes)))
	}
	// Each compaction costs fsyncs, so it waits until it is worth some.
	if first, _ := n.log.Bounds(); n.log.BytesFrom(first)-n.log.BytesFrom(keep) > trailingBytes/trailingShare {
		_ = n.log.Compact(keep) // the log reports a failure as fatal
	}
}

func (n *Node) checkDisk() {
	free, total, err := n.config.Space()
	short := err == nil && free < min(diskReserveBytes, total/4)
	switch was := n.diskShort.Swap(short); {
	case short && !was:
		n.config.Log.Warn("the disk is nearly full; the cluster refuses new data until space is freed", "free_bytes", free)
	case was && !short:
		n.config.Log.Info("the disk has room again", "free_bytes", free)
	}
}

func (n *Node) scrub() {
	for n.snapshots.Scrub(n.ctx); watch.Pause(n.ctx, scrubInterval); {
		n.snapshots.Scrub(n.ctx)
	}
}
