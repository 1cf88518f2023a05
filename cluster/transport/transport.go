// Package transport carries Raft's RPCs over the peer network. It wraps Raft's
// own transport to bound what is sent, to work round the library's known faults,
// and to learn how far each follower has come.
package transport

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/raftlog"
	"quorill/cluster/watch"
)

const (
	// Raft answers nothing while it stores one RPC's entries.
	maxAppendBytes, maxAppendEntries = 4 << 20, 1024
	// rpcIdleTimeout is how long an RPC may go without progress. It has no limit in all.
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
	Followers
	Inbound Inbound

	config   Config
	arrivals chan raft.RPC
	incoming chan raft.RPC
	stands   chan standRequest
	rivals   rivals

	couriersMu sync.Mutex
	couriers   map[raft.ServerID]*courier
	// urgent is the highest index that Hurry was given.
	urgent uint64
	untold atomic.Uint64
	lull   *time.Timer

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New returns a running transport.
func New(config Config) *Transport {
	t := &Transport{
		config: config, arrivals: make(chan raft.RPC, queuedRPCs), incoming: make(chan raft.RPC),
		stands: make(chan standRequest), couriers: map[raft.ServerID]*courier{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: newStreams(t.ctx, config, &t.Inbound), Logger: config.Logger,
		// It is given no Timeout, as each outboundConn keeps its own.
		MaxPool: pooledConns,
		// With pipelining, one failed write stalls a follower for good (hashicorp/raft#612).
		MaxRPCsInFlight: 1,
	})
	t.lull = time.AfterFunc(lullTime, func() { t.Hurry(t.untold.Load()) })
	t.running.Go(t.queueArrivals)
	t.running.Go(t.receive)
	return t
}

// Close stops the transport. RPCs in flight end when the network is closed.
func (t *Transport) Close() error {
	t.couriersMu.Lock()
	t.cancel()
	t.couriersMu.Unlock()
	t.running.Wait()
	return t.NetworkTransport.Close()
}

// SetHeartbeatHandler does nothing. The fast path changes the term from another
// goroutine, so a leader could write entries in a term that it never won
// (hashicorp/raft#695).
func (t *Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying an absent follower, because after a few failures Raft
// would leave it alone for ten seconds, even once it is back.
func (t *Transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	send := func() error { return t.NetworkTransport.AppendEntries(id, to, request, response) }
	if isHeartbeat(request) {
		// Raft's own back-off would let a few resets in a row use up the follower's timeout.
		err := pastStaleConns(send)
		for err != nil && t.mayRetry(id, request.Term) {
			err = pastStaleConns(send)
		}
		if err == nil {
			t.heard(member.ID(id), request.Term, 0)
		}
		return err
	}
	t.fill(member.ID(id), request)
	limit(request, maxAppendBytes)
	sendOrShorten := func() error {
		err := send()
		if err != nil && !isDialError(err) {
			// A link that keeps breaking may carry less between two breaks.
			limit(request, sizeBytes(request.Entries)/2)
		}
		return err
	}
	for {
		began := time.Now()
		err := pastStaleConns(sendOrShorten)
		if last := request.PrevLogEntry + uint64(len(request.Entries)); err == nil && response.Success {
			// With this copy Raft may find a majority, in which it counts the leader's own.
			if err := t.config.Log.Sync(last); err != nil {
				return err
			}
			t.heard(member.ID(id), request.Term, last)
			t.accepted(id, to, request)
		}
		if err != nil && time.Since(began) >= rpcIdleTimeout {
			// A follower whose disk hangs would keep every copy that it was sent.
			t.awaitHeartbeat(id, request.Term)
		}
		if err == nil || !t.mayRetry(id, request.Term) {
			return err
		}
	}
}

// awaitHeartbeat returns once the follower has answered one, or this node no longer leads it.
func (t *Transport) awaitHeartbeat(id raft.ServerID, term uint64) {
	since := time.Now()
	for t.mayRetry(id, term) {
		if t.Position(member.ID(id), term).HeardAt.After(since) {
			return
		}
	}
}

// fill adds the following entries to a request, as far as they fit. Like limit, it
// works in place, which is where Raft looks for what was sent.
func (t *Transport) fill(to member.ID, request *raft.AppendEntriesRequest) {
	log, entries, first := t.config.Log, request.Entries, request.PrevLogEntry+1
	for next := first + uint64(len(entries)); len(entries) > 0 && len(entries) < maxAppendEntries; next++ {
		entry := new(raft.Log)
		if log.BytesBetween(first, next) > maxAppendBytes || log.GetLog(next, entry) != nil {
			break
		}
		entries = append(entries, entry)
	}
	// Had it lost the term meanwhile, these could be another leader's entries.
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
	// A follower commits up to the end of its log, where it may differ from ours.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
}

func (t *Transport) mayRetry(id raft.ServerID, term uint64) bool {
	return t.config.Replicating(member.ID(id), term) && watch.Pause(t.ctx, retryPause)
}

// InstallSnapshot sends a snapshot on a connection of its own.
func (t *Transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	t.sendingSnapshot(member.ID(id), request.Term, request.LastLogIndex)
	err := t.NetworkTransport.InstallSnapshot(id, snapshotMark+to, request, response, data)
	t.sendingSnapshot(member.ID(id), request.Term, 0)
	if err == nil {
		if response.Success {
			t.heard(member.ID(id), request.Term, request.LastLogIndex)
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
func (t *Transport) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, request, response) })
}

// pastStaleConns repeats a call that fails at once, as it does on each pooled
// connection to a node that has since restarted.
func pastStaleConns(call func() error) (err error) {
	for tries, start := 0, time.Now(); tries <= pooledConns && time.Since(start) < rpcIdleTimeout; tries++ {
		err = call()
		if err == nil || isDialError(err) {
			break
		}
	}
	return err
}
