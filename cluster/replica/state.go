package replica

import (
	"context"
	"errors"

	"quorill/fsm"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
)

// Inspect calls look with this replica's own state, which may be behind the leader's. A storage
// error stops the node.
func (r *Replica) Inspect(look func(fsm.View) error) (err error) {
	view, err := r.storage.Machine.View()
	if err != nil {
		return err
	}
	defer view.Close()
	defer func() {
		if _, isFault := errors.AsType[*store.Fault](err); isFault {
			r.config.Fail(err)
		}
	}()
	defer store.Catch(&err)
	return look(view)
}

// KeyCounts returns the counts of each database, or nil if the leader has not confirmed by the
// end of ctx that they are current.
func (r *Replica) KeyCounts(ctx context.Context) []keyspace.Counts {
	if !r.Origin.CatchUp(ctx) {
		return nil
	}
	view, err := r.storage.Machine.View()
	if err != nil {
		return nil
	}
	defer view.Close()
	counts, err := view.KeyCounts()
	if err != nil {
		r.config.Fail(err)
		return nil
	}
	return counts[:]
}
