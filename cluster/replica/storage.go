package replica

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/raftlog"
	"quorill/cluster/snapshot"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/store"
)

// A Directory says where a replica keeps its files. A *datadir.Dir is one.
type Directory interface {
	LogPath() string
	SnapshotsPath() string
	WorkPath() string
}

// StorageConfig says how to open a Storage.
type StorageConfig struct {
	Dir Directory
	// NewLog replaces any log with an empty one. It is for a replica that has not joined a cluster:
	// that has never answered a peer, and so has promised nothing.
	NewLog bool
	// Founder is set if the snapshot was restored or recovered, and is to be the start of a new
	// cluster with this member as its only voter. It needs NewLog.
	Founder *member.Member
	// Skip names commands that crashed the state machine, and are to be left out.
	Skip []fsm.StepID
	Log  *slog.Logger
	// Fatal is given storage errors, also after Open has returned.
	Fatal func(error)
	// DiskShort reports whether the disk is nearly full.
	DiskShort func() bool
	// OnSync and BeforeSync are for the fields of raftlog.Log with those names.
	OnSync     func(time.Duration)
	BeforeSync func()
}

// Storage is a replica's log, snapshots and state machine. Its zero value is ready for Open.
//
// Only the log and the snapshots are durable. The state machine works on a copy of the newest
// snapshot, which costs only hard links and is made afresh at every start; the log's tail is then
// replayed on it. So a crash at any point, even while a snapshot is being installed, needs no
// repair, and only files that have been checked are trusted.
type Storage struct {
	Log       *raftlog.Log
	Snapshots *snapshot.Store
	Machine   *fsm.Machine

	dir Directory
	// applied is the log index up to which the state is current.
	applied watch.Value[uint64]
}

// Open checks the log and the newest snapshot, and loads the state machine from that snapshot.
// The caller must call Close, even after an error.
func (s *Storage) Open(config StorageConfig) (err error) {
	s.dir = config.Dir
	if config.NewLog {
		s.Log, err = raftlog.Create(s.dir.LogPath(), config.Fatal)
	} else {
		s.Log, err = raftlog.Open(s.dir.LogPath(), config.Fatal)
	}
	if err != nil {
		return err
	}
	s.Log.OnSync = config.OnSync
	if s.Log.WasConverted {
		config.Log.Info("converted the Raft log; release 0.1.0 can no longer use this directory")
	}

	s.Snapshots, err = snapshot.Open(s.dir.SnapshotsPath(), config.Fatal)
	if err != nil {
		return err
	}
	s.Snapshots.DiskShort = config.DiskShort
	if config.Founder != nil {
		if err := s.prepareSeed(*config.Founder, config.Log); err != nil {
			return err
		}
	}
	if err := s.checkLogMeetsSnapshot(); err != nil {
		return err
	}
	if err := s.openMachine(config); err != nil {
		return err
	}
	s.Log.BeforeSync = config.BeforeSync
	return nil
}

// prepareSeed makes founder the only voter in the snapshot, from which a new cluster is to start.
// Until the node has founded that cluster, each start does this again.
func (s *Storage) prepareSeed(founder member.Member, log *slog.Logger) error {
	const term = 1
	if err := s.Snapshots.Reseed(term, raft.Configuration{Servers: []raft.Server{founder.Server()}}); err != nil {
		return err
	}
	log.Info("this directory is the seed of a new cluster; others can join by `quorill member add`")
	return s.Log.SetUint64([]byte("CurrentTerm"), term) // this is Raft's own key
}

// checkLogMeetsSnapshot makes sure that the log goes on from the snapshot, with no gap.
func (s *Storage) checkLogMeetsSnapshot() error {
	meta, received := s.Snapshots.Newest()
	switch first, last := s.Log.Bounds(); {
	case first > meta.Index+1:
		cause := fmt.Errorf("the snapshot of the log up to entry %d is missing", first-1)
		return &datadir.Damage{Path: s.dir.SnapshotsPath(), Cause: cause}
	case s.Log.Holds(meta.Index, meta.Term):
		return nil
	case received:
		// The snapshot came from the leader, and a crash interrupted its install.
		return s.Log.Reset(meta.Index)
	default:
		cause := fmt.Errorf("it ends at entry %d, and does not hold the snapshot's entry %d", last, meta.Index)
		return &datadir.Damage{Path: s.dir.LogPath(), Cause: cause}
	}
}

func (s *Storage) openMachine(config StorageConfig) error {
	if err := os.RemoveAll(s.dir.WorkPath()); err != nil {
		return err
	}
	work, err := s.copySnapshot()
	if err != nil {
		return err
	}
	s.Machine, err = fsm.Open(work, store.Options{Log: config.Log, Fatal: config.Fatal, Backoff: backOff})
	if err != nil {
		return err
	}
	s.Machine.ToSkip = config.Skip
	meta, _ := s.Snapshots.Newest()
	s.noteApplied(meta.Index)
	return nil
}

// backOff paces the retries of a write to the state that failed. The longest pause is also how
// long a full disk can stall a leader before it stops.
func backOff(ctx context.Context, failures int) {
	const step, longest = 250 * time.Millisecond, 2 * time.Second
	watch.Pause(ctx, min(time.Duration(failures)*step, longest))
}

// copySnapshot makes a working copy of the newest snapshot. Each copy has a new name, because
// replies that are still being sent keep the old state open.
func (s *Storage) copySnapshot() (dir string, err error) {
	dir = filepath.Join(s.dir.WorkPath(), datadir.RandomID())
	return dir, s.Snapshots.CopyTo(dir)
}

// noteApplied records that the state is current up to index, which must therefore be committed.
func (s *Storage) noteApplied(index uint64) {
	s.applied.Update(func(applied uint64) uint64 { return max(applied, index) })
	if index > s.Log.Committed.Load() {
		s.Log.Committed.Store(index)
	}
}

// StateBytes returns the size of the state's files, or zero if they are closed. It can wait for
// the disk.
func (s *Storage) StateBytes() uint64 {
	files, err := s.Machine.Files()
	if err != nil {
		return 0
	}
	defer files.Close()
	return files.DiskBytes()
}

// Close closes whatever Open has opened.
func (s *Storage) Close() error {
	if s.Machine != nil {
		s.Machine.Close()
	}
	if s.Snapshots != nil {
		s.Snapshots.Close()
	}
	if s.Log != nil {
		return s.Log.Close()
	}
	return nil
}
