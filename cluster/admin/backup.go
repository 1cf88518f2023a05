package admin

import (
	"errors"
	"io"

	"quorill/cluster/backup"
	"quorill/fsm"
)

// Backup writes the state as of one log entry. That includes every write which was acknowledged
// before the call.
func (a *Admin) Backup(to io.Writer) error {
	origin := a.config.Replica.Origin
	ctx, cancel := origin.WithCommandTimeout(a.ctx)
	defer cancel()
	if err := origin.Sync(ctx); err != nil {
		return err
	}
	return a.config.Replica.Inspect(func(view fsm.View) error {
		progress, progressErr := view.Progress()
		counts, countsErr := view.KeyCounts()
		if err := errors.Join(progressErr, countsErr); err != nil {
			return err
		}
		header := backup.Header{
			Cluster: a.config.Network.Cluster(), Taken: a.config.Now().UTC(),
			Index: progress.Index, Behaviour: progress.Behaviour,
		}
		for _, c := range counts {
			header.Keys += c.Keys
		}
		return backup.Write(to, header, view.Read().Scan([]byte{0}, []byte{0xff}))
	})
}
