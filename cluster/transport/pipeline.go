package transport

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// A pipeline is the leader's end of a pipelineChannel, and a raft.AppendPipeline. It sends log
// entries to one follower in one term, without waiting for the earlier ones to be acknowledged.
//
// Any failure ends it, and Raft is always told so. Raft then goes back to one request at a time,
// from the last entry that was acknowledged, and opens another pipeline once one has succeeded.
// The library's own pipeline hides a failed response, and so stalls for good (hashicorp/raft#612).
type pipeline struct {
	transport *Transport
	to        member.ID
	conn      *peer.Conn
	// results takes acks to Raft.
	results chan raft.AppendFuture
	// committed is the highest index that the CommitNotifier has given.
	committed watch.Value[uint64]

	// ctx ends when Raft has closed the pipeline.
	ctx    context.Context
	cancel context.CancelFunc

	// sending is held through each write.
	sending sync.Mutex
	// next is an empty request that follows all that have been sent. Its term is zero before the first.
	next raft.AppendEntriesRequest

	mu sync.Mutex
	// unacked has the requests with entries that await an ack, oldest first.
	unacked []sentRequest
	// advancedAt is when the follower last answered, or else when unacked ceased to be empty.
	advancedAt time.Time
}

type sentRequest struct {
	term, lastIndex uint64
	sizeBytes       int
	sentAt          time.Time
}

func newPipeline(t *Transport, to member.ID, conn *peer.Conn) *pipeline {
	p := &pipeline{transport: t, to: to, conn: conn, results: make(chan raft.AppendFuture, 1)}
	p.ctx, p.cancel = context.WithCancel(t.ctx)
	context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	go p.receiveAcks()
	go p.sendCommitIndexes()
	go p.closeWhenStalled()
	return p
}

// AppendEntries sends the request, and all that follows it in the log as of now. It leaves in the
// request the last entries that it sent, because Raft looks there to see where to go on.
//
// Later entries are left to Raft's next call, which brings a newer commit index. Otherwise a
// follower that never quite catches up would store entries without end, and apply none.
func (p *pipeline) AppendEntries(request *raft.AppendEntriesRequest, _ *raft.AppendEntriesResponse) (
	raft.AppendFuture, error,
) {
	p.sending.Lock()
	defer p.sending.Unlock()
	commitIndex := request.LeaderCommitIndex
	_, last := p.transport.config.Log.Bounds()
	for {
		p.transport.fit(p.to, request)
		if err := p.send(request); err != nil {
			return nil, err
		}
		more := p.next
		more.LeaderCommitIndex = commitIndex
		if lastIndex(request) >= last || !p.transport.addFollowingEntries(p.to, &more) {
			return nil, nil //nolint:nilnil // Raft takes the futures from Consumer, and ignores this one
		}
		*request = more
	}
}

// sendCommitIndexes tells the follower of each rise of p.committed, as far as it has been sent the entries.
func (p *pipeline) sendCommitIndexes() {
	for {
		index, changed := p.committed.Watch()
		p.sending.Lock()
		request := p.next
		request.LeaderCommitIndex = min(index, request.PrevLogEntry)
		// Under a later leader, the committed entries could differ from those that were sent here.
		if request.LeaderCommitIndex > p.next.LeaderCommitIndex && p.transport.config.Replicating(p.to, request.Term) {
			_ = p.send(&request) // receiveAcks notices a broken connection
		}
		p.sending.Unlock()
		select {
		case <-changed:
		case <-p.ctx.Done():
			return
		}
	}
}

// send writes a request, unless it has no news. The caller holds p.sending.
func (p *pipeline) send(request *raft.AppendEntriesRequest) error {
	if len(request.Entries) > 0 {
		p.noteSent(request)
	} else if request.LeaderCommitIndex <= p.next.LeaderCommitIndex {
		return nil
	}
	p.next = following(request)
	return p.conn.WriteParts(encodeRequest(request)...)
}

