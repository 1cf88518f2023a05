package replica

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const (
	// electionJitter keeps followers that have lost the leader from standing at the same moment.
	electionJitter       = 50 * time.Millisecond
	leadershipRetryPause = 10 * time.Millisecond
)

// A leaderTracker turns Raft's state into two values that the rest of the node can watch: who
// leads, and this node's Leadership while it does. Nothing else sets them.
type leaderTracker struct {
	self   member.ID
	raft   *raft.Raft
	health Health
	log    *slog.Logger

	leader     *watch.Value[member.Leader]
	leadership *watch.Value[*leader.Leadership]
}

// followLeader keeps t.leader current, until ctx ends.
func (t *leaderTracker) followLeader(ctx context.Context) {
	events := make(chan raft.Observation, 1) // one is enough to make it look again
	observer := raft.NewObserver(events, false, nil)
	t.raft.RegisterObserver(observer)
	defer t.raft.DeregisterObserver(observer)
	for {
		current := t.correctIfHung(t.raftsLeader())
		t.logChange(t.leader.Get(), current)
		t.leader.Set(current)
		select {
		case <-events:
		case <-time.After(leaderTimeout()):
		case <-ctx.Done():
			return
		}
	}
}

func (t *leaderTracker) raftsLeader() member.Leader {
	_, id := t.raft.LeaderWithID()
	if id == "" {
		return member.Leader{}
	}
	// The leader may not be listed: a newcomer hears from it before it has the list of members.
	listed, _ := member.Of(t.raft).Find(member.ID(id))
	return member.Leader{Member: member.Member{ID: member.ID(id), Addr: listed.Addr}, Term: t.raft.CurrentTerm()}
}

// correctIfHung returns the leader that the other nodes follow, if this node's disk hangs and their
// leader is of a later term. Otherwise it returns known. Raft cannot learn of a term that it cannot
// store, but commands can still be forwarded, and Sentinel clients sent elsewhere.
func (t *leaderTracker) correctIfHung(known member.Leader) member.Leader {
	own := t.health.Own()
	newest := t.health.Leader()
	listed, isListed := member.Of(t.raft).Find(newest.ID)
	if !own.Vitals.Hung() || newest.Term <= own.Term || !isListed || listed.ID == t.self {
		return known
	}
	return member.Leader{Member: member.Member{ID: listed.ID, Addr: listed.Addr}, Term: newest.Term}
}

func (t *leaderTracker) logChange(before, now member.Leader) {
	switch now.ID {
	case before.ID:
	case "":
		t.log.Info("no leader; holding commands", "was", before.ID.Name())
	default:
		t.log.Info("new leader", "leader", now.ID.Name(), "term", now.Term)
	}
}

// leadWhenElected holds a Leadership whenever Raft has made this node the leader, until ctx ends.
func (t *leaderTracker) leadWhenElected(ctx context.Context, config leader.Config) {
	for {
		elected, err := t.leader.Await(ctx, func(l member.Leader) bool { return l.ID == t.self })
		if err != nil || ctx.Err() != nil {
			return
		}
		err = t.lead(ctx, config, elected)
		t.log.Debug("the leadership ended", "term", elected.Term, "reason", err)
		watch.Pause(ctx, leadershipRetryPause)
	}
}

// lead holds one Leadership, and returns why it ended.
func (t *leaderTracker) lead(ctx context.Context, config leader.Config, elected member.Leader) error {
	ctx, cancel := t.leader.While(ctx, elected)
	defer cancel()
	leadership, err := leader.Begin(ctx, config, elected.Term)
	if err != nil {
		return err
	}
	t.leadership.Set(leadership)
	defer t.leadership.Set(nil)
	return leadership.Wait()
}

// enforceElectionTimeout has Raft notice a silent leader as soon as leaderTimeout is up. By itself
// Raft looks only every one to two timeouts, and so can take three.
func enforceElectionTimeout(ctx context.Context, consensus *raft.Raft, draining func() bool) {
	for {
		wait := leaderTimeout() - time.Since(consensus.LastContact())
		if wait <= 0 {
			wait = leaderTimeout()
			if consensus.State() == raft.Follower && !draining() {
				checkLeaderNow(consensus)
			}
		}
		if !watch.Pause(ctx, wait+rand.N(electionJitter)) {
			return
		}
	}
}

// checkLeaderNow raises Raft's timeout by a nanosecond and lowers it again. Lowering it is the only
// call that makes a follower check at once when it last heard from the leader.
func checkLeaderNow(consensus *raft.Raft) {
	config := consensus.ReloadableConfig()
	for _, timeout := range []time.Duration{leaderTimeout() + 1, leaderTimeout()} {
		config.HeartbeatTimeout = timeout
		config.ElectionTimeout = timeout
		_ = consensus.ReloadConfig(config) // both values are valid
	}
}
