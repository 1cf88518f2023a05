package replica

import (
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/snapshot"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/store"
	"quorill/internal/failpoint"
)

// An applier is the raft.FSM. Raft calls it from one goroutine, the apply loop, with each committed
// log entry in order. It runs the entry in the state machine, and hands out the results.
type applier struct {
	config     Config
	storage    *Storage
	origin     *forward.Origin
	leadership *watch.Value[*leader.Leadership]
	marks      *Marks

	// unsavedBytes estimates what has been written to the state since the last snapshot, and so
	// what a restart would have to do again. upkeep reads it.
	unsavedBytes atomic.Int64
	// clientWork is the work that clients' commands have done since the sweepPacer last took it.
	clientWork atomic.Int64
}

// Apply always returns nil. Outcomes travel in receipts instead, the same way on every node.
func (a *applier) Apply(entry *raft.Log) any {
	if a.config.Err() != nil {
		return nil
	}
	leadership := a.leadership.Get()
	own := a.origin.ID()
	wantsReplies := func(origin fsm.Origin) bool {
		return origin == own || leadership != nil && leadership.Sessions.WantsReceipts(origin)
	}
	applied, err := a.storage.Machine.Apply(entry.Index, entry.Data, wantsReplies)
	if err != nil {
		a.config.Fail(err)
		return nil
	}
	a.account(applied)
	// The messages go first, so that whoever sees the applied index knows that they are queued.
	a.config.Publish(applied.Published)
	a.storage.noteApplied(entry.Index)
	a.announce(entry.Index, applied)
	a.deliverReceipts(applied.Receipts)
	for _, mark := range applied.Marks {
		a.marks.reached(mark, entry.Index)
	}
	return nil
}

// account adds an entry's work to the counts that pace snapshots and sweeps.
func (a *applier) account(applied fsm.Applied) {
	a.unsavedBytes.Add(int64(applied.WrittenBytes) + applied.Work*stateBytesPerWork)
	a.clientWork.Add(applied.ClientWork)
	for _, skip := range applied.Skips {
		a.config.Log.Warn("skipped a command, as --skip-command asks", "step", skip.Step.String(), "command", skip.What)
		// This makes a snapshot due. With one past the entry, a node can start or join without the flag.
		a.unsavedBytes.Add(stateBytesPerLogByte*a.config.SnapshotBytes + 1)
	}
}

// announce tells the other nodes of an entry that has been applied, if this node leads.
func (a *applier) announce(index uint64, applied fsm.Applied) {
	// The leadership is looked up again. One that began while the entry was being applied may
	// already have a blocked read that saw the old state.
	leadership := a.leadership.Get()
	if leadership == nil {
		return
	}
	leadership.Announce(applied)
	// The followers' subscribers get the messages only when those nodes apply the entry.
	if len(applied.Published) > 0 || a.hasReplyForFollowerToBuild(applied.Receipts) {
		leadership.Commits.NotifyCommit(index)
	}
}

// hasReplyForFollowerToBuild reports whether another node's client has a reply that refers to stored
// data. Such a reply is not sent on from here, so that node must apply the entry to answer.
func (a *applier) hasReplyForFollowerToBuild(receipts map[fsm.Origin]*fsm.Receipt) bool {
	for origin, receipt := range receipts {
		if origin == a.origin.ID() {
			continue
		}
		for _, outcome := range receipt.Outcomes {
			if outcome.Reply == nil {
				continue
			}
			if _, isWhole := outcome.Reply.Encoded(); !isWhole {
				return true
			}
		}
	}
	return false
}

// deliverReceipts gives this node's origin its receipt, and closes the replies of the others,
// which announce has already encoded.
func (a *applier) deliverReceipts(receipts map[fsm.Origin]*fsm.Receipt) {
	for origin, receipt := range receipts {
		if origin == a.origin.ID() {
			a.origin.Receive(receipt)
			continue
		}
		for _, outcome := range receipt.Outcomes {
			outcome.Reply.Close()
		}
	}
}

// StoreConfiguration lets the applied index pass a log entry that changes the members.
func (a *applier) StoreConfiguration(index uint64, _ raft.Configuration) {
	if a.config.Err() == nil {
		a.storage.noteApplied(index)
	}
}

// Snapshot does no work in the apply loop; Raft takes the checkpoint later, on another goroutine.
// The checkpoint may therefore hold entries past the snapshot's index. That is harmless, because
// the state machine skips the entries that it already holds.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	files, err := a.beginSnapshot()
	if err != nil {
		return nil, err
	}
	return checkpoint{files}, nil
}

// beginSnapshot returns the state's files, which the caller must close.
func (a *applier) beginSnapshot() (*store.DB, error) {
	if err := a.config.Err(); err != nil {
		return nil, err // since the failure, entries have gone unapplied
	}
	a.unsavedBytes.Store(0)
	return a.storage.Machine.Files()
}

// A checkpoint is a raft.FSMSnapshot.
type checkpoint struct{ files *store.DB }

func (c checkpoint) Persist(sink raft.SnapshotSink) error {
	return sink.(*snapshot.Sink).Capture(c.files.Checkpoint)
}

func (c checkpoint) Release() { c.files.Close() }

// Restore replaces the state with a snapshot from the leader. It ignores the stream, because Raft
// has already stored that snapshot, and it is the newest.
func (a *applier) Restore(io.ReadCloser) error {
	err := a.installSnapshot()
	if err != nil {
		a.config.Fail(err)
	}
	return err
}

func (a *applier) installSnapshot() error {
	meta, _ := a.storage.Snapshots.Newest()
	failpoint.Crash(failpoint.BeforeLogIsReset)
	if err := a.storage.Log.Reset(meta.Index); err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeStateIsSwitched)
	work, err := a.storage.copySnapshot()
	if err != nil {
		return err
	}
	if err := a.storage.Machine.Load(work); err != nil {
		return err
	}
	a.config.OnSnapshotInstalled()
	a.storage.noteApplied(meta.Index)
	a.config.Log.Info("caught up by a snapshot from the leader", "index", meta.Index)
	return a.origin.Restored()
}
