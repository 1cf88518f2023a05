package transport

import (
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
)

const lullTime = 15 * time.Millisecond

// Raft tells a follower of a commit with the next entry or, on a quiet cluster, much
// later. A courier tells it sooner.
type courier struct {
	// couriersMu guards it. last is the latest request that the follower
	// accepted, without its entries; its PrevLogEntry is the end of those.
	to   raft.ServerAddress
	last raft.AppendEntriesRequest
	// busy is set while its goroutine runs.
	busy bool
}

// Hurry has the followers learn at once that index is committed. It does not block.
func (t *Transport) Hurry(index uint64) {
	t.couriersMu.Lock()
	defer t.couriersMu.Unlock()
	t.urgent = max(t.urgent, index)
	for id, c := range t.couriers {
		t.dispatch(id, c)
	}
}

// Tell is Hurry after a lull. While entries keep coming, each brings the news of the last.
func (t *Transport) Tell(index uint64) {
	t.untold.Store(index)
	t.lull.Reset(lullTime)
}

// accepted notes a request that a follower has stored.
func (t *Transport) accepted(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest) {
	t.couriersMu.Lock()
	defer t.couriersMu.Unlock()
	c := t.couriers[id]
	if c == nil {
		c = new(courier)
		t.couriers[id] = c
	}
	told := request.LeaderCommitIndex
	if c.last.Term == request.Term {
		told = max(told, c.last.LeaderCommitIndex)
	}
	c.to, c.last = to, *request
	c.last.Entries, c.last.LeaderCommitIndex = nil, told
	if n := len(request.Entries); n > 0 {
		c.last.PrevLogEntry, c.last.PrevLogTerm = request.Entries[n-1].Index, request.Entries[n-1].Term
	}
	t.dispatch(id, c)
}

// dispatch repeats the end of the last request with a later commit index, which is a
// request that Raft itself could send. The caller holds couriersMu.
func (t *Transport) dispatch(id raft.ServerID, c *courier) {
	request, to := c.last, c.to
	request.LeaderCommitIndex = min(t.urgent, request.PrevLogEntry)
	if c.busy || request.LeaderCommitIndex <= c.last.LeaderCommitIndex || t.ctx.Err() != nil {
		return
	}
	c.busy, c.last.LeaderCommitIndex = true, request.LeaderCommitIndex
	t.running.Go(func() {
		if t.config.Replicating(member.ID(id), request.Term) {
			// If it fails, Raft's own will follow.
			_ = pastStaleConns(func() error {
				return t.NetworkTransport.AppendEntries(id, to, &request, new(raft.AppendEntriesResponse))
			})
		}
		t.couriersMu.Lock()
		defer t.couriersMu.Unlock()
		c.busy = false
		t.dispatch(id, c)
	})
}
