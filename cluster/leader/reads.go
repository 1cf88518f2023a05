package leader

import (
	"context"

	"quorill/cluster/member"
	"quorill/cluster/transport"
	"quorill/cluster/watch"
	"quorill/internal/failpoint"
)

// A ReadConfirmer makes reads linearizable by Raft's ReadIndex protocol. It uses no lease, so
// it depends on no clock, and it writes nothing to the log.
//
// A read may run on any state that has reached this node's commit index, provided that no leader
// of a later term was elected before the read began. To show that, it is enough that each of a
// majority of the voters knew no later term at some moment after the read began:
//
//   - Raft stores a term, and shows it in CurrentTerm, before it votes in that term, even for
//     itself. A term never falls, and a node that has lost its data has a new ID. So none of
//     that majority had voted in a later term when the read began.
//   - It does not matter who asked a voter, or whether the voters were asked together. So the
//     node that forwards a read can send its own term with it, as a Witness. Among three voters,
//     it and the leader are a majority, and nobody else need be asked.
//   - The voters are those of this node's newest configuration, looked up after the read began.
//     This node has committed an entry in its term, and changes one member at a time, each time
//     after the last change was committed. So the first leader of a later term was elected under
//     that configuration or under one next to it, and its majority shares a voter with this one.
//     A member without a vote never counts.
//
// The commit index covers every acknowledged write, because no node applies an entry before its
// leader has committed it, and a Leadership begins by committing an entry of its own.
type ReadConfirmer struct {
	scope   *scope
	probes  *probes
	clock   *Clock
	commits *transport.CommitNotifier
	applied *watch.Value[uint64]
}

// A Witness is a member with the Raft term that it had at some moment after a read began. A
// Term of zero says nothing: the member has not loaded its term, or is too old to send it.
type Witness struct {
	ID   member.ID
	Term uint64
}

// Confirm returns once the state holds every write that was acknowledged before the call. It
// gives the log index that covers those writes, and the cluster's time. It needs no disk.
func (r *ReadConfirmer) Confirm(ctx context.Context) (index uint64, nowMicros int64, err error) {
	return r.ConfirmFor(ctx, Witness{})
}

// ConfirmFor is Confirm for a read that another member has forwarded. It covers the writes that
// were acknowledged before that member looked up its term.
func (r *ReadConfirmer) ConfirmFor(ctx context.Context, asker Witness) (index uint64, nowMicros int64, err error) {
	// Raft keeps its own no-op entries from the state machine, so the applied index never reaches
	// one. But from this leadership's first entry on there are none, so the wait below ends.
	index = r.scope.raft.CommitIndex()
	if asker.ID != "" {
		// The asker may run the read itself, so it should be applying these entries meanwhile.
		r.commits.NotifyCommit(index)
	}
	if !failpoint.On(failpoint.UncheckedReads) {
		if err := r.confirmTerm(ctx, asker); err != nil {
			return 0, 0, err
		}
	}
	if err := r.scope.awaitAtLeast(ctx, r.applied, index); err != nil {
		return 0, 0, err
	}
	return index, r.clock.NowMicros(), nil
}

// TryConfirmFor is ConfirmFor for a caller that cannot wait. It fails if it would have to.
func (r *ReadConfirmer) TryConfirmFor(asker Witness) (index uint64, nowMicros int64, isConfirmed bool) {
	index = r.scope.raft.CommitIndex()
	if r.applied.Get() < index || !r.makesMajority(asker) || r.scope.checkOwnTerm() != nil {
		return 0, 0, false
	}
	r.commits.NotifyCommit(index)
	return index, r.clock.NowMicros(), true
}

// makesMajority reports whether this node and a witness that knows no later term are a majority.
func (r *ReadConfirmer) makesMajority(witness Witness) bool {
	agrees := witness.Term != 0 && witness.Term <= r.scope.term
	return r.scope.members().HasMajority(func(id member.ID) bool {
		return id == r.scope.self || agrees && id == witness.ID
	})
}

// confirmTerm asks the other voters for their terms, unless the witness makes that needless.
func (r *ReadConfirmer) confirmTerm(ctx context.Context, witness Witness) error {
	if r.makesMajority(witness) {
		return r.scope.checkOwnTerm()
	}
	return r.probes.checkTerms(ctx)
}
