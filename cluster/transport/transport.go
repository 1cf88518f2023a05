// Package transport carries Raft's RPCs over the peer network. It wraps hashicorp/raft's own
// transport for three reasons: to bound the size of what is sent, to work round the library's
// known faults, and to learn how far each follower has come.
//
// It reads and syncs the log, but never changes it, and does not look inside log entries.
package transport

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/raftlog"
	"quorill/cluster/watch"
)

const (
	// One AppendEntries is bounded, because a follower answers nothing while it stores the entries.
	maxAppendBytes   = 4 << 20
	maxAppendEntries = 1024
	// rpcIdleTimeout is how long an RPC may go without progress. Its total time is not limited.
	rpcIdleTimeout = 3 * time.Second
	pooledConns    = 3
	retryPause     = 50 * time.Millisecond
)

// Config connects a Transport to its node.
type Config struct {
	Self    member.ID
	Network *peer.Network
	Log     *raftlog.Log
	Logger  hclog.Logger
	// Progress, unless nil, is told whenever log entries advance over a slow link, to or from this node.
	Progress *peer.Progress
	// Replicating reports whether this node still leads that member in that term.
	Replicating func(to member.ID, term uint64) bool
	// MayStand, unless nil, reports whether this node should seek election now.
	MayStand func() bool
	// Term, unless nil, returns Raft's current term without waiting for its main loop.
	Term func() uint64
}

// A Transport is a raft.Transport, with pre-vote.
type Transport struct {
	*raft.NetworkTransport
	Followers Followers
	Inbound   Inbound
	Commits   *CommitNotifier

	config Config
	// An RPC from another node passes through queueArrivals into arrivals, and then through
	// receive into incoming, from which Raft takes it.
	arrivals    chan raft.RPC
	incoming    chan raft.RPC
	stands      chan standRequest
	competitors competitors

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New returns a running transport.
func New(config Config) *Transport {
	t := &Transport{
		config:   config,
		arrivals: make(chan raft.RPC, queuedRPCs),
		incoming: make(chan raft.RPC),
		stands:   make(chan standRequest),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: newStreams(t.ctx, config, &t.Inbound), Logger: config.Logger,
		// It is given no Timeout, as each outboundConn keeps its own.
		MaxPool: pooledConns,
		// With pipelining, one failed write stalls a follower for good (hashicorp/raft#612).
		MaxRPCsInFlight: 1,
	})
	t.Commits = newCommitNotifier(t.ctx, &t.running, t.NetworkTransport, config.Replicating)
	t.running.Go(t.queueArrivals)
	t.running.Go(t.receive)
	return t
}

// Close stops the transport. RPCs in flight end when the network is closed.
func (t *Transport) Close() error {
	// The lock keeps the notifier from starting a goroutine once the wait below has begun.
	t.Commits.mu.Lock()
	t.cancel()
	t.Commits.mu.Unlock()
	t.running.Wait()
	return t.NetworkTransport.Close()
}

