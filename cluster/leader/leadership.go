// Package leader is the work that only the leader of a Raft group does. All of it belongs to a
// Leadership, which begins when the node has won an election and ends when it stops leading.
// So nothing here outlives a term, and nothing needs resetting.
//
// Each job has its own type:
//
//	Sessions        takes batches of commands from each node, and sends back their outcomes
//	proposer        packs those batches into log entries, which an entryPacer times and a stamper completes
//	ReadConfirmer   makes reads linearizable
//	KeyWatchers     wakes blocked reads
//	Clock           keeps the cluster's time
//	PauseDetector   notices that the process was frozen
//	Followers       says how far the other members have come
//	Membership      adds, promotes and removes members
//	MasterChooser   chooses the node that Sentinel clients are sent to
//	Handover        transfers the leadership
//
// Most of them learn about the other members from probes, which polls each of them.
//
// The package reads the state machine, but changes it only by proposing log entries. It does
// not know how batches reach it; that is the job of package forward.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/transport"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
	"quorill/fsm"
)

// ErrDeposed means that the leadership has ended, and the next leader must be asked.
var ErrDeposed = errors.New("this node is no longer the leader")

// Config connects a Leadership to its replica.
type Config struct {
	Self      member.ID
	Raft      *raft.Raft
	Machine   *fsm.Machine
	Network   *peer.Network
	Positions *transport.Followers
	Commits   *transport.CommitNotifier
	// TimeoutNow has a follower start an election.
	TimeoutNow func(member.Member) error
	// Vitals returns what a member last measured of itself.
	Vitals func(member.ID) vitals.Vitals
	// Applied is the log index up to which the state is current.
	Applied *watch.Value[uint64]
	// Now is this node's wall clock.
	Now func() time.Time
	// DiskShort reports whether this node's disk is nearly full.
	DiskShort func() bool
	Log       *slog.Logger
}

// A Leadership is one unbroken period as leader. Any failure to commit ends it, and with it
// every Session. Each origin then sends the next leader what it has not seen applied.
type Leadership struct {
	Sessions  *Sessions
	Reads     *ReadConfirmer
	Watchers  *KeyWatchers
	Clock     *Clock
	Pauses    *PauseDetector
	Followers *Followers
	Commits   *transport.CommitNotifier
	Members   *Membership
	Sentinel  *MasterChooser
	Handover  *Handover

	scope    *scope
	probes   *probes
	proposer *proposer
	vitals   func(member.ID) vitals.Vitals
}

// A scope is what all parts of a Leadership share: who leads which group in which term, and
// the lifetime of their goroutines.
type scope struct {
	self  member.ID
	raft  *raft.Raft
	term  uint64
	began time.Time

	// ctx ends with the leadership, and end ends it for a reason.
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
}

func (s *scope) members() member.List { return member.Of(s.raft) }

// Begin starts a leadership in term, which lasts at most as long as ctx. It returns once the
// state holds all that earlier leaders committed.
func Begin(ctx context.Context, config Config, term uint64) (*Leadership, error) {
	s := &scope{self: config.Self, raft: config.Raft, term: term, began: time.Now()}
	s.ctx, s.end = context.WithCancelCause(ctx)
	l := assemble(s, config)

	l.probes.followMembers()
	// The first round of probes also brings the voters' clocks, which the first entry needs.
	err := l.probes.probeMajority(s.ctx)
	if err == nil {
		err = l.proposer.commitFirstEntry()
	}
	if err != nil {
		s.end(err)
		return nil, l.Wait()
	}
	// The followers may not know yet of all that the last leader committed.
	l.Commits.NotifyCommit(s.raft.CommitIndex())
	s.running.Go(l.proposer.run)
	s.running.Go(l.maintain)
	return l, nil
}

// assemble gives each part what it depends on. It starts nothing.
func assemble(s *scope, config Config) *Leadership {
	probes := &probes{scope: s, network: config.Network, log: config.Log}
	clock := &Clock{scope: s, probes: probes, machine: config.Machine, wallClock: config.Now}
	probes.onAnswer = func() { clock.nowMicrosLocked() }

	queue := newProposalQueue()
	pauses := new(PauseDetector)
	followers := &Followers{scope: s, positions: config.Positions}
	stamper := &stamper{probes: probes, clock: clock, machine: config.Machine, diskShort: config.DiskShort}
	handover := &Handover{
		scope: s, probes: probes, followers: followers, queue: queue,
		applied: config.Applied, vitals: config.Vitals, timeoutNow: config.TimeoutNow,
	}
	return &Leadership{
		Sessions:  newSessions(s, queue, config.Machine),
		Reads:     &ReadConfirmer{scope: s, probes: probes, clock: clock, commits: config.Commits, applied: config.Applied},
		Watchers:  &KeyWatchers{ended: s.ctx.Done()},
		Clock:     clock,
		Pauses:    pauses,
		Followers: followers,
		Commits:   config.Commits,
		Members:   &Membership{scope: s, followers: followers, handover: handover, network: config.Network, log: config.Log},
		Sentinel:  &MasterChooser{scope: s, probes: probes, followers: followers, vitals: config.Vitals},
		Handover:  handover,

		scope:    s,
		probes:   probes,
		proposer: &proposer{scope: s, queue: queue, stamper: stamper, pauses: pauses},
		vitals:   config.Vitals,
	}
}

// Wait returns why the leadership ended, once it has and all of its goroutines have returned.
func (l *Leadership) Wait() error {
	<-l.scope.ctx.Done()
	l.scope.running.Wait()
	return context.Cause(l.scope.ctx)
}

// Announce is called from the apply loop with what a log entry did. It passes the outcomes to
// the other nodes' origins, sooner than they would learn them from their own copies of the
// log, and wakes the reads that wait for the keys that changed.
func (l *Leadership) Announce(applied fsm.Applied) {
	l.Sessions.deliver(applied.Receipts)
	l.Watchers.wake(applied.Changed, applied.Emptied)
}

const maintenanceInterval = 400 * time.Millisecond

// maintain does the periodic work that follows from changes of the membership and of the network.
func (l *Leadership) maintain() {
	for {
		l.proposer.queue.setRoundTrip(l.vitals(l.scope.self).RoundTrip)
		// A member counts as caught up if it has what was committed one interval ago.
		caughtUpIndex := l.scope.raft.CommitIndex()
		if !watch.Pause(l.scope.ctx, maintenanceInterval) {
			return
		}
		l.probes.followMembers()
		l.Sessions.forgetEndedOrigins()
		l.Members.advance(caughtUpIndex)
	}
}
