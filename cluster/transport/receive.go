package transport

import (
	"io"
	"math"

	"github.com/hashicorp/raft"
)

// Consumer returns the RPCs for Raft to answer.
func (t *Transport) Consumer() <-chan raft.RPC { return t.incoming }

func (t *Transport) receive() {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-t.ctx.Done():
			return
		}
		// A node that has just led may hold entries that are not yet on its disk.
		if err := t.config.Log.Sync(math.MaxUint64); err != nil {
			rpc.Respond(nil, err)
			continue
		}
		switch request := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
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
	request.PrevLogEntry, request.PrevLogTerm, request.Entries = 0, 0, request.Entries[known:]
}

// decline accepts a late or repeated snapshot without installing it, which would
// discard the acknowledged entries that follow it.
func decline(rpc raft.RPC, term uint64) {
	_, err := io.Copy(io.Discard, rpc.Reader)
	rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: err == nil}, err)
}
