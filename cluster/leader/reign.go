// Package leader is the work that only the leader does: packing batches into log
// entries, confirming reads, keeping the cluster's time and looking after the
// membership. It all belongs to a Reign, which ends with the leadership.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/transport"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/internal/failpoint"
)

// ErrDeposed means that the reign is over, and its successor must be asked.
var ErrDeposed = errors.New("this node is no longer the leader")

// Config connects a Reign to its node.
type Config struct {
	Self      member.ID
	Raft      *raft.Raft
	Machine   *fsm.Machine
	Network   *peer.Network
	Followers *transport.Followers
	// Hurry has the followers learn at once that an index is committed.
	Hurry func(index uint64)
	// TimeoutNow has a follower start an election.
	TimeoutNow func(member.Member) error
	// Vitals returns what a member last measured of itself.
	Vitals func(member.ID) vitals.Vitals
	// Applied is the index up to which the state is current.
	Applied *watch.Value[uint64]
	// Now is this node's clock, and DiskShort its own disk's verdict.
	Now       func() time.Time
	DiskShort func() bool
	Log       *slog.Logger
}

// A Reign is an unbroken time as leader. Any failure to commit ends it, and with
// it every Session: origins then send again what they have not seen applied.
type Reign struct {
	Config
	term  uint64
	began time.Time

	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	probes   probes
	proposer proposer
	sessions sessions
	watchers watchers

	transferring sync.Mutex
	// changing is held from a look at the members until the change that it led to has ended.
	changing sync.Mutex
	vigil    vigil
}

// Begin starts a reign in term, which lasts at most as long as ctx. It returns
// once the state holds all that earlier leaders committed.
func Begin(ctx context.Context, config Config, term uint64) (*Reign, error) {
	r := &Reign{Config: config, term: term, began: time.Now(), proposer: newProposer()}
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.followMembers()
	// The first round of probes also brings the voters' clocks.
	err := r.confirmTerm(r.ctx)
	if err == nil {
		r.awaitFounders()
		err = r.Raft.Apply(r.stamp(fsm.Entry{ReleaseAll: true}).Encode(), 0).Error()
	}
	if err != nil {
		r.end(err)
		return nil, r.Wait()
	}
	r.Hurry(r.Raft.CommitIndex()) // what the last leader committed may be news to the followers
	r.running.Go(r.propose)
	r.running.Go(r.tendMembers)
	return r, nil
}

// Wait returns why the reign ended, once it has.
func (r *Reign) Wait() error {
	<-r.ctx.Done()
	r.running.Wait()
	return context.Cause(r.ctx)
}

// Confirm returns once the state holds every write that was acknowledged before
// the call, with its index and the cluster's time. It needs no disk.
func (r *Reign) Confirm(ctx context.Context) (index uint64, nowMicros int64, err error) {
	ctx, cancel := watch.Both(ctx, r.ctx)
	defer cancel()
	// From this reign's first entry on, every entry reaches the state machine.
	index = r.Raft.CommitIndex()
	if !failpoint.On(failpoint.UncheckedReads) {
		if err := r.confirmTerm(ctx); err != nil {
			return 0, 0, err
		}
	}
	_, err = r.Applied.Await(ctx, func(applied uint64) bool { return applied >= index })
	return index, r.NowMicros(), err
}

// AwaitReplicas waits until want live followers have index on disk, or ctx ends,
// and returns how many have.
func (r *Reign) AwaitReplicas(ctx context.Context, index uint64, want int) (have int, err error) {
	ctx, cancel := watch.Both(ctx, r.ctx)
	defer cancel()
	count := func(uint64) bool {
		have = 0
		for _, m := range member.Of(r.Raft) {
			if p := r.Followers.Position(m.ID, r.term); p.Live() && p.Stored >= index {
				have++
			}
		}
		return have >= want
	}
	if _, err := r.Followers.Advances.Await(ctx, count); err != nil {
		count(0)
	}
	if r.ctx.Err() != nil {
		return 0, ErrDeposed
	}
	return have, nil
}
