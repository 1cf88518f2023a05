package leader

import (
	"context"
	"log/slog"
	"sync"
	"time"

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

// A prober is the state of the goroutines that poll one member. probes.mu guards it.
type prober struct {
	member member.Member
	// wake has it probe now, and not at the end of probeInterval.
	wake watch.Signal
	// answered is notified after each answer to a probe.
	answered watch.Signal
	// askTerm has the member asked for its term: by a term check if there is a connection for those,
	// and otherwise by a probe.
	askTerm watch.Signal
	stop    context.CancelFunc
	// agreedRound is the newest round in which the member knew no later term.
	agreedRound uint64
	// isSpare is set if a majority had already answered that round.
	isSpare watch.Value[bool]
	// last is zero until the member has answered.
	last sample
	// unreachable is set while the member cannot be dialled.
	unreachable bool
}

// probes polls the other members, and holds what each last said. It also confirms that this node
// still leads; see rounds.go.
type probes struct {
	scope   *scope
	network *peer.Network
	log     *slog.Logger
	// onAnswer is called, with mu held, after each answer has been recorded.
	onAnswer func()

	// confirmedRound is the newest round in which a majority knew no later term. probedRound is the
	// same, but counts only the answers to probes.
	confirmedRound, probedRound watch.Value[uint64]

	// mu also guards what the Clock and the MasterChooser derive from the samples.
	mu      sync.Mutex
	round   uint64
	probers map[member.ID]*prober
	// quorum is the number of voters that made a majority when probers was last changed.
	quorum int
}

// followMembers keeps one prober running for each other member.
func (ps *probes) followMembers() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	old := ps.probers
	ps.probers = map[member.ID]*prober{}
	members := ps.scope.members()
	ps.quorum = members.Quorum()
	for _, m := range members {
		if m.ID == ps.scope.self {
			continue
		}
		p := old[m.ID]
		if p == nil {
			ctx, stop := context.WithCancel(ps.scope.ctx)
			p = &prober{wake: watch.NewSignal(), answered: watch.NewSignal(), stop: stop}
			p.askTerm = p.wake
			ps.scope.running.Go(func() { ps.poll(ctx, m, p) })
			ps.scope.running.Go(func() { ps.checkTermsOf(ctx, m, p) })
		}
		p.member = m
		ps.probers[m.ID] = p
		delete(old, m.ID)
	}
	for _, p := range old {
		p.stop()
	}
	ps.tallyProbes()
	ps.tallyTerms()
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
		s := sample{round: ps.newestRound(), askedAt: time.Now()}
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
	ps.recordTerm(p, s.round, s.Term)
	ps.tallyProbes()
	p.answered.Notify()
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
