// Package transport carries Raft's RPCs over the peer network.
//
// A follower that is in step with the leader gets its log entries through a pipeline, with many in
// flight; frames.go draws the protocol. All else goes one request at a time, through hashicorp/raft's
// own transport. That is wrapped for three reasons: to bound the size of what is sent, to work round
// the library's known faults, and to learn how far each follower has come.
//
// It reads and syncs the log, but never changes it, and does not look inside log entries.
package transport

import (
	"cmp"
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
	// progress is Config.Progress, and never nil.
	progress *peer.Progress
	// An RPC from NetworkTransport waits in arrivals for its turn in the inbox.
	arrivals    chan raft.RPC
	inbox       *inbox
	pipelines   pipelines
	competitors competitors

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New returns a running transport.
func New(config Config) *Transport {
	t := &Transport{
		config:    config,
		progress:  cmp.Or(config.Progress, new(peer.Progress)),
		arrivals:  make(chan raft.RPC, queuedRPCs),
		pipelines: pipelines{byFollower: map[member.ID]*pipelineSlot{}},
	}
	t.inbox = newInbox(config.Log, &t.competitors)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: newStreams(t.ctx, config, &t.Inbound, t.progress), Logger: config.Logger,
		// It is given no Timeout, as each outboundConn keeps its own.
		MaxPool: pooledConns,
	})
	t.Commits = &CommitNotifier{&t.pipelines}
	t.running.Go(t.queueArrivals)
	t.running.Go(t.deliverArrivals)
	config.Network.Handle(pipelineChannel, t.servePipeline)
	return t
}

// Close stops the transport. RPCs in flight end when the network is closed.
func (t *Transport) Close() error {
	t.cancel()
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
	t.fit(member.ID(id), request)
	sendOrShorten := func() error {
		err := send()
		if err != nil && !isDialError(err) {
			// On a link that keeps breaking, a smaller request may get through between two breaks.
			limit(request, sizeBytes(request.Entries)/2)
		}
		return err
	}
	for {
		if t.Followers.takeStalled(member.ID(id), request.Term) {
			// A follower whose disk hangs would keep in memory every copy that it was sent.
			t.awaitHeartbeat(id, request.Term)
		}
		began := time.Now()
		err := retryStaleConns(sendOrShorten)
		if err == nil && response.Success {
			if err := t.noteStored(member.ID(id), request.Term, lastIndex(request)); err != nil {
				return err
			}
		}
		// The follower's refusal crosses the network as text only.
		if err != nil && (time.Since(began) >= rpcIdleTimeout || err.Error() == errBacklog.Error()) {
			t.Followers.noteStalled(member.ID(id), request.Term)
		}
		if err == nil || !t.pauseBeforeRetry(id, request.Term) {
			return err
		}
	}
}

// noteStored records that a follower has the log on disk up to index. Raft may be told only after
// this has succeeded: it may then find a majority, in which it counts the leader's own copy. That
// copy's fsync may have been deferred, so it must finish first.
func (t *Transport) noteStored(follower member.ID, term, index uint64) error {
	if err := t.config.Log.Sync(index); err != nil {
		return err
	}
	t.Followers.noteContact(follower, term, index)
	return nil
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

// fit fills or cuts a request to the size that a follower should be sent at once. It changes the
// request in place, because Raft looks at the request afterwards to see what was sent.
func (t *Transport) fit(to member.ID, request *raft.AppendEntriesRequest) {
	if len(request.Entries) > 0 {
		t.addFollowingEntries(to, request)
	}
	limit(request, maxAppendBytes)
}

// addFollowingEntries adds the log's next entries to a request, as far as they fit, and reports
// whether there were any.
func (t *Transport) addFollowingEntries(to member.ID, request *raft.AppendEntriesRequest) bool {
	log := t.config.Log
	entries := request.Entries
	first := request.PrevLogEntry + 1
	_, last := log.Bounds()
	for next := lastIndex(request) + 1; next <= last && len(entries) < maxAppendEntries; next++ {
		entry := new(raft.Log)
		if next > first && log.BytesBetween(first, next) > maxAppendBytes || log.GetLog(next, entry) != nil {
			break
		}
		// Raft takes up a change of members only once it is on disk, and until then appends nothing more.
		// Sent ahead, it could have the followers go by other members than a leader whose disk hangs.
		if next == last && entry.Type == raft.LogConfiguration {
			break
		}
		entries = append(entries, entry)
	}
	// If this node has lost the leadership meanwhile, these could be another leader's entries.
	if len(entries) == len(request.Entries) || !t.config.Replicating(to, request.Term) {
		return false
	}
	request.Entries = entries
	return true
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
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, lastIndex(request))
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
