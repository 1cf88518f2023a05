package leader

import (
	"context"

	"quorill/cluster/watch"
	"quorill/internal/failpoint"
)

// A ReadConfirmer makes reads linearizable by Raft's ReadIndex protocol. It uses no lease, so
// it depends on no clock, and it writes nothing to the log.
type ReadConfirmer struct {
	scope   *scope
	probes  *probes
	clock   *Clock
	applied *watch.Value[uint64]
}

// Confirm returns once the state holds every write that was acknowledged before the call. It
// gives the log index that covers those writes, and the cluster's time. It needs no disk.
func (r *ReadConfirmer) Confirm(ctx context.Context) (index uint64, nowMicros int64, err error) {
	ctx, cancel := watch.Both(ctx, r.scope.ctx)
	defer cancel()
	// Raft keeps its own no-op entries from the state machine, so the applied index never reaches
	// one. But from this leadership's first entry on there are none, so the wait below ends.
	index = r.scope.raft.CommitIndex()
	if !failpoint.On(failpoint.UncheckedReads) {
		if err := r.probes.confirmTerm(ctx); err != nil {
			return 0, 0, err
		}
	}
	_, err = r.applied.Await(ctx, func(applied uint64) bool { return applied >= index })
	return index, r.clock.NowMicros(), err
}
