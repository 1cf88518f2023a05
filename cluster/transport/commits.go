package transport

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
)

// idleNotifyDelay is how long no entry must have been applied for the log to count as idle.
const idleNotifyDelay = 15 * time.Millisecond

// A CommitNotifier tells followers of the leader's commit index. Raft does so only with the
// next log entry or, on a quiet cluster, much later. That is too slow for a follower whose
// clients wait for the entry to be applied there.
type CommitNotifier struct {
	ctx         context.Context
	running     *sync.WaitGroup
	rpcs        *raft.NetworkTransport
	replicating func(to member.ID, term uint64) bool

	// idleTimer passes deferredIndex to NotifyCommit.
	idleTimer     *time.Timer
	deferredIndex atomic.Uint64

	mu      sync.Mutex
	targets map[raft.ServerID]*commitTarget
	// commitIndex is the highest index that NotifyCommit was given.
	commitIndex uint64
}

// A commitTarget is one follower. The notifier's lock guards it.
type commitTarget struct {
	address raft.ServerAddress
	// last is the latest request that the follower accepted, without its entries. Its
	// PrevLogEntry is the last of those, and its LeaderCommitIndex the highest that was sent.
	last raft.AppendEntriesRequest
	// sending is set while a notification is on its way.
	sending bool
}

// newCommitNotifier returns a notifier that works until ctx ends, and whose goroutines count in running.
func newCommitNotifier(ctx context.Context, running *sync.WaitGroup, rpcs *raft.NetworkTransport,
	replicating func(member.ID, uint64) bool,
) *CommitNotifier {
	n := &CommitNotifier{
		ctx: ctx, running: running, rpcs: rpcs, replicating: replicating,
		targets: map[raft.ServerID]*commitTarget{},
	}
	n.idleTimer = time.AfterFunc(idleNotifyDelay, func() { n.NotifyCommit(n.deferredIndex.Load()) })
	return n
}

// NotifyCommit has the followers learn at once that index is committed. It does not block.
func (n *CommitNotifier) NotifyCommit(index uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.commitIndex = max(n.commitIndex, index)
	for id, target := range n.targets {
		n.send(id, target)
	}
}

// NotifyCommitWhenIdle is NotifyCommit once the log has gone idle. While entries keep coming,
// each carries the commit index anyway, so nothing extra is sent.
func (n *CommitNotifier) NotifyCommitWhenIdle(index uint64) {
	n.deferredIndex.Store(index)
	n.idleTimer.Reset(idleNotifyDelay)
}

// noteAccepted records a request that a follower has stored.
func (n *CommitNotifier) noteAccepted(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest) {
	n.mu.Lock()
	defer n.mu.Unlock()
	target := n.targets[id]
	if target == nil {
		target = new(commitTarget)
		n.targets[id] = target
	}
	sentIndex := request.LeaderCommitIndex
	if target.last.Term == request.Term {
		sentIndex = max(sentIndex, target.last.LeaderCommitIndex)
	}
	target.address = to
	target.last = *request
	target.last.Entries = nil
	target.last.LeaderCommitIndex = sentIndex
	if count := len(request.Entries); count > 0 {
		newest := request.Entries[count-1]
		target.last.PrevLogEntry, target.last.PrevLogTerm = newest.Index, newest.Term
	}
	n.send(id, target)
}

// send notifies one follower, if there is news for it. The notification is an empty
// AppendEntries that follows the last accepted one and has a later commit index. That is safe
// because Raft itself could send the same request. The caller holds n.mu.
func (n *CommitNotifier) send(id raft.ServerID, target *commitTarget) {
	request := target.last
	to := target.address
	request.LeaderCommitIndex = min(n.commitIndex, request.PrevLogEntry)
	if target.sending || request.LeaderCommitIndex <= target.last.LeaderCommitIndex || n.ctx.Err() != nil {
		return
	}
	target.sending = true
	target.last.LeaderCommitIndex = request.LeaderCommitIndex
	n.running.Go(func() {
		if n.replicating(member.ID(id), request.Term) {
			// If it fails, Raft's own notification will follow.
			_ = retryStaleConns(func() error {
				return n.rpcs.AppendEntries(id, to, &request, new(raft.AppendEntriesResponse))
			})
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		target.sending = false
		n.send(id, target)
	})
}
