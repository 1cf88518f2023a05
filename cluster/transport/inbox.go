package transport

import (
	"context"
	"io"
	"math"

	"github.com/hashicorp/raft"

	"quorill/cluster/raftlog"
)

// An inbox hands RPCs to Raft one at a time, after correcting those that Raft would mishandle.
type inbox struct {
	log         *raftlog.Log
	competitors *competitors
	toRaft      chan raft.RPC

	// turn is a lock that can be awaited with a context. It guards newestTerm, which is kept here
	// because Raft's own term lags behind the RPCs that it has been handed.
	turn       chan struct{}
	newestTerm uint64
}

func newInbox(log *raftlog.Log, competitors *competitors) *inbox {
	return &inbox{log: log, competitors: competitors, toRaft: make(chan raft.RPC), turn: make(chan struct{}, 1)}
}

// Consumer returns the RPCs for Raft to answer.
func (t *Transport) Consumer() <-chan raft.RPC { return t.inbox.toRaft }

// Stand has this follower stand for election at once, and reports whether it does: it does not
// if it has heard of a term after the given one. As in a leadership transfer there is no
// pre-vote, and the others vote although they still know a leader.
func (t *Transport) Stand(ctx context.Context, term uint64) bool {
	in := t.inbox
	if !in.lock(ctx) {
		return false
	}
	if in.newestTerm > term {
		in.unlock()
		return false
	}
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	go func() { // Raft may be waiting for the disk
		defer in.unlock()
		in.deliverLocked(t.ctx, raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)})
	}()
	return true
}

func (in *inbox) lock(ctx context.Context) (locked bool) {
	select {
	case in.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (in *inbox) unlock() { <-in.turn }

// deliver returns once Raft has taken the RPC, it has been answered here, or ctx has ended.
func (in *inbox) deliver(ctx context.Context, rpc raft.RPC) {
	if in.lock(ctx) {
		defer in.unlock()
		in.deliverLocked(ctx, rpc)
	}
}

func (in *inbox) deliverLocked(ctx context.Context, rpc raft.RPC) {
	// A node that has just led may hold entries that are not yet on its disk.
	if err := in.log.Sync(math.MaxUint64); err != nil {
		rpc.Respond(nil, err)
		return
	}
	switch request := rpc.Command.(type) {
	case *raft.RequestPreVoteRequest:
		in.competitors.note(request)
	case *raft.RequestVoteRequest:
		in.newestTerm = max(in.newestTerm, request.Term)
	case *raft.AppendEntriesRequest:
		in.newestTerm = max(in.newestTerm, request.Term)
		first, _ := in.log.Bounds()
		skipCompacted(request, first)
	case *raft.InstallSnapshotRequest:
		if in.log.Holds(request.LastLogIndex, request.LastLogTerm) {
			go decline(rpc, request.Term)
			return
		}
	}
	select {
	case in.toRaft <- rpc:
	case <-ctx.Done():
	}
}

// deliverArrivals passes on the RPCs that queueArrivals has queued.
func (t *Transport) deliverArrivals() {
	for {
		select {
		case rpc := <-t.arrivals:
			t.inbox.deliver(t.ctx, rpc)
		case <-t.ctx.Done():
			return
		}
	}
}

// skipCompacted drops the part of a request that lies before this node's log.
// That part is committed, so it matches the leader's; Raft would fail to look it
// up, and refuse the request.
func skipCompacted(request *raft.AppendEntriesRequest, firstIndex uint64) {
	if request.PrevLogEntry >= firstIndex {
		return
	}
	known := min(firstIndex-1-request.PrevLogEntry, uint64(len(request.Entries)))
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
	request.Entries = request.Entries[known:]
}

// decline accepts a late or repeated snapshot without installing it, which would
// discard the acknowledged entries that follow it.
func decline(rpc raft.RPC, term uint64) {
	_, err := io.Copy(io.Discard, rpc.Reader)
	rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: err == nil}, err)
}
