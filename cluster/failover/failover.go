// Package failover starts an election as soon as there is evidence that the leader's process
// has ended, without waiting for Raft's timeout. It decides only when to stand for election.
// Who wins is still up to Raft's votes, and reads use no lease, so a mistake here costs only
// a pause.
//
// A follower has lost the leader if all of the leader's connections to it have closed, and its
// own fresh dials are refused. It then polls the other voters, each of which checks for itself.
// The election skips the pre-vote, so it is held only if a majority has lost the leader.
// To avoid a split vote, the voters stand one after another, newest log first.
//
// Raft's timeout deals with the other cases: a leader that merely falls silent, and a majority
// of nodes whose build does not answer the poll.
package failover

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/raftlog"
	"quorill/cluster/transport"
	"quorill/cluster/watch"
)

const (
	// refusalsNeeded is above one, because a single reset can hit a dial to a live node.
	refusalsNeeded = 2
	// closeLag is how much later than at another node the leader's connections may close here.
	closeLag = 20 * time.Millisecond
	// candidateDelay is how long a voter waits for each voter that is to stand before it. That is
	// long enough for the other's request for votes to arrive.
	candidateDelay = 100 * time.Millisecond

	firstRetryPause   = 2 * time.Millisecond
	longestRetryPause = 100 * time.Millisecond
)

// Config connects a Detector to its node.
type Config struct {
	Self      member.ID
	Raft      *raft.Raft
	Log       *raftlog.Log
	Network   *peer.Network
	Transport *transport.Transport
	Leader    *watch.Value[member.Leader]
	// MayStand reports whether this node is fit to lead.
	MayStand func() bool
	Logger   *slog.Logger
}

// A Detector notices that the leader is gone, and answers the polls of other nodes' detectors.
type Detector struct {
	config Config
	// stoodAfterTerm is the last term that this node has tried to end.
	stoodAfterTerm atomic.Uint64
}

// New returns a detector that answers polls, and stands for election while Run runs.
func New(config Config) *Detector {
	d := &Detector{config: config}
	pollRPC.Serve(config.Network, d.answerPoll)
	return d
}

// Run watches each leader in turn, until ctx ends.
func (d *Detector) Run(ctx context.Context) {
	isAnother := func(l member.Leader) bool { return l.ID != "" && l.ID != d.config.Self }
	for ctx.Err() == nil {
		leader, err := d.config.Leader.Await(ctx, isAnother)
		if err != nil {
			return
		}
		whileItLeads, cancel := d.config.Leader.While(ctx, leader)
		d.watch(whileItLeads, leader)
		cancel()
	}
}

// watch looks for evidence that leader is gone whenever its connections have closed. It
// returns when ctx ends.
func (d *Detector) watch(ctx context.Context, leader member.Leader) {
	pause := firstRetryPause
	for {
		if d.config.Transport.Inbound.Connected(leader.ID) {
			pause = firstRetryPause
		}
		if d.config.Transport.Inbound.AwaitDisconnected(ctx, leader.ID) != nil {
			return
		}
		d.standIfLost(ctx, leader)
		if !watch.Pause(ctx, pause) {
			return
		}
		pause = min(2*pause, longestRetryPause)
	}
}

func (d *Detector) standIfLost(ctx context.Context, leader member.Leader) {
	ahead, canWin := d.assessElection(ctx, leader)
	if canWin && ahead > 0 {
		// Those ahead may be slow rather than gone, so they are asked again.
		watch.Pause(ctx, time.Duration(ahead)*candidateDelay)
		_, canWin = d.assessElection(ctx, leader)
	}
	if !canWin || ctx.Err() != nil || d.config.Raft.State() != raft.Follower {
		return
	}
	d.stoodAfterTerm.Store(leader.Term)
	if d.config.Transport.Stand(ctx, leader.Term) {
		d.config.Logger.Info("the leader refuses connections from a majority; standing for election",
			"leader", leader.ID.Name())
		<-ctx.Done() // it ends when this node becomes a candidate, and so has no leader
	}
}

// assessElection polls the voters. It returns how many are to stand before this node, and
// whether this node could win an election now.
func (d *Detector) assessElection(ctx context.Context, leader member.Leader) (ahead int, canWin bool) {
	if !d.mayStand() || !d.hasLost(ctx, leader) {
		return 0, false
	}
	voters := member.Of(d.config.Raft).Voters()
	return placeInLine(d.describeSelf(), d.poll(ctx, leader, voters), voters.Quorum())
}

func (d *Detector) mayStand() bool {
	self, _ := member.Of(d.config.Raft).Find(d.config.Self)
	return self.Voter && d.config.MayStand()
}

// hasLost reports whether this node has its own evidence that the leader is gone.
func (d *Detector) hasLost(ctx context.Context, leader member.Leader) bool {
	inbound := &d.config.Transport.Inbound
	closing, cancel := context.WithTimeout(ctx, closeLag)
	defer cancel()
	if inbound.AwaitDisconnected(closing, leader.ID) != nil {
		return false
	}
	for range refusalsNeeded {
		if !d.refusesDial(ctx, leader.Member) {
			return false
		}
	}
	return !inbound.Connected(leader.ID) && d.config.Raft.CurrentTerm() == leader.Term
}

// refusesDial reports whether nothing listens at a member's address. A proxy in front of a dead
// node accepts the connection, and then closes it before the handshake.
func (d *Detector) refusesDial(ctx context.Context, m member.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	conn, err := d.config.Network.Dial(ctx, m, peer.Discovery)
	if err == nil {
		_ = conn.Close()
		return false
	}
	for _, refusal := range []error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	return false
}
