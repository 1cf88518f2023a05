package transport

import (
	"encoding/binary"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/fsm/wire"
)

// pipelineChannel carries AppendEntries requests from a leader, which does not wait for each
// answer, and acks from the follower. Each is one peer frame, whose numbers are varints:
//
//	request   term | previous index | previous term | commit index | entry ...
//	entry     term | type | length | data
//	ack       kind | term | index
//
// Each request starts where the one before it ended. One without entries only brings the commit
// index, and gets no ack unless it is refused. One ack can cover many requests.
const pipelineChannel peer.Channel = "append"

// encodeRequest returns the parts of a request's frame. They refer to the entries' data.
func encodeRequest(request *raft.AppendEntriesRequest) (parts [][]byte) {
	const lengthBytes, numbersPerHeader = 4, 4
	// All headers share one allocation, which is large enough never to move.
	headers := make([]byte, lengthBytes, lengthBytes+(1+len(request.Entries))*numbersPerHeader*binary.MaxVarintLen64)
	headers = wire.AppendUint(headers, request.Term)
	headers = wire.AppendUint(headers, request.PrevLogEntry)
	headers = wire.AppendUint(headers, request.PrevLogTerm)
	headers = wire.AppendUint(headers, request.LeaderCommitIndex)
	parts = make([][]byte, 0, 1+2*len(request.Entries))
	parts = append(parts, headers)
	for _, entry := range request.Entries {
		start := len(headers)
		headers = wire.AppendUint(headers, entry.Term)
		headers = wire.AppendUint(headers, uint64(entry.Type))
		headers = wire.AppendUint(headers, uint64(len(entry.Data)))
		parts = append(parts, headers[start:], entry.Data)
	}
	binary.BigEndian.PutUint32(headers, uint32(len(headers)-lengthBytes+sizeBytes(request.Entries)))
	return parts
}

// decodeRequest returns a request whose entries refer to the frame's memory. It has no RPCHeader.
func decodeRequest(frame []byte) (*raft.AppendEntriesRequest, error) {
	r := wire.NewReader(frame)
	request := &raft.AppendEntriesRequest{
		Term: r.Uint(), PrevLogEntry: r.Uint(), PrevLogTerm: r.Uint(), LeaderCommitIndex: r.Uint(),
	}
	for r.More() {
		entry := &raft.Log{Index: lastIndex(request) + 1, Term: r.Uint(), Type: raft.LogType(r.Uint()), Data: r.Bytes()}
		request.Entries = append(request.Entries, entry)
	}
	return request, r.Err()
}

// rpcHeader returns the header that a node's own Raft would put on its requests.
func rpcHeader(from member.ID) raft.RPCHeader {
	id := []byte(from)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

// lastIndex returns the index up to which a follower that accepts the request has the leader's log.
func lastIndex(request *raft.AppendEntriesRequest) uint64 {
	return request.PrevLogEntry + uint64(len(request.Entries))
}

// following returns an empty request that starts where the given one ends.
func following(request *raft.AppendEntriesRequest) raft.AppendEntriesRequest {
	next := *request
	next.Entries = nil
	if count := len(request.Entries); count > 0 {
		newest := request.Entries[count-1]
		next.PrevLogEntry, next.PrevLogTerm = newest.Index, newest.Term
	}
	return next
}

type ackKind uint8

const (
	// ackStored says that the follower has the leader's log on disk up to the index.
	ackStored ackKind = iota
	// ackRefused ends the pipeline. It has the follower's term, which may be later than the leader's.
	ackRefused
	// ackReceiving says that a request is arriving slowly. The leader cannot tell that by itself,
	// because sockets and proxies buffer megabytes.
	ackReceiving
)

const maxAckBytes = 3 * binary.MaxVarintLen64

type ack struct {
	kind        ackKind
	term, index uint64
}

func (a ack) encode() []byte {
	var buffer [maxAckBytes]byte
	b := wire.AppendUint(buffer[:0], uint64(a.kind))
	b = wire.AppendUint(b, a.term)
	b = wire.AppendUint(b, a.index)
	return peer.AppendFrame(nil, nil, b)
}

func decodeAck(frame []byte) (ack, error) {
	r := wire.NewReader(frame)
	a := ack{kind: ackKind(r.Uint()), term: r.Uint(), index: r.Uint()}
	return a, r.Err()
}
