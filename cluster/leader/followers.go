package leader

import (
	"context"

	"quorill/cluster/member"
	"quorill/cluster/transport"
	"quorill/cluster/watch"
)

// Followers says how far the other members have come with the log, in this term.
type Followers struct {
	scope     *scope
	positions *transport.Followers
}

func (f *Followers) position(id member.ID) transport.Position {
	return f.positions.Position(id, f.scope.term)
}

// hasStored reports whether a member is live and has the log up to index. The leader always has.
func (f *Followers) hasStored(id member.ID, index uint64) bool {
	p := f.position(id)
	return id == f.scope.self || p.Live() && p.Stored >= index
}

// await returns once holds is true, which it checks whenever a follower advances, or else ctx's error.
func (f *Followers) await(ctx context.Context, holds func() bool) error {
	_, err := f.positions.Advances.Await(ctx, func(uint64) bool { return holds() })
	return err
}

// AwaitReplicas waits until want live followers have index on disk, or ctx ends,
// and returns how many have.
func (f *Followers) AwaitReplicas(ctx context.Context, index uint64, want int) (have int, err error) {
	ctx, cancel := watch.Both(ctx, f.scope.ctx)
	defer cancel()
	err = f.await(ctx, func() bool {
		have = f.countReplicas(index)
		return have >= want
	})
	if err != nil {
		have = f.countReplicas(index)
	}
	if f.scope.ctx.Err() != nil {
		return 0, ErrDeposed
	}
	return have, nil
}

func (f *Followers) countReplicas(index uint64) (count int) {
	for _, m := range f.scope.members() {
		if p := f.position(m.ID); p.Live() && p.Stored >= index {
			count++
		}
	}
	return count
}

// LowestNeeded returns the lowest log index that is still needed by a follower that is live,
// or is receiving a snapshot.
func (f *Followers) LowestNeeded() uint64 {
	lowest := f.scope.raft.LastIndex()
	for _, m := range f.scope.members() {
		switch p := f.position(m.ID); {
		case p.Receiving > 0:
			lowest = min(lowest, p.Receiving)
		case p.Live() && p.Stored > 0:
			lowest = min(lowest, p.Stored)
		}
	}
	return lowest
}