func (p *pipeline) noteSent(request *raft.AppendEntriesRequest) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unacked) == 0 {
		p.advancedAt = now
	}
	p.unacked = append(p.unacked, sentRequest{request.Term, lastIndex(request), sizeBytes(request.Entries), now})
}

// receiveAcks passes the follower's acks to Raft, until one of them or the connection fails.
func (p *pipeline) receiveAcks() {
	for {
		a, err := p.readAck()
		if err == nil && a.kind == ackStored {
			err = p.transport.noteStored(p.to, a.term, a.index)
		}
		switch {
		case err != nil:
			p.fail(0)
			return
		case a.kind == ackRefused:
			p.fail(a.term)
			return
		}
		p.noteAck(a)
		if a.kind == ackStored {
			p.report(newResult(a.term, a.index))
		}
	}
}

func (p *pipeline) readAck() (ack, error) {
	frame, err := p.conn.ReadFrame(maxAckBytes)
	if err != nil {
		return ack{}, err
	}
	return decodeAck(frame)
}

// noteAck forgets the requests that an ack covers. It also notes when a slow transfer has
// advanced, which is one large request, or a long queue of them.
func (p *pipeline) noteAck(a ack) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advancedAt = now
	if len(p.unacked) > 0 && now.Sub(p.unacked[0].sentAt) > slowRequest && p.unackedBytes() > progressStepBytes {
		p.transport.progress.Note()
	}
	p.unacked = slices.DeleteFunc(p.unacked, func(r sentRequest) bool { return r.lastIndex <= a.index })
}

func (p *pipeline) unackedBytes() (total int) {
	for _, r := range p.unacked {
		total += r.sizeBytes
	}
	return total
}

// closeWhenStalled closes the connection once requests have waited for rpcIdleTimeout with no
// word from the follower. That also ends a write which is blocked.
func (p *pipeline) closeWhenStalled() {
	for watch.Pause(p.ctx, progressInterval) {
		if term, isStalled := p.checkStalled(); isStalled {
			p.transport.Followers.noteStalled(p.to, term)
			_ = p.conn.Close()
			return
		}
	}
}

func (p *pipeline) checkStalled() (term uint64, isStalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unacked) == 0 {
		return 0, false
	}
	return p.unacked[0].term, time.Since(p.advancedAt) >= rpcIdleTimeout
}

// fail makes Raft leave the pipeline. followerTerm is zero if the follower has not given it.
func (p *pipeline) fail(followerTerm uint64) {
	_ = p.conn.Close()
	p.sending.Lock()
	term := p.next.Term
	p.sending.Unlock()
	p.report(&result{
		request:  raft.AppendEntriesRequest{Term: term},
		response: raft.AppendEntriesResponse{Term: followerTerm},
	})
}

func (p *pipeline) report(r *result) {
	select {
	case p.results <- r:
	case <-p.ctx.Done():
	}
}

// Consumer gives Raft the acks.
func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.results }

// Close ends the pipeline.
func (p *pipeline) Close() error {
	p.cancel()
	p.transport.pipelines.forget(p)
	return nil
}

// A result is an ack as a raft.AppendFuture. Of the request, Raft reads only the term and the
// index of the last entry.
type result struct {
	request  raft.AppendEntriesRequest
	response raft.AppendEntriesResponse
}

func newResult(term, storedIndex uint64) *result {
	return &result{
		request:  raft.AppendEntriesRequest{Term: term, Entries: []*raft.Log{{Index: storedIndex}}},
		response: raft.AppendEntriesResponse{Term: term, Success: true},
	}
}

func (r *result) Error() error                          { return nil }
func (r *result) Start() time.Time                      { return time.Time{} }
func (r *result) Request() *raft.AppendEntriesRequest   { return &r.request }
func (r *result) Response() *raft.AppendEntriesResponse { return &r.response }
