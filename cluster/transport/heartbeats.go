package transport

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// Raft answers no heartbeat while it stores entries. If a majority took long over one large
// entry, the leader would step down, and the next would fare no better. So the transport
// answers in Raft's place meanwhile. That is safe: such an answer changes nothing here, and
// the leader neither commits nor reads on the strength of one.

const (
	// heartbeatWait is how long Raft has to answer a heartbeat itself.
	heartbeatWait = 100 * time.Millisecond
	// longestStore is the age from which a write of the log counts as hung, and not as slow.
	longestStore = 3 * time.Second
	// queuedRPCs is more than arrive within longestStore.
	queuedRPCs = 256
)

var errBacklog = errors.New("the node has stopped taking Raft's RPCs")

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0
}

// queueArrivals passes all RPCs on to the inbox, in order, and sees that heartbeats get an answer.
func (t *Transport) queueArrivals() {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-t.ctx.Done():
			return
		}
		if request, isAppend := rpc.Command.(*raft.AppendEntriesRequest); isAppend && isHeartbeat(request) {
			term := request.Term
			toLeader := rpc.RespChan
			fromRaft := make(chan raft.RPCResponse, 1)
			rpc.RespChan = fromRaft
			t.running.Go(func() { toLeader <- t.answerHeartbeat(term, fromRaft) })
		}
		select {
		case t.arrivals <- rpc:
		default:
			// Raft is stuck. Each RPC that waited would keep its socket and its memory.
			rpc.Respond(nil, errBacklog)
		}
	}
}

// answerHeartbeat returns Raft's response, or one of its own if Raft is busy storing entries.
func (t *Transport) answerHeartbeat(term uint64, fromRaft <-chan raft.RPCResponse) raft.RPCResponse {
	for {
		select {
		case response := <-fromRaft:
			return response
		case <-t.ctx.Done():
			return raft.RPCResponse{Error: raft.ErrTransportShutdown}
		case <-time.After(heartbeatWait):
		}
		storing := t.config.Log.SyncTimes().Pending
		if storing > 0 && storing < longestStore && t.config.Term != nil && t.config.Term() == term {
			return raft.RPCResponse{Response: &raft.AppendEntriesResponse{Term: term, Success: true}}
		}
	}
}
