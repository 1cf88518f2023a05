package leader

import (
	"context"
	"encoding/binary"
	"io"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/command"
)

// termChannel carries term checks, by which a leader confirms reads. The leader sends a question
// without waiting for earlier answers. The numbers are big-endian.
//
//	question   round (8 bytes)
//	answer     the same round (8 bytes) | the member's Raft term (8 bytes)
//
// Release 0.1.0 refuses this channel, so it is sent probes instead.
const termChannel peer.Channel = "term"

const (
	roundBytes      = 8
	termAnswerBytes = roundBytes + 8
)

// spareCheckInterval spaces the checks of a member whose answers come too late to matter, which saves
// half of their cost among three voters. It is the longest that a read is delayed when a quicker one stalls.
const spareCheckInterval = 2 * time.Millisecond

// ServeTermChecks answers the term checks of whichever node leads. currentTerm must wait neither
// for Raft nor for the disk, and returns zero until Raft has loaded the term.
func ServeTermChecks(network *peer.Network, currentTerm func() uint64) {
	network.Handle(termChannel, func(_ context.Context, conn *peer.Conn) {
		defer func() { _ = conn.Close() }()
		var message [termAnswerBytes]byte
		for {
			if _, err := io.ReadFull(conn, message[:roundBytes]); err != nil {
				return
			}
			term := currentTerm()
			if term == 0 {
				return // that answer would confirm a leader that is deposed
			}
			binary.BigEndian.PutUint64(message[roundBytes:], term)
			if _, err := conn.Write(message[:]); err != nil {
				return
			}
		}
	})
}

// checkTermsOf keeps a connection for term checks to one member, until ctx ends.
func (ps *probes) checkTermsOf(ctx context.Context, to member.Member, p *prober) {
	for {
		// Waiting for a probe spares a member that is down, or that would refuse, a stream of handshakes.
		select {
		case <-p.answered:
		case <-ctx.Done():
			return
		}
		if !ps.knowsTermChecks(p) {
			continue
		}
		if conn, err := ps.network.Dial(ctx, to, termChannel); err == nil {
			ps.checkTermsOn(ctx, conn, p)
		}
	}
}

func (ps *probes) knowsTermChecks(p *prober) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return p.last.Behaviour >= command.SafeDelivery
}

// checkTermsOn sends term checks in place of probes, until the connection breaks or ctx ends.
func (ps *probes) checkTermsOn(ctx context.Context, conn *peer.Conn, p *prober) {
	// A check also follows each probe, so a connection that is silent for longer than this is dead.
	conn.IdleTimeout = probeInterval + probeTimeout
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var receiving sync.WaitGroup
	receiving.Go(func() {
		defer cancel()
		ps.receiveTerms(conn, p)
	})

	wanted := watch.NewSignal()
	ps.askTermBy(p, wanted)
	ps.sendRounds(ctx, conn, p, wanted)
	ps.askTermBy(p, p.wake)
	cancel()
	receiving.Wait()
}

// askTermBy changes how a member is asked for its term, and asks it for the rounds under way.
func (ps *probes) askTermBy(p *prober, ask watch.Signal) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.askTerm = ask
	ask.Notify()
}

// sendRounds sends the newest round whenever it is wanted, and after each probe.
func (ps *probes) sendRounds(ctx context.Context, conn *peer.Conn, p *prober, wanted watch.Signal) {
	var question [roundBytes]byte
	for {
		select {
		case <-wanted:
		case <-p.answered:
		case <-ctx.Done():
			return
		}
		binary.BigEndian.PutUint64(question[:], ps.newestRound())
		if _, err := conn.Write(question[:]); err != nil {
			return
		}
		if isSpare, changed := p.isSpare.Watch(); isSpare {
			select {
			case <-changed:
			case <-time.After(spareCheckInterval):
			}
		}
	}
}

func (ps *probes) receiveTerms(conn *peer.Conn, p *prober) {
	var answer [termAnswerBytes]byte
	for {
		if _, err := io.ReadFull(conn, answer[:]); err != nil {
			return
		}
		ps.mu.Lock()
		ps.recordTerm(p, binary.BigEndian.Uint64(answer[:]), binary.BigEndian.Uint64(answer[roundBytes:]))
		ps.mu.Unlock()
	}
}