// SetHeartbeatHandler does nothing. The fast path changes the term from another
// goroutine, so a leader could write entries in a term that it never won
// (hashicorp/raft#695).
func (t *Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries sends entries or a heartbeat. It keeps trying an absent follower, because after
// a few failures Raft would leave it alone for ten seconds, even once it is back.
func (t *Transport) AppendEntries(id raft.ServerID, to raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	send := func() error { return t.NetworkTransport.AppendEntries(id, to, request, response) }
	if isHeartbeat(request) {
		return t.sendHeartbeat(id, request.Term, send)
	}
	t.fill(member.ID(id), request)
	limit(request, maxAppendBytes)
	sendOrShorten := func() error {
		err := send()
		if err != nil && !isDialError(err) {
			// On a link that keeps breaking, a smaller request may get through between two breaks.
			limit(request, sizeBytes(request.Entries)/2)
		}
		return err
	}
	for {
		began := time.Now()
		err := retryStaleConns(sendOrShorten)
		if err == nil && response.Success {
			// Once this returns, Raft may find a majority, in which it counts the leader's own
			// copy. That copy's fsync may have been deferred, so it must finish first.
			last := request.PrevLogEntry + uint64(len(request.Entries))
			if err := t.config.Log.Sync(last); err != nil {
				return err
			}
			t.Followers.noteContact(member.ID(id), request.Term, last)
			t.Commits.noteAccepted(id, to, request)
		}
		if err != nil && (time.Since(began) >= rpcIdleTimeout || err.Error() == errBacklog.Error()) {
			// A follower whose disk hangs would keep in memory every copy that it was sent. Its
			// refusal crosses the network as text only.
			t.awaitHeartbeat(id, request.Term)
		}
		if err == nil || !t.pauseBeforeRetry(id, request.Term) {
			return err
		}
	}
}

// sendHeartbeat repeats send until it works. With Raft's own back-off, a few connection resets
// in a row would use up the follower's election timeout.
func (t *Transport) sendHeartbeat(id raft.ServerID, term uint64, send func() error) error {
	err := retryStaleConns(send)
	for err != nil && t.pauseBeforeRetry(id, term) {
		err = retryStaleConns(send)
	}
	if err == nil {
		t.Followers.noteContact(member.ID(id), term, 0)
	}
	return err
}

// awaitHeartbeat returns once the follower has answered one, or this node no longer leads it.
func (t *Transport) awaitHeartbeat(id raft.ServerID, term uint64) {
	since := time.Now()
	for t.pauseBeforeRetry(id, term) {
		if t.Followers.Position(member.ID(id), term).LastContact.After(since) {
			return
		}
	}
}

// fill adds the log's following entries to a request, as far as they fit. Like limit, it
// changes the request in place, because Raft looks at the request afterwards to see what was sent.
func (t *Transport) fill(to member.ID, request *raft.AppendEntriesRequest) {
	log := t.config.Log
	entries := request.Entries
	first := request.PrevLogEntry + 1
	for next := first + uint64(len(entries)); len(entries) > 0 && len(entries) < maxAppendEntries; next++ {
		entry := new(raft.Log)
		if log.BytesBetween(first, next) > maxAppendBytes || log.GetLog(next, entry) != nil {
			break
		}
		entries = append(entries, entry)
	}
	// If this node has lost the leadership meanwhile, these could be another leader's entries.
	if len(entries) > len(request.Entries) && t.config.Replicating(to, request.Term) {
		request.Entries = entries
	}
}

func sizeBytes(entries []*raft.Log) (size int) {
	for _, entry := range entries {
		size += len(entry.Data)
	}
	return size
}

// limit shortens a request to maxBytes, or else to one entry.
func limit(request *raft.AppendEntriesRequest, maxBytes int) {
	size := 0
	for i, entry := range request.Entries {
		size += len(entry.Data)
		if i > 0 && size > maxBytes {
			request.Entries = request.Entries[:i]
			break
		}
	}
	// The commit index must not pass what is sent. A follower commits up to that index or the
	// end of its own log, and beyond this request its log may differ from the leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
}

// pauseBeforeRetry reports whether this node still leads the follower in term, and if so waits a moment.
func (t *Transport) pauseBeforeRetry(id raft.ServerID, term uint64) bool {
	return t.config.Replicating(member.ID(id), term) && watch.Pause(t.ctx, retryPause)
}

// InstallSnapshot sends a snapshot on a connection of its own.
func (t *Transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader,
) error {
	t.Followers.noteSnapshot(member.ID(id), request.Term, request.LastLogIndex)
	err := t.NetworkTransport.InstallSnapshot(id, snapshotMark+to, request, response, data)
	t.Followers.noteSnapshot(member.ID(id), request.Term, 0)
	if err == nil {
		if response.Success {
			t.Followers.noteContact(member.ID(id), request.Term, request.LastLogIndex)
		}
		return nil
	}
	// As in AppendEntries, wait for the follower here, but without pinning the snapshot.
	if closer, ok := data.(io.Closer); ok {
		_ = closer.Close()
	}
	t.awaitHeartbeat(id, request.Term)
	return err
}

// RequestVote asks for a vote.
func (t *Transport) RequestVote(id raft.ServerID, to raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return retryStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, request, response) })
}

// retryStaleConns repeats a call that fails at once, as it does on each pooled
// connection to a node that has since restarted.
func retryStaleConns(call func() error) (err error) {
	start := time.Now()
	for tries := 0; tries <= pooledConns && time.Since(start) < rpcIdleTimeout; tries++ {
		err = call()
		if err == nil || isDialError(err) {
			break
		}
	}
	return err
}
