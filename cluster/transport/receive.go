package transport

import (
	"context"
	"io"
	"math"

	"github.com/hashicorp/raft"
)

// Consumer returns the RPCs for Raft to answer.
func (t *Transport) Consumer() <-chan raft.RPC { return t.incoming }

// A standRequest asks for an election that ends term.
type standRequest struct {
	term     uint64
	accepted chan bool
}

// Stand has this follower stand for election at once, and reports whether it does: it does not
// if it has heard of a term after the given one. As in a leadership transfer there is no
// pre-vote, and the others vote although they still know a leader.
func (t *Transport) Stand(ctx context.Context, term uint64) bool {
	request := standRequest{term: term, accepted: make(chan bool, 1)}
	select {
	case t.stands <- request:
		return <-request.accepted
	case <-ctx.Done():
		return false
	}
}

func timeoutNow() raft.RPC {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	return raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header}, RespChan: make(chan raft.RPCResponse, 1)}
}

// receive hands RPCs to Raft one at a time, after correcting those that Raft would mishandle.
func (t *Transport) receive() {
	// newestTerm is kept here because Raft's own lags behind the RPCs that it has been handed.
	var newestTerm uint64
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.arrivals:
		case stand := <-t.stands:
			isCurrent := newestTerm <= stand.term
			stand.accepted <- isCurrent
			if !isCurrent {
				continue
			}
			rpc = timeoutNow()
		case <-t.ctx.Done():
			return
		}
		// A node that has just led may hold entries that are not yet on its disk.
		if err := t.config.Log.Sync(math.MaxUint64); err != nil {
			rpc.Respond(nil, err)
			continue
		}
		switch request := rpc.Command.(type) {
		case *raft.RequestPreVoteRequest:
			t.competitors.note(request)
		case *raft.RequestVoteRequest:
			newestTerm = max(newestTerm, request.Term)
		case *raft.AppendEntriesRequest:
			newestTerm = max(newestTerm, request.Term)
			first, _ := t.config.Log.Bounds()
			skipCompacted(request, first)
		case *raft.InstallSnapshotRequest:
			if t.config.Log.Holds(request.LastLogIndex, request.LastLogTerm) {
				go decline(rpc, request.Term)
				continue
			}
		}
		select {
		case t.incoming <- rpc:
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
