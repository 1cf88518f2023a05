package replica

import (
	"math"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/failover"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/raftlog"
	"quorill/cluster/transport"
	"quorill/internal/failpoint"
)

const (
	// Raft loads maxEntriesPerAppend entries for an RPC, whatever their size, so this is small.
	// The transport then cuts or fills the RPC by bytes.
	maxEntriesPerAppend = 4

	// After one to two commitTimeouts without a new entry, Raft sends a follower the commit index, and
	// what a broken pipeline has lost. A pipeline drops such a request if it has no news.
	commitTimeout = 20 * time.Millisecond
)

// leaderTimeout is how long a follower goes without the leader before it stands for election,
// and how long a leader goes without a majority before it steps down.
func leaderTimeout() time.Duration {
	if failpoint.On(failpoint.LateElection) {
		return 3300 * time.Millisecond // below the command timeout, so that nobody sees an error
	}
	return 500 * time.Millisecond
}

func (r *Replica) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(r.config.Self)
	c.Logger = raftLogger(r.config.Log)
	c.NoLegacyTelemetry = true
	c.HeartbeatTimeout = leaderTimeout()
	c.ElectionTimeout = leaderTimeout()
	c.LeaderLeaseTimeout = leaderTimeout()
	c.MaxAppendEntries = maxEntriesPerAppend
	c.CommitTimeout = commitTimeout
	c.ShutdownOnRemove = false
	// Storage.Open has already built the state from the snapshot.
	c.NoSnapshotRestoreOnStart = true
	// Raft's own triggers for snapshots and compaction count entries and not bytes, and ignore what
	// the followers still need. They are off, and upkeep takes their place.
	c.SnapshotThreshold = math.MaxUint64
	c.TrailingLogs = math.MaxUint64
	return c
}

// Bootstrap durably writes the first membership of a new group to the empty log. Only one of the
// founders calls it, before Start.
func (r *Replica) Bootstrap(founders member.List) error {
	var configuration raft.Configuration
	for _, m := range founders {
		configuration.Servers = append(configuration.Servers, m.Server())
	}
	return raft.BootstrapCluster(r.raftConfig(), r.storage.Log, r.storage.Log, r.storage.Snapshots, nil, configuration)
}

// Start starts Raft, and the replica's background work. It calls admitPeers when the network must
// begin to carry the group's traffic: after the handlers for Raft's RPCs are in place, and before
// Raft sends any.
func (r *Replica) Start(admitPeers func()) error {
	log := r.storage.Log
	raftConfig := r.raftConfig()
	r.transport = transport.New(transport.Config{
		Self: r.config.Self, Network: r.config.Network, Log: log, Logger: raftConfig.Logger,
		Replicating: r.isReplicatingTo, Progress: &r.replication, MayStand: r.config.Health.MayStand, Term: r.currentTerm,
	})
	log.MayDefer = r.mayDeferSync
	admitPeers()
	stable := termStore{Log: log, fail: r.config.Fail}
	consensus, err := raft.NewRaft(raftConfig, r.applier, log, stable, r.storage.Snapshots, r.transport)
	if err != nil {
		return err
	}
	r.raft.Set(consensus)
	r.startElections(consensus)
	r.startUpkeep(consensus)
	return nil
}

// startElections starts the goroutines that follow the leader, replace it, or act as it.
func (r *Replica) startElections(consensus *raft.Raft) {
	config := r.config
	tracker := &leaderTracker{
		self: config.Self, raft: consensus, health: config.Health, log: config.Log,
		leader: &r.leader, leadership: &r.leadership,
	}
	r.running.Go(func() { tracker.followLeader(r.ctx) })
	r.running.Go(func() { enforceElectionTimeout(r.ctx, consensus, config.Draining) })

	detector := failover.New(failover.Config{
		Self: config.Self, Raft: consensus, Log: r.storage.Log, Network: config.Network, Transport: r.transport,
		Leader: &r.leader, Logger: config.Log,
		MayStand: func() bool { return !config.Draining() && config.Health.MayStand() },
	})
	r.running.Go(func() { detector.Run(r.ctx) })

	leading := leader.Config{
		Self: config.Self, Raft: consensus, Machine: r.storage.Machine, Network: config.Network,
		Positions: &r.transport.Followers, Commits: r.transport.Commits, TimeoutNow: r.SendTimeoutNow,
		Vitals: config.Health.Of, Applied: &r.storage.applied, Now: config.Now, DiskShort: config.DiskShort,
		Log: config.Log,
	}
	r.running.Go(func() { tracker.leadWhenElected(r.ctx, leading) })
}

// startUpkeep starts the goroutines that look after the storage and the timers.
func (r *Replica) startUpkeep(consensus *raft.Raft) {
	upkeep := &upkeep{
		raft: consensus, storage: r.storage, applier: r.applier, leadership: &r.leadership,
		snapshotBytes: r.config.SnapshotBytes, diskShort: r.config.DiskShort, log: r.config.Log,
	}
	r.running.Go(func() { upkeep.snapshotAndCompact(r.ctx) })
	r.running.Go(func() { upkeep.reclaimDeleted(r.ctx) })
	r.running.Go(func() { upkeep.scrub(r.ctx) })

	timers := &timerLoop{
		machine: r.storage.Machine, applied: &r.storage.applied, leadership: &r.leadership, origin: r.Origin,
		pacer: sweepPacer{clientWork: &r.applier.clientWork}, fail: r.config.Fail,
	}
	r.running.Go(func() { timers.run(r.ctx) })
}

// mayDeferSync lets a leader's fsync run beside its followers'. That is safe because the transport
// finishes it before Raft hears of any follower's copy. A lone voter commits with no other copy,
// so it must not defer.
func (r *Replica) mayDeferSync() bool {
	consensus := r.raft.Get()
	return consensus != nil && consensus.State() == raft.Leader && len(member.Of(consensus).Voters()) > 1
}

func (r *Replica) currentTerm() uint64 {
	if consensus := r.raft.Get(); consensus != nil {
		return consensus.CurrentTerm()
	}
	return 0
}

// isReplicatingTo reports whether this node still leads a member in a term.
func (r *Replica) isReplicatingTo(to member.ID, term uint64) bool {
	consensus := r.raft.Get()
	if consensus == nil {
		return false
	}
	_, isMember := member.Of(consensus).Find(to)
	return isMember && consensus.State() == raft.Leader && consensus.CurrentTerm() == term
}

// SendTimeoutNow has a follower start an election at once, in which the others vote although they
// know a leader. It bypasses this node's Raft, so it works while the disk hangs. Only a replica
// that has been started may call it.
func (r *Replica) SendTimeoutNow(to member.Member) error {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{
		ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(r.config.Self), Addr: []byte(r.transport.LocalAddr()),
	}}
	return r.transport.TimeoutNow(raft.ServerID(to.ID), to.RaftAddress(), request, new(raft.TimeoutNowResponse))
}

// A termStore is the log as Raft's StableStore. Raft panics if it cannot store its term, which
// would hide the reason for the node's failure behind a stack trace.
type termStore struct {
	*raftlog.Log
	fail func(error)
}

// SetUint64 hides a failure from Raft. That is safe because the node is cut off by then, so no
// peer learns of the term that was not stored.
func (s termStore) SetUint64(key []byte, value uint64) error {
	if err := s.Log.SetUint64(key, value); err != nil {
		s.fail(err)
	}
	return nil
}
