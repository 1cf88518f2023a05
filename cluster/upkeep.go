package cluster

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

const (
	upkeepInterval = 250 * time.Millisecond

	// A restart replays about this much log. Small entries are counted at much
	// more than their size, as each has a fixed cost.
	defaultSnapshotBytes = 32 << 20
	replayBytesPerEntry  = 4 << 10
	// A short log can still mean much work, so writes to the state count too.
	stateBytesPerLogByte = 8
	stateBytesPerWork    = 24

	// Deleted data stays on disk until it is compacted, and then while a snapshot
	// links to it. A new snapshot is worth taking once that is a fifth of the old one,
	// within these bounds; sooner on a nearly full disk.
	garbageShare                     = 5
	minGarbageBytes, maxGarbageBytes = 4 << 20, 16 << 20
	urgentGarbageBytes               = 1 << 20
	garbageInterval                  = 2 * time.Second

	// Half of SnapshotBytes of log is kept for a follower that was briefly
	// away; up to catchUpLogBytes for one that is in touch and catching up.
	trailingShare   = 2
	catchUpLogBytes = 1 << 30

	// The reserve leaves room for the log, a flush and compactions, so that deletes
	// still work. On a small disk it is a quarter.
	diskReserveBytes = 512 << 20
	// While the disk is short, the log is kept to this share of its usual length.
	shortDiskShare = 8

	scrubInterval = time.Hour
)

// tendStorage takes snapshots, compacts the log and watches the disk.
func (n *Node) tendStorage(r *raft.Raft) {
	n.running.Go(func() {
		for watch.Pause(n.ctx, upkeepInterval) {
			n.checkDisk()
		}
	})
	n.running.Go(func() {
		for watch.Pause(n.ctx, garbageInterval) {
			n.reclaim()
		}
	})
	for pinnedAt := time.Now(); watch.Pause(n.ctx, upkeepInterval); {
		due := n.replayIsLong()
		if !due && time.Since(pinnedAt) > garbageInterval {
			pinnedAt, due = time.Now(), n.snapshotWouldFreeSpace()
		}
		if due {
			n.takeSnapshot(r)
		}
		if n.compactLog(); n.Upgraded(command.AllQueues) {
			_ = n.log.Space() // the log reports a failure as fatal
		}
	}
}

func (n *Node) snapshotWouldFreeSpace() bool {
	pinned, total := n.snapshots.PinnedBytes()
	if n.diskShort.Load() {
		// A snapshot also flushes, without which XDEL would free nothing.
		return pinned > urgentGarbageBytes || n.unsavedBytes.Load() > 0
	}
	return pinned > min(max(total/garbageShare, minGarbageBytes), maxGarbageBytes)
}

func (n *Node) reclaim() {
	files, err := n.machine.Files()
	if err == nil {
		err = files.Reclaim(n.ctx, n.diskShort.Load())
		files.Close()
	}
	if err != nil && n.ctx.Err() == nil {
		n.config.Log.Warn("freeing the space of deleted data failed", "error", err.Error())
	}
}

// logLimit is the length of log that starts a snapshot.
func (n *Node) logLimit() int64 {
	if n.diskShort.Load() {
		return n.config.SnapshotBytes / shortDiskShare
	}
	return n.config.SnapshotBytes
}

func (n *Node) replayIsLong() bool {
	meta, _ := n.snapshots.Newest()
	applied, limit := max(meta.Index, n.applied.Get()), n.logLimit()
	return n.log.BytesBetween(meta.Index+1, applied) > limit ||
		int64(applied-meta.Index)*replayBytesPerEntry > limit ||
		n.unsavedBytes.Load() > stateBytesPerLogByte*limit
}

func (n *Node) takeSnapshot(r *raft.Raft) {
	err := r.Snapshot().Error()
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		err = n.renewSnapshot()
	}
	if err != nil && n.ctx.Err() == nil {
		n.config.Log.Warn("a snapshot failed, and will be tried again", "error", err)
		watch.Pause(n.ctx, garbageInterval)
	}
}

// renewSnapshot replaces the newest snapshot by one at the same index, which frees the
// files that only the old one needs. Raft takes none until it has applied an entry, and
// a follower that restarts in an idle cluster is given no entry.
func (n *Node) renewSnapshot() error {
	meta, _ := n.snapshots.Newest()
	if meta.Index == 0 || n.applied.Get() < meta.Index {
		return nil // there is none, or the state has yet to be loaded from it
	}
	state, err := applier{n}.Snapshot()
	if err != nil {
		return err
	}
	defer state.Release()
	sink, err := n.snapshots.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	if err := state.Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (n *Node) compactLog() {
	meta, _ := n.snapshots.Newest()
	trailingBytes := n.logLimit() / trailingShare
	keep := min(meta.Index, n.log.TailStart(trailingBytes))
	if reign := n.reign.Get(); reign != nil && !n.diskShort.Load() {
		// Otherwise a slow follower could need snapshot after snapshot.
		keep = min(keep, max(reign.Followers.LowestNeeded(), n.log.TailStart(catchUpLogBytes)))
	}
	// Each compaction costs fsyncs, so it waits until it is worth some.
	first, _ := n.log.Bounds()
	due := n.log.BytesFrom(first)-n.log.BytesFrom(keep) > trailingBytes/4
	for _, skipped := range n.machine.Progress().Skipped {
		// A node that joins gets the snapshot in place of that entry, and so needs no flag.
		if past := min(skipped.Index+1, meta.Index); past > first {
			keep, due = max(keep, past), true
		}
	}
	if due {
		_ = n.log.Compact(keep) // the log reports a failure as fatal
	}
}

func (n *Node) checkDisk() {
	free, total, err := n.config.Space()
	// The log's file never shrinks, but the log reuses its room. That is part of
	// what the reserve is for, and deletes could never win it back.
	reserve := min(diskReserveBytes, total/4)
	short := err == nil && free+min(reserve/2, uint64(n.log.SpareBytes())) < reserve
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
