package membership

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"quorill/cluster/backup"
	"quorill/cluster/datadir"
	"quorill/cluster/snapshot"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Restore makes an empty directory into the seed of a new cluster, from a backup. It checks the
// whole backup before it writes anything. fatal is given a storage error, and must not return.
func Restore(from io.ReadSeeker, path string, fatal func(error)) (backup.Header, error) {
	if err := datadir.CheckUnused(path); err != nil {
		return backup.Header{}, err
	}
	header, err := backup.Read(from, nil)
	if err != nil {
		return header, err
	}
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return header, err
	}
	dir, err := datadir.OpenUnused(path)
	if err != nil {
		return header, err
	}
	err = snapshotFromBackup(dir, from, fatal)
	if err == nil {
		err = dir.Record(datadir.Identity{Seeded: true})
	}
	if err != nil {
		err = errors.Join(err, os.RemoveAll(dir.SnapshotsPath()))
	}
	return header, errors.Join(err, dir.Close())
}

// snapshotFromBackup loads a backup into a new state, and takes a snapshot of that.
func snapshotFromBackup(dir *datadir.Dir, from io.Reader, fatal func(error)) error {
	db, err := store.Open(dir.WorkPath(), store.Options{Log: slog.New(slog.DiscardHandler), Fatal: fatal})
	if err != nil {
		return err
	}
	defer db.Close()
	header, err := backup.Read(from, func(records *wire.Reader) error { return storeRecords(db, records) })
	if err != nil {
		return err
	}
	snapshots, err := snapshot.Open(dir.SnapshotsPath(), fatal)
	if err != nil {
		return err
	}
	defer snapshots.Close()
	return snapshots.Take(seedMeta(header.Index), db.Checkpoint)
}

func storeRecords(db *store.DB, records *wire.Reader) (err error) {
	tx := db.Begin()
	defer tx.End()
	defer store.Catch(&err)
	for records.More() {
		key := records.Bytes()
		value := records.Bytes()
		tx.Set(key, value)
	}
	tx.Commit()
	return records.Err()
}
