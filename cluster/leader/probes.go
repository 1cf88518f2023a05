package leader

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// Probe asks a node for its Report. The answer waits neither for Raft nor for the disk.
const Probe peer.RPC[struct{}, member.Report] = "probe"

const (
	probeInterval = 400 * time.Millisecond
	probeTimeout  = time.Second
	redialPause   = 50 * time.Millisecond
)

// A sample is a member's answer to one probe.
type sample struct {
	member.Report
	askedAt, answeredAt time.Time
	// The member's clock was between these two times at answeredAt.
	earliestMicros, latestMicros int64
	// round is the newest round that had begun before the probe was sent.
	round uint64
}

// fresh reports whether the member has answered as lately as one that is up would have.
func (s sample) fresh() bool { return time.Since(s.answeredAt) < probeInterval+probeTimeout }

// A prober is the state of the goroutine that polls one member. probes.mu guards it.
type prober struct {
	member member.Member
	// wake has it probe now, and not at the end of probeInterval.
	wake watch.Signal
	stop context.CancelFunc
	// last is zero until the member has answered.
	last sample
	// unreachable is set while the member cannot be dialled.
	unreachable bool
}

// probes polls the other members, and holds what each last said.
//
// It also confirms that this node still leads. Each call of confirmTerm begins a numbered round,
// and an answer counts for every round that had begun before its probe was sent. So calls
// that come together share one probe of each member.
type probes struct {
	scope   *scope
	network *peer.Network
	log     *slog.Logger
	// onAnswer is called, with mu held, after each answer has been recorded.
	onAnswer func()

	// confirmedRound is the newest round that a majority has answered in this term.
	confirmedRound watch.Value[uint64]

	// mu also guards what the Clock and the MasterChooser derive from the samples.
	mu      sync.Mutex
	round   uint64
	probers map[member.ID]*prober
}

// followMembers keeps one prober running for each other member.
func (ps *probes) followMembers() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	old := ps.probers
	ps.probers = map[member.ID]*prober{}
	for _, m := range ps.scope.members() {
		if m.ID == ps.scope.self {
			continue
		}
		p := old[m.ID]
		if p == nil {
			ctx, stop := context.WithCancel(ps.scope.ctx)
			p = &prober{wake: watch.NewSignal(), stop: stop}
			ps.scope.running.Go(func() { ps.poll(ctx, m, p) })
		}
		p.member = m
		ps.probers[m.ID] = p
		delete(old, m.ID)
	}
	for _, p := range old {
		p.stop()
	}
	ps.updateConfirmedRound()
}

// poll probes one member until ctx ends, and dials it again whenever the connection breaks.
func (ps *probes) poll(ctx context.Context, to member.Member, p *prober) {
	var lastRefusal string
	for {
		conn, err := ps.network.Dial(ctx, to, peer.Channel(Probe))
		ps.mu.Lock()
		p.unreachable = err != nil
		ps.mu.Unlock()
		switch {
		case err == nil:
			ps.pollOn(ctx, conn, p)
			_ = conn.Close()
		case peer.IsRefusal(err) && err.Error() != lastRefusal:
			lastRefusal = err.Error()
			ps.log.Warn("a member refuses the leader", "member", to.ID, "reason", err)
		}
		if !watch.Pause(ctx, redialPause) {
			return
		}
	}
}

func (ps *probes) pollOn(ctx context.Context, conn *peer.Conn, p *prober) {
	conn.IdleTimeout = probeTimeout
	for {
		ps.mu.Lock()
		s := sample{round: ps.round, askedAt: time.Now()}
		ps.mu.Unlock()
		var err error
		s.Report, err = Probe.CallOn(ctx, conn, struct{}{})
		if err != nil {
			return
		}
		s.answeredAt = time.Now()
		ps.record(p, s)
		select {
		case <-p.wake:
		case <-time.After(probeInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (ps *probes) record(p *prober, s sample) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.last = s.withClockBounds(p.last)
	ps.onAnswer()
	ps.updateConfirmedRound()
}

// updateConfirmedRound finds the newest round that a majority of the voters has answered without
// knowing a later term. The caller holds ps.mu.
func (ps *probes) updateConfirmedRound() {
	voters := ps.scope.members().Voters()
	if len(voters) == 0 {
		return
	}
	rounds := make([]uint64, len(voters))
	for i, m := range voters {
		if m.ID == ps.scope.self {
			rounds[i] = math.MaxUint64
		} else if p := ps.probers[m.ID]; p != nil && p.last.Term <= ps.scope.term {
			rounds[i] = p.last.round
		}
	}
	slices.Sort(rounds)
	ps.confirmedRound.Set(min(ps.round, rounds[len(rounds)-voters.Quorum()]))
}

// confirmTerm returns once a majority, asked after the call began, has said that it knows no
// later term. No other leader can then have been elected before the call. Raft's VerifyLeader
// does not show that: it counts answers to earlier questions, and those of non-voters.
func (ps *probes) confirmTerm(ctx context.Context) error {
	round := ps.beginRound()
	if _, err := ps.confirmedRound.Await(ctx, func(confirmed uint64) bool { return confirmed >= round }); err != nil {
		return err
	}
	// This node counts in that majority, so it must know no later term either.
	if ps.scope.raft.State() != raft.Leader || ps.scope.raft.CurrentTerm() != ps.scope.term {
		ps.scope.end(ErrDeposed)
		return ErrDeposed
	}
	return nil
}

func (ps *probes) beginRound() uint64 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.round++
	for _, p := range ps.probers {
		p.wake.Notify()
	}
	ps.updateConfirmedRound() // a lone voter needs no answer
	return ps.round
}

// deposed reports whether the leadership has ended, or a member follows a later leader. A slow
// node may learn that from its probes long before Raft does.
func (ps *probes) deposed() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.probers {
		if p.last.Term > ps.scope.term && p.last.Leader != "" && p.last.Leader != ps.scope.self {
			return true
		}
	}
	return ps.scope.ctx.Err() != nil
}
