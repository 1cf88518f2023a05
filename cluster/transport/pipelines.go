package transport

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// refusedRedialPause is how long a follower that refuses a pipeline is left alone. Release 0.1.0
// has none, and is sent one request at a time.
const refusedRedialPause = 2 * time.Second

// pipelines holds the leader's pipeline to each follower, and the connections for new ones.
type pipelines struct {
	mu         sync.Mutex
	byFollower map[member.ID]*pipelineSlot
}

type pipelineSlot struct {
	isDialling bool
	// dialled is a connection that Raft has yet to take.
	dialled *peer.Conn
	open    *pipeline
}

// slot is called with ps.mu held.
func (ps *pipelines) slot(id member.ID) *pipelineSlot {
	if ps.byFollower[id] == nil {
		ps.byFollower[id] = new(pipelineSlot)
	}
	return ps.byFollower[id]
}

func (ps *pipelines) forget(p *pipeline) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if slot := ps.slot(p.to); slot.open == p {
		slot.open = nil
	}
}

// AppendEntriesPipeline opens a pipeline if a connection is ready for one. Otherwise it dials in
// the background, because Raft sends that follower nothing during this call. Raft asks again
// after each request that succeeds.
func (t *Transport) AppendEntriesPipeline(id raft.ServerID, to raft.ServerAddress) (raft.AppendPipeline, error) {
	t.pipelines.mu.Lock()
	defer t.pipelines.mu.Unlock()
	slot := t.pipelines.slot(member.ID(id))
	if slot.dialled != nil {
		slot.open = newPipeline(t, member.ID(id), slot.dialled)
		slot.dialled = nil
		return slot.open, nil
	}
	if !slot.isDialling {
		slot.isDialling = true
		go t.dialPipeline(member.FromRaftAddress(to), slot)
	}
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *Transport) dialPipeline(to member.Member, slot *pipelineSlot) {
	conn, err := t.config.Network.Dial(t.ctx, to, pipelineChannel)
	if peer.IsRefusal(err) {
		watch.Pause(t.ctx, refusedRedialPause)
	}
	t.pipelines.mu.Lock()
	defer t.pipelines.mu.Unlock()
	slot.isDialling = false
	slot.dialled = conn
}

// A CommitNotifier tells followers of the leader's commit index. Raft does so only with the next
// log entry, or after its CommitTimeout. That is too slow for a follower whose clients wait for an
// entry to be applied there.
type CommitNotifier struct{ pipelines *pipelines }

// NotifyCommit has each follower with a pipeline learn at once that index is committed. It does not block.
func (n *CommitNotifier) NotifyCommit(index uint64) {
	n.pipelines.mu.Lock()
	defer n.pipelines.mu.Unlock()
	for _, slot := range n.pipelines.byFollower {
		if slot.open != nil {
			slot.open.committed.Update(func(before uint64) uint64 { return max(before, index) })
		}
	}
}
