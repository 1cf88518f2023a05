package cluster

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/hashicorp/raft"

	"quorill/cluster/backup"
	"quorill/cluster/datadir"
	"quorill/cluster/snapshot"
	"quorill/fsm"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Inspect calls look with this node's own state, which may be behind the leader's.
func (n *Node) Inspect(look func(fsm.View) error) (err error) {
	view, err := n.machine.View()
	if err != nil {
		return err
	}
	defer view.Close()
	defer func() {
		if _, fault := errors.AsType[*store.Fault](err); fault {
			n.Fail(err)
		}
	}()
	defer store.Catch(&err)
	return look(view)
}

// Backup writes the state as of one log entry, with every write acknowledged before the call.
func (n *Node) Backup(to io.Writer) error {
	ctx, cancel := n.WithCommandTimeout(n.ctx)
	defer cancel()
	if err := n.Sync(ctx); err != nil {
		return err
	}
	return n.Inspect(func(view fsm.View) error {
		progress, err := view.Progress()
		counts, unreadable := view.KeyCounts()
		if err = errors.Join(err, unreadable); err != nil {
			return err
		}
		h := backup.Header{Cluster: n.network.Cluster(), Taken: n.config.Now().UTC(), Index: progress.Index, Behaviour: progress.Behaviour}
		for _, c := range counts {
			h.Keys += c.Keys
		}
		return backup.Write(to, h, view.Read().Scan([]byte{0}, []byte{0xff}))
	})
}

// Restore checks a backup, and then seeds an empty directory with it. The first node that
// starts there founds a new cluster. fatal must not return.
func Restore(from io.ReadSeeker, path string, fatal func(error)) (h backup.Header, err error) {
	if err := datadir.CheckUnused(path); err != nil {
		return h, err
	}
	if h, err = backup.Read(from, nil); err != nil {
		return h, err
	} else if _, err := from.Seek(0, io.SeekStart); err != nil {
		return h, err
	}
	dir, err := datadir.OpenUnused(path)
	if err != nil {
		return h, err
	}
	if err = fill(dir, from, fatal); err == nil {
		err = dir.Record(datadir.Identity{Seeded: true})
	}
	if err != nil {
		err = errors.Join(err, os.RemoveAll(dir.SnapshotsPath()))
	}
	return h, errors.Join(err, dir.Close())
}

func fill(dir *datadir.Dir, from io.Reader, fatal func(error)) error {
	db, err := store.Open(dir.WorkPath(), store.Options{Log: slog.New(slog.DiscardHandler), Fatal: fatal})
	if err != nil {
		return err
	}
	defer db.Close()
	h, err := backup.Read(from, func(records *wire.Reader) (err error) {
		tx := db.Begin()
		defer tx.End()
		defer store.Catch(&err)
		for records.More() {
			tx.Set(records.Bytes(), records.Bytes())
		}
		tx.Commit()
		return records.Err()
	})
	if err != nil {
		return err
	}
	snapshots, err := snapshot.Open(dir.SnapshotsPath(), fatal)
	if err != nil {
		return err
	}
	defer snapshots.Close()
	return capture(snapshots, h.Index, db)
}

// capture takes a snapshot for prepareSeed, which gives it a term and members.
func capture(snapshots *snapshot.Store, index uint64, db *store.DB) error {
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, 0, raft.Configuration{}, 0, nil)
	if err != nil {
		return err
	} else if err := (checkpoint{db}).Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
