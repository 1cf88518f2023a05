package leader

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// Probe asks a node for its Report. It does not wait for Raft or for disk.
const Probe peer.RPC[struct{}, member.Report] = "probe"

const (
	probeInterval = 400 * time.Millisecond
	probeTimeout  = time.Second
	redialPause   = 50 * time.Millisecond
)

// A sample is a member's last answer.
type sample struct {
	member.Report
	askedAt, answeredAt time.Time
	// Its clock was between these at answeredAt.
	earliestMicros, latestMicros int64
	// round is the newest that had begun before the question was sent.
	round uint64
}

func (s sample) fresh() bool { return time.Since(s.answeredAt) < probeInterval+probeTimeout }

type prober struct {
	member member.Member
	wake   watch.Signal
	stop   context.CancelFunc
	last   sample
	// refuses is set while it cannot be dialled.
	refuses bool
}

// probes holds what the other members last said.
type probes struct {
	// confirmed is the newest round that a majority has answered in this term.
	confirmed watch.Value[uint64]

	mu      sync.Mutex
	round   uint64
	probers map[member.ID]*prober
	// agreedMicros is the last time on which a majority's clocks agreed.
	agreedMicros int64
	agreedAt     time.Time
	entrance     member.ID
}

// followMembers keeps one prober running for each other member.
func (r *Reign) followMembers() {
	ps := &r.probes
	ps.mu.Lock()
	defer ps.mu.Unlock()
	members, old := member.Of(r.Raft), ps.probers
	ps.probers = map[member.ID]*prober{}
	for _, m := range members {
		if m.ID == r.Self {
			continue
		}
		p := old[m.ID]
		if p == nil {
			ctx, stop := context.WithCancel(r.ctx)
			p = &prober{wake: watch.NewSignal(), stop: stop}
			r.running.Go(func() { r.probe(ctx, m, p) })
		}
		p.member, ps.probers[m.ID] = m, p
		delete(old, m.ID)
	}
	for _, p := range old {
		p.stop()
	}
	r.tally()
}

func (r *Reign) probe(ctx context.Context, to member.Member, p *prober) {
	var lastRefusal string
	for {
		c, err := r.Network.Dial(ctx, to, peer.Channel(Probe))
		r.probes.mu.Lock()
		p.refuses = err != nil
		r.probes.mu.Unlock()
		if err == nil {
			r.probeOn(ctx, c, p)
			_ = c.Close()
		} else if peer.IsRefusal(err) && err.Error() != lastRefusal {
			lastRefusal = err.Error()
			r.Log.Warn("a member refuses the leader", "member", to.ID, "reason", err)
		}
		if !watch.Pause(ctx, redialPause) {
			return
		}
	}
}

func (r *Reign) probeOn(ctx context.Context, c *peer.Conn, p *prober) {
	ps := &r.probes
	c.IdleTimeout = probeTimeout
	for {
		ps.mu.Lock()
		s := sample{round: ps.round, askedAt: time.Now()}
		ps.mu.Unlock()
		var err error
		if s.Report, err = Probe.CallOn(ctx, c, struct{}{}); err != nil {
			return
		}
		s.answeredAt = time.Now()
		ps.mu.Lock()
		p.last = s.boundClock(p.last)
		r.readClocks()
		r.tally()
		ps.mu.Unlock()
		select {
		case <-p.wake:
		case <-time.After(probeInterval):
		case <-ctx.Done():
			return
		}
	}
}

// tally updates confirmed. The caller holds probes.mu.
func (r *Reign) tally() {
	ps := &r.probes
	voters := member.Of(r.Raft).Voters()
	if len(voters) == 0 {
		return
	}
	rounds := make([]uint64, len(voters))
	for i, m := range voters {
		if m.ID == r.Self {
			rounds[i] = math.MaxUint64
		} else if p := ps.probers[m.ID]; p != nil && p.last.Term <= r.term {
			rounds[i] = p.last.round
		}
	}
	slices.Sort(rounds)
	ps.confirmed.Set(min(ps.round, rounds[len(rounds)-voters.Quorum()]))
}

// confirmTerm returns once a majority, asked after the call began, has said that
// it knows no later term. No other leader can then have been elected before the
// call. Raft's VerifyLeader does not show that: it counts answers to earlier
// questions, and non-voters.
func (r *Reign) confirmTerm(ctx context.Context) error {
	ps := &r.probes
	ps.mu.Lock()
	ps.round++
	round := ps.round
	for _, p := range ps.probers {
		p.wake.Notify()
	}
	r.tally()
	ps.mu.Unlock()
	if _, err := ps.confirmed.Await(ctx, func(confirmed uint64) bool { return confirmed >= round }); err != nil {
		return err
	}
	if r.Raft.State() != raft.Leader || r.Raft.CurrentTerm() != r.term {
		r.end(ErrDeposed)
		return ErrDeposed
	}
	return nil
}
