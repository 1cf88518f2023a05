package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/pubsub"
	"quorill/cluster/raftlog"
	"quorill/cluster/snapshot"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/store"
	"quorill/internal/failpoint"
)

// openStorage builds the working state afresh from the newest snapshot, which
// costs only hard links. The log's tail is then replayed. So a crash at any point
// of a snapshot's install needs no repair, and only checked files are trusted.
func (n *Node) openStorage() (err error) {
	if n.dir.Identity.Cluster == "" {
		// It has never answered a peer, so it has promised nothing.
		n.log, err = raftlog.Create(n.dir.LogPath(), n.Fail)
	} else {
		n.log, err = raftlog.Open(n.dir.LogPath(), n.Fail)
	}
	if err != nil {
		return err
	}
	if n.snapshots, err = snapshot.Open(n.dir.SnapshotsPath(), n.Fail); err != nil {
		return err
	}
	if n.snapshots.Hurry, n.log.OnSync = n.diskShort.Load, n.config.OnSync; n.dir.Identity.Seeded {
		if err := n.prepareSeed(); err != nil {
			return err
		}
	}
	if err := n.joinLogToSnapshot(); err != nil {
		return err
	}
	if err := os.RemoveAll(n.dir.WorkPath()); err != nil {
		return err
	}
	work, err := n.copySnapshot()
	if err != nil {
		return err
	}
	if n.machine, err = fsm.Open(work, store.Options{Log: n.config.Log, Fatal: n.Fail, Backoff: backOff}); err != nil {
		return err
	}
	n.machine.ToSkip = n.config.Skip
	meta, _ := n.snapshots.Newest()
	n.reach(meta.Index)
	return n.Err()
}

// backOff paces the retries of a write to the state that failed. The longest pause is
// also how long a leader can be stalled by a full disk before it stops.
func backOff(ctx context.Context, failures int) {
	const step, longest = 250 * time.Millisecond, 2 * time.Second
	watch.Pause(ctx, min(time.Duration(failures)*step, longest))
}

func (n *Node) joinLogToSnapshot() error {
	meta, received := n.snapshots.Newest()
	switch first, last := n.log.Bounds(); {
	case first > meta.Index+1:
		return &datadir.Damage{Path: n.dir.SnapshotsPath(), Cause: fmt.Errorf("the snapshot of the log up to entry %d is missing", first-1)}
	case n.log.Holds(meta.Index, meta.Term):
		return nil
	case received:
		return n.log.Reset(meta.Index) // the install was interrupted
	default:
		return &datadir.Damage{Path: n.dir.LogPath(), Cause: fmt.Errorf("it ends at entry %d, and does not hold the snapshot's entry %d", last, meta.Index)}
	}
}

func (n *Node) copySnapshot() (dir string, err error) {
	// A new name each time: replies still being sent keep the old state open.
	dir = filepath.Join(n.dir.WorkPath(), datadir.RandomID())
	return dir, n.snapshots.CopyTo(dir)
}

func (n *Node) reach(index uint64) {
	n.applied.Update(func(applied uint64) uint64 { return max(applied, index) })
	if index > n.log.Committed.Load() {
		n.log.Committed.Store(index)
	}
}

// replay applies what is known to be committed, before the node shows itself. Left
// to Raft, it would make a follower that looks healthy deaf to its leader meanwhile.
func (n *Node) replay() error {
	for index := n.applied.Get() + 1; index <= n.log.Committed.Load() && n.Err() == nil; index++ {
		var entry raft.Log
		if err := n.log.GetLog(index, &entry); err != nil {
			return err
		} else if entry.Type == raft.LogCommand {
			applier{n}.Apply(&entry)
		}
	}
	return n.Err()
}

// An applier is the node as a raft.FSM.
type applier struct{ *Node }

// Apply returns nothing: outcomes travel by receipt, the same way on every node.
func (a applier) Apply(entry *raft.Log) any {
	if a.Err() != nil {
		return nil
	}
	reign, own := a.reign.Get(), a.ID()
	applied, err := a.machine.Apply(entry.Index, entry.Data, func(origin fsm.Origin) bool {
		return origin == own || reign != nil && reign.Sessions.WantsReceipts(origin)
	})
	if err != nil {
		a.Fail(err)
		return nil
	}
	a.unsavedBytes.Add(int64(applied.WrittenBytes) + applied.Work*stateBytesPerWork)
	a.pacer.note(applied)
	for _, skip := range applied.Skips {
		a.config.Log.Warn("skipped a command, as --skip-command asks", "step", skip.Step.String(), "command", skip.What)
		// A snapshot past it lets a node start, or join, without the flag.
		a.unsavedBytes.Add(stateBytesPerLogByte*a.config.SnapshotBytes + 1)
	}
	a.Hub.Publish(applied.Published) // first, so that the applied index covers it
	a.reach(entry.Index)
	// A reign that began meanwhile may already have a watcher that saw the old state.
	if reign = a.reign.Get(); reign != nil {
		if reign.Announce(applied); len(applied.Published) > 0 {
			reign.Commits.NotifyCommit(entry.Index)
		} else {
			a.transport.Commits.NotifyCommitWhenIdle(entry.Index)
		}
	}
	for origin, receipt := range applied.Receipts {
		if origin == own {
			a.Receive(receipt)
			continue
		}
		for _, outcome := range receipt.Outcomes {
			outcome.Reply.Close()
		}
	}
	for _, mark := range applied.Marks {
		a.marks.reached(mark, entry.Index, a.machine)
	}
	return nil
}

// StoreConfiguration lets the applied index pass a change of members.
func (a applier) StoreConfiguration(index uint64, _ raft.Configuration) {
	if a.Err() == nil {
		a.reach(index)
	}
}

// Snapshot does no work in the apply loop. The checkpoint may therefore run past
// the snapshot's index; the machine skips entries that it already holds.
func (a applier) Snapshot() (raft.FSMSnapshot, error) {
	if err := a.Err(); err != nil {
		return nil, err // entries have gone unapplied
	}
	a.unsavedBytes.Store(0)
	files, err := a.machine.Files()
	return checkpoint{files}, err
}

// Restore ignores the stream: the snapshot that Raft has just received is the newest.
func (a applier) Restore(io.ReadCloser) error {
	err := a.restore()
	if err != nil {
		a.Fail(err)
	}
	return err
}

func (a applier) restore() error {
	meta, _ := a.snapshots.Newest()
	failpoint.Crash(failpoint.BeforeLogIsReset)
	if err := a.log.Reset(meta.Index); err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeStateIsSwitched)
	work, err := a.copySnapshot()
	if err != nil {
		return err
	}
	if err := a.machine.Load(work); err != nil {
		return err
	}
	a.Hub.DropAll(pubsub.Skipped)
	a.reach(meta.Index)
	a.config.Log.Info("caught up by a snapshot from the leader", "index", meta.Index)
	return a.Restored()
}

type checkpoint struct{ files *store.DB }

func (c checkpoint) Persist(sink raft.SnapshotSink) error {
	return sink.(*snapshot.Sink).Capture(c.files.Checkpoint)
}

func (c checkpoint) Release() { c.files.Close() }
