package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

var errGap = errors.New("a request does not start where the one before it ended")

// An appender is the follower's end of a pipelineChannel. It gives Raft one request at a time.
// Those that arrive meanwhile are merged into one, so that they share an fsync and an ack.
type appender struct {
	transport *Transport
	conn      *peer.Conn
	header    raft.RPCHeader
	responses chan raft.RPCResponse

	// These belong to the goroutine that reads. frameBegan is zero between frames.
	frameBegan, reportedAt time.Time

	mu sync.Mutex
	// storing describes the request that Raft has, if hasRequest is set.
	hasRequest bool
	storing    storingRequest
	// waiting is nil, or has the requests that have arrived since.
	waiting      *raft.AppendEntriesRequest
	waitingBytes int
	// taken is notified when waiting has gone to Raft.
	taken watch.Signal
}

type storingRequest struct {
	term, lastIndex uint64
	hasEntries      bool
}

// servePipeline returns when the connection has broken, or Raft has refused a request.
func (t *Transport) servePipeline(_ context.Context, conn *peer.Conn) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	a := &appender{
		transport: t, conn: conn, header: rpcHeader(conn.Peer),
		responses: make(chan raft.RPCResponse, 1), taken: watch.NewSignal(),
	}
	go func() {
		defer cancel()
		a.sendAcks(ctx)
	}()
	for a.receiveRequest(ctx) == nil {
	}
}

// receiveRequest reads one request. It gives it to Raft if Raft has none, and otherwise leaves it waiting.
func (a *appender) receiveRequest(ctx context.Context) error {
	a.frameBegan = time.Time{}
	frame, err := peer.ReadFrame(a, peer.MaxFrameBytes)
	if err != nil {
		return err
	}
	request, err := decodeRequest(frame)
	if err != nil {
		return err
	}
	for !a.hasRoomFor(request, len(frame)) {
		select {
		case <-a.taken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := a.merge(request, len(frame)); err != nil {
		return err
	}
	a.handOver(ctx)
	return nil
}

// Read reads from the connection, and reports a frame that is arriving slowly.
func (a *appender) Read(b []byte) (int, error) {
	n, err := a.conn.Read(b)
	now := time.Now()
	switch {
	case n == 0:
	case a.frameBegan.IsZero():
		a.frameBegan = now
	case now.Sub(a.frameBegan) > slowRequest && now.Sub(a.reportedAt) > slowRequest:
		a.reportedAt = now
		a.transport.progress.Note()
		_, _ = a.conn.Write(ack{kind: ackReceiving}.encode()) // if the connection is broken, the next Read says so
	}
	return n, err
}

func (a *appender) hasRoomFor(request *raft.AppendEntriesRequest, sizeBytes int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.waiting == nil ||
		a.waitingBytes+sizeBytes <= maxAppendBytes && len(a.waiting.Entries)+len(request.Entries) <= maxAppendEntries
}

func (a *appender) merge(request *raft.AppendEntriesRequest, sizeBytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waitingBytes += sizeBytes
	if a.waiting == nil {
		a.waiting = request
		return nil
	}
	// Raft will not see this request's previous entry, so its check of that is made here. The term
	// differs if the leader was deposed, and built the request from a log that has been overruled.
	next := following(a.waiting)
	if request.Term != next.Term || request.PrevLogEntry != next.PrevLogEntry || request.PrevLogTerm != next.PrevLogTerm {
		return errGap
	}
	a.waiting.Entries = append(a.waiting.Entries, request.Entries...)
	a.waiting.LeaderCommitIndex = max(a.waiting.LeaderCommitIndex, request.LeaderCommitIndex)
	return nil
}

// handOver gives Raft the waiting request, if there is one and Raft has answered the last.
func (a *appender) handOver(ctx context.Context) {
	a.mu.Lock()
	request := a.waiting
	if request == nil || a.hasRequest {
		a.mu.Unlock()
		return
	}
	a.hasRequest = true
	a.storing = storingRequest{request.Term, lastIndex(request), len(request.Entries) > 0}
	a.waiting = nil
	a.waitingBytes = 0
	a.mu.Unlock()
	a.taken.Notify()

	request.RPCHeader = a.header
	a.transport.inbox.deliver(ctx, raft.RPC{Command: request, RespChan: a.responses})
}

// sendAcks answers the leader, until Raft has refused a request or ctx has ended.
func (a *appender) sendAcks(ctx context.Context) {
	for {
		var fromRaft raft.RPCResponse
		select {
		case fromRaft = <-a.responses:
		case <-ctx.Done():
			return
		}
		if fromRaft.Error != nil {
			return
		}
		response := fromRaft.Response.(*raft.AppendEntriesResponse)
		if !response.Success {
			_, _ = a.conn.Write(ack{kind: ackRefused, term: response.Term}.encode()) // the pipeline ends either way
			return
		}
		if stored := a.finishRequest(); stored.hasEntries {
			if _, err := a.conn.Write(ack{ackStored, stored.term, stored.lastIndex}.encode()); err != nil {
				return
			}
		}
		a.handOver(ctx)
	}
}

func (a *appender) finishRequest() storingRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hasRequest = false
	return a.storing
}
