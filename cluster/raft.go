package cluster

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/failover"
	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/transport"
	"quorill/cluster/watch"
	"quorill/internal/failpoint"
)

const (
	// electionJitter keeps followers that miss the leader from standing together.
	electionJitter = 50 * time.Millisecond

	// Raft loads this many entries whatever their size. The transport then cuts or
	// fills the RPC by bytes.
	maxEntriesPerAppend = 4

	// commitTimeout is how often Raft repeats the commit index to an idle follower. Each
	// costs CPU, and the transport tells followers of commits sooner.
	commitTimeout = time.Second

	reignRetryPause = 10 * time.Millisecond
)

// leaderTimeout is how long a follower goes without the leader, and a leader without a majority.
func leaderTimeout() time.Duration {
	if failpoint.On(failpoint.LateElection) {
		return 3300 * time.Millisecond // below the command timeout, so that nobody sees an error
	}
	return 500 * time.Millisecond
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(n.id), raftLogger(n.config.Log)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = leaderTimeout(), leaderTimeout(), leaderTimeout()
	c.MaxAppendEntries, c.CommitTimeout = maxEntriesPerAppend, commitTimeout
	c.NoSnapshotRestoreOnStart, c.ShutdownOnRemove, c.NoLegacyTelemetry = true, false, true
	// Raft's triggers count entries and ignore followers; see tendStorage.
	c.SnapshotThreshold, c.TrailingLogs = math.MaxUint64, math.MaxUint64
	return c
}

func (n *Node) startRaft(cluster string) error {
	config := n.raftConfig()
	n.transport = transport.New(transport.Config{
		Self: n.id, Network: n.network, Log: n.log, Logger: config.Logger, Replicating: n.replicating,
		Progress: &n.replication, MayStand: n.monitor.MayStand, Term: n.currentTerm,
	})
	n.log.MayDefer = func() bool {
		// The transport does the rest. A lone voter would need no other copy.
		r := n.raft.Get()
		return r != nil && r.State() == raft.Leader && len(member.Of(r).Voters()) > 1
	}
	n.network.SetCluster(cluster)
	r, err := raft.NewRaft(config, applier{n}, n.log, termStore{n.log, n.Fail}, n.snapshots, n.transport)
	if err != nil {
		return err
	}
	n.raft.Set(r)
	n.checkPeersFlag(member.Of(r))
	n.running.Go(func() { n.followLeadership(r) })
	n.running.Go(func() { n.hurryElections(r) })
	detector := failover.New(failover.Config{
		Self: n.id, Raft: r, Log: n.log, Network: n.network, Transport: n.transport, Leader: &n.leadership,
		MayStand: func() bool { return !n.draining.Load() && n.monitor.MayStand() }, Logger: n.config.Log,
	})
	n.running.Go(func() { detector.Run(n.ctx) })
	n.running.Go(func() { n.lead(r) })
	n.running.Go(func() { n.tendStorage(r) })
	n.running.Go(n.scrub)
	n.running.Go(n.explainIsolation)
	n.running.Go(n.announce)
	n.running.Go(n.watchForRivals)
	n.running.Go(n.keepTime)
	n.running.Go(n.followRoster)
	n.running.Go(func() { n.Subscriptions.Run(n.ctx) })
	return nil
}

func (n *Node) checkPeersFlag(members member.List) {
	for name := range n.config.Peers {
		if len(members) > 0 && len(members.Named(name)) == 0 {
			n.config.Log.Warn("--peers names a node that is not a member of this directory's cluster; the stored membership holds", "name", name)
		}
	}
}

func (n *Node) currentTerm() uint64 {
	if r := n.raft.Get(); r != nil {
		return r.CurrentTerm()
	}
	return 0
}

func (n *Node) replicating(to member.ID, term uint64) bool {
	r := n.raft.Get()
	if r == nil {
		return false
	}
	_, isMember := member.Of(r).Find(to)
	return isMember && r.State() == raft.Leader && r.CurrentTerm() == term
}

// followLeadership keeps n.leadership current.
func (n *Node) followLeadership(r *raft.Raft) {
	events := make(chan raft.Observation, 1) // one is enough to make it look again
	observer := raft.NewObserver(events, false, nil)
	r.RegisterObserver(observer)
	defer r.DeregisterObserver(observer)
	for {
		var now member.Leader
		if _, id := r.LeaderWithID(); id != "" {
			// A newcomer hears from the leader before it has the list of members.
			known, _ := member.Of(r).Find(member.ID(id))
			now = member.Leader{Member: member.Member{ID: member.ID(id), Addr: known.Addr}, Term: r.CurrentTerm()}
		}
		now = n.correctIfHung(now)
		if before := n.leadership.Get(); now.Member.ID != before.Member.ID {
			if now.Member.ID == "" {
				n.config.Log.Info("no leader; holding commands", "was", before.Member.ID.Name())
			} else {
				n.config.Log.Info("new leader", "leader", now.Member.ID.Name(), "term", now.Term)
			}
		}
		n.leadership.Set(now)
		select {
		case <-events:
		case <-time.After(leaderTimeout()):
		case <-n.ctx.Done():
			return
		}
	}
}

// hurryElections has Raft notice a silent leader as soon as leaderTimeout is up.
// By itself it looks only every one to two timeouts, and can take three.
func (n *Node) hurryElections(r *raft.Raft) {
	for {
		wait := leaderTimeout() - time.Since(r.LastContact())
		if wait <= 0 {
			wait = leaderTimeout()
			if r.State() == raft.Follower && !n.draining.Load() {
				// Lowering the timeout is the only call that makes a follower look now.
				config := r.ReloadableConfig()
				for _, timeout := range []time.Duration{leaderTimeout() + 1, leaderTimeout()} {
					config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
					_ = r.ReloadConfig(config) // both are valid
				}
			}
		}
		if !watch.Pause(n.ctx, wait+rand.N(electionJitter)) {
			return
		}
	}
}

// lead holds a reign whenever Raft has made this node the leader.
func (n *Node) lead(r *raft.Raft) {
	config := leader.Config{
		Self: n.id, Raft: r, Machine: n.machine, Network: n.network, Positions: &n.transport.Followers, Commits: n.transport.Commits,
		Applied: &n.applied, Now: n.config.Now, DiskShort: n.diskShort.Load, Log: n.config.Log,
		TimeoutNow: n.sendTimeoutNow, Vitals: n.monitor.Of,
	}
	for ; ; watch.Pause(n.ctx, reignRetryPause) {
		leadership, err := n.leadership.Await(n.ctx, func(l member.Leader) bool { return l.Member.ID == n.id })
		if err != nil || n.ctx.Err() != nil {
			return
		}
		ctx, cancel := n.leadership.While(n.ctx, leadership)
		reign, err := leader.Begin(ctx, config, leadership.Term)
		if err == nil {
			n.reign.Set(reign)
			err = reign.Wait()
			n.reign.Set(nil)
		}
		cancel()
		n.config.Log.Debug("a reign ended", "term", leadership.Term, "reason", err)
	}
}

// awaitLeader returns the leader, once there is one.
func (n *Node) awaitLeader(ctx context.Context) (member.Member, error) {
	l, err := n.leadership.Await(ctx, func(l member.Leader) bool { return l.Member.ID != "" })
	if err != nil {
		return member.Member{}, forward.ErrClusterDown
	}
	return l.Member, nil
}
