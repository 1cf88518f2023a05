package cluster

import (
	"errors"
	"io"
	"log/slog"

	"quorill/cluster/backup"
	"quorill/cluster/datadir"
	"quorill/cluster/membership"
	"quorill/cluster/replica"
	"quorill/fsm"
)

// Restore checks a backup, and then seeds an empty directory with it. The first node that starts
// there founds a new cluster. fatal is given a storage error, and must not return.
func Restore(from io.ReadSeeker, path string, fatal func(error)) (backup.Header, error) {
	return membership.Restore(from, path, fatal)
}

// Recover makes a stopped node's directory the seed of a new cluster, if consent returns nil.
// Until then the node's data and membership stay as they are. skip is as in Config.
func Recover(path string, skip []fsm.StepID, consent func(Survivor) error) error {
	dir, err := datadir.OpenSurvivor(path)
	if err != nil {
		return err
	}
	life := newLifecycle(path)
	return life.unlessStuck(func() error {
		var storage replica.Storage
		err := storage.Open(replica.StorageConfig{
			Dir: dir, Skip: skip, Log: slog.New(slog.DiscardHandler), Fatal: life.fail,
			DiskShort: func() bool { return false },
		})
		if err == nil && life.failure.Get() == nil {
			err = membership.Recover(dir, &storage, consent)
		}
		err = life.explain(err)
		life.stop()
		return errors.Join(err, storage.Close(), dir.Close())
	})
}
