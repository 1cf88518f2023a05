package leader

import (
	"context"
	"math"
	"slices"

	"github.com/hashicorp/raft"

	"quorill/cluster/watch"
)

// The leader learns that it still leads by asking the voters for their terms; ReadConfirmer says
// why that is enough. Raft's VerifyLeader would not do: it counts answers to earlier questions,
// and those of non-voters.
//
// Each caller begins a numbered round, and an answer counts for every round that had begun before
// its question was sent. So calls that come together share one question to each member.

// probeMajority returns once a majority, probed after the call began, has said that it knows no
// later term. The samples of that majority are then fresh too.
func (ps *probes) probeMajority(ctx context.Context) error {
	ps.mu.Lock()
	ps.round++
	round := ps.round
	for _, p := range ps.probers {
		p.wake.Notify()
	}
	ps.tallyProbes() // a lone voter needs no answer
	ps.mu.Unlock()
	return ps.awaitRound(ctx, &ps.probedRound, round)
}

// checkTerms is probeMajority for a leader that needs no samples, and is not the only voter. It is
// much cheaper, and takes one round trip however many other rounds are under way.
func (ps *probes) checkTerms(ctx context.Context) error {
	ps.mu.Lock()
	ps.round++
	round := ps.round
	for _, p := range ps.probers {
		p.askTerm.Notify()
	}
	ps.mu.Unlock()
	return ps.awaitRound(ctx, &ps.confirmedRound, round)
}

// newestRound returns the round for which a question that is sent after the call counts.
func (ps *probes) newestRound() uint64 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.round
}

func (ps *probes) awaitRound(ctx context.Context, answered *watch.Value[uint64], round uint64) error {
	if err := ps.scope.awaitAtLeast(ctx, answered, round); err != nil {
		return err
	}
	return ps.scope.checkOwnTerm()
}

// recordTerm notes a member's answer to a question that was sent in a round. The caller holds ps.mu.
func (ps *probes) recordTerm(p *prober, round, term uint64) {
	if term > ps.scope.term || round <= p.agreedRound {
		return
	}
	p.agreedRound = round
	isLate := round <= ps.confirmedRound.Get()
	p.isSpare.Set(isLate)
	if !isLate {
		ps.tallyTerms()
	}
}

// tallyProbes brings probedRound up to date. The caller holds ps.mu.
func (ps *probes) tallyProbes() {
	ps.probedRound.Set(ps.majorityRound(func(p *prober) uint64 {
		if p.last.Term > ps.scope.term {
			return 0
		}
		return p.last.round
	}))
}

// tallyTerms brings confirmedRound up to date. The caller holds ps.mu.
func (ps *probes) tallyTerms() {
	ps.confirmedRound.Set(ps.majorityRound(func(p *prober) uint64 { return p.agreedRound }))
}

// majorityRound returns the newest round that a majority of the voters has reached. The caller
// holds ps.mu.
func (ps *probes) majorityRound(reached func(*prober) uint64) uint64 {
	rounds := make([]uint64, 0, maxMembers)
	for _, m := range ps.scope.members() {
		switch p := ps.probers[m.ID]; {
		case !m.Voter:
		case m.ID == ps.scope.self:
			rounds = append(rounds, math.MaxUint64)
		case p == nil:
			rounds = append(rounds, 0)
		default:
			rounds = append(rounds, reached(p))
		}
	}
	if len(rounds) == 0 {
		return 0
	}
	slices.Sort(rounds)
	return min(ps.round, rounds[(len(rounds)-1)/2])
}

// checkOwnTerm ends the leadership if this node knows a later term. It counts in every majority,
// so each confirmation needs this too.
func (s *scope) checkOwnTerm() error {
	if s.raft.State() != raft.Leader || s.raft.CurrentTerm() != s.term {
		s.end(ErrDeposed)
		return ErrDeposed
	}
	return nil
}

// awaitAtLeast waits until a counter has reached least, or else until ctx or the leadership ends.
func (s *scope) awaitAtLeast(ctx context.Context, counter *watch.Value[uint64], least uint64) error {
	for counter.Get() < least {
		value, changed := counter.Watch()
		if value >= least {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return ErrDeposed
		}
	}
	return nil
}
