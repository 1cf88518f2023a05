package leader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/internal/ports"
)

// A readGroup is a Raft group whose leader stays in office whatever terms the other members give
// over the peer network. So it stands for a leader that has not yet heard that it is deposed.
type readGroup struct {
	members  member.List
	networks []*peer.Network
	// terms is what each member gives as its term. Member 0 leads.
	terms []atomic.Uint64
	reads *ReadConfirmer
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newReadGroup returns a group whose members answer probes, as builds of the given behaviour version
// do. They all give a later term than the leader's, until the test changes that.
func newReadGroup(t *testing.T, voters, nonvoters int, behaviour uint64) *readGroup {
	g := &readGroup{terms: make([]atomic.Uint64, voters+nonvoters)}
	pool := new(ports.Pool)
	t.Cleanup(pool.Close)
	for i := range g.terms {
		port, err := pool.Reserve()
		mustSucceed(t, err)
		m := member.Member{ID: member.NewID(fmt.Sprint("n", i), "a"), Addr: ports.Addr(port), Voter: i < voters}
		network, err := peer.New(m.ID, "", nil, slog.New(slog.DiscardHandler))
		mustSucceed(t, err)
		t.Cleanup(network.Close)
		network.SetCluster("test")
		g.terms[i].Store(laterTerm)
		Probe.Serve(network, func(context.Context, struct{}) (member.Report, error) {
			return member.Report{ID: m.ID, Term: g.terms[i].Load(), Behaviour: behaviour}, nil
		})
		if behaviour >= command.SafeDelivery {
			ServeTermChecks(network, g.terms[i].Load)
		}
		mustSucceed(t, network.Listen(m.Addr))
		g.members = append(g.members, m)
		g.networks = append(g.networks, network)
	}
	return g
}

const laterTerm = 1000

// lead elects member 0, and returns its term.
func (g *readGroup) lead(t *testing.T) uint64 {
	s := &scope{self: g.members[0].ID, raft: g.elect(t)}
	s.term = s.raft.CurrentTerm()
	s.ctx, s.end = context.WithCancelCause(t.Context())
	t.Cleanup(s.running.Wait)
	ps := &probes{scope: s, network: g.networks[0], log: slog.New(slog.DiscardHandler), onAnswer: func() {}}
	ps.followMembers()
	g.reads = &ReadConfirmer{scope: s, probes: ps}
	return s.term
}

// elect starts Raft in memory. No timeout ends while a test runs, so only member 0 ever stands.
func (g *readGroup) elect(t *testing.T) *raft.Raft {
	var configuration raft.Configuration
	var transports []*raft.InmemTransport
	for _, m := range g.members {
		configuration.Servers = append(configuration.Servers, m.Server())
		_, transport := raft.NewInmemTransportWithTimeout(m.RaftAddress(), time.Minute)
		for _, other := range transports {
			transport.Connect(other.LocalAddr(), other)
			other.Connect(transport.LocalAddr(), transport)
		}
		transports = append(transports, transport)
	}
	var nodes []*raft.Raft
	for i, m := range g.members {
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(m.ID)
		config.LogOutput = io.Discard
		config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = time.Hour, time.Hour, time.Hour
		log, snapshots := raft.NewInmemStore(), raft.NewInmemSnapshotStore()
		mustSucceed(t, raft.BootstrapCluster(config, log, log, snapshots, transports[i], configuration))
		node, err := raft.NewRaft(config, new(raft.MockFSM), log, log, snapshots, transports[i])
		mustSucceed(t, err)
		t.Cleanup(func() { node.Shutdown() })
		nodes = append(nodes, node)
	}
	first := g.members[0].Server()
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	mustSucceed(t, transports[1].TimeoutNow(first.ID, first.Address, request, new(raft.TimeoutNowResponse)))
	<-nodes[0].LeaderCh()
	return nodes[0]
}

// confirms reports whether a read is confirmed. It waits long only if that is expected.
func (g *readGroup) confirms(t *testing.T, witness Witness, isExpected bool) bool {
	timeout := 50 * time.Millisecond
	if isExpected {
		timeout = 30 * time.Second
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return g.reads.confirmTerm(ctx, witness) == nil
}

func TestOnlyAMajorityOfVotersInNoLaterTermConfirmsARead(t *testing.T) {
	t.Parallel()
	for _, behaviour := range []uint64{command.FirstRelease, fsm.BehaviourVersion} {
		g := newReadGroup(t, 4, 1, behaviour)
		term := g.lead(t)
		for _, step := range []struct {
			what        string
			member      int
			term        uint64
			isConfirmed bool
		}{
			{"two voters of four", 1, term, false},
			{"two voters and a member without a vote", 4, term, false},
			{"three voters, of which one is in an earlier term", 2, term - 1, true},
			{"a voter that has since reached a later term", 1, term + 1, false},
			{"a voter whose answers were not needed before", 3, term, true},
		} {
			g.terms[step.member].Store(step.term)
			if got := g.confirms(t, Witness{}, step.isConfirmed); got != step.isConfirmed {
				t.Fatalf("with behaviour version %d and %s, confirmed is %t", behaviour, step.what, got)
			}
		}
	}
}

func TestAWitnessConfirmsAReadOnlyIfItMakesAMajority(t *testing.T) {
	t.Parallel()
	three, four := newReadGroup(t, 3, 1, fsm.BehaviourVersion), newReadGroup(t, 4, 0, fsm.BehaviourVersion)
	term := three.lead(t)
	voter, nonvoter := three.members[1].ID, three.members[3].ID
	for _, c := range []struct {
		what        string
		group       *readGroup
		witness     Witness
		isConfirmed bool
	}{
		{"a voter of three", three, Witness{voter, term}, true},
		{"a voter in a later term", three, Witness{voter, term + 1}, false},
		{"a voter that gave no term", three, Witness{voter, 0}, false},
		{"a member without a vote", three, Witness{nonvoter, term}, false},
		{"an earlier incarnation of a voter", three, Witness{member.NewID(voter.Name(), "b"), term}, false},
		{"a voter of four", four, Witness{voter, four.lead(t)}, false},
	} {
		if got := c.group.confirms(t, c.witness, c.isConfirmed); got != c.isConfirmed {
			t.Errorf("with %s as the witness, confirmed is %t", c.what, got)
		}
	}

	// It is as if Raft had moved on since this leadership began.
	earlier := &scope{self: three.members[0].ID, raft: three.reads.scope.raft, term: term - 1, end: func(error) {}}
	deposed := &ReadConfirmer{scope: earlier}
	if err := deposed.confirmTerm(t.Context(), Witness{voter, term - 1}); !errors.Is(err, ErrDeposed) {
		t.Errorf("a leader that knows a later term itself got %v", err)
	}
}

func TestATermCheckDoesNotWaitForTheLastOneNorCountItsAnswer(t *testing.T) {
	t.Parallel()
	g := newReadGroup(t, 2, 0, fsm.BehaviourVersion)
	type question struct {
		conn  *peer.Conn
		round uint64
	}
	questions := make(chan question, 1024)
	g.networks[1].Handle(termChannel, func(_ context.Context, conn *peer.Conn) {
		for q := (question{conn: conn}); binary.Read(conn, binary.BigEndian, &q.round) == nil; {
			questions <- q
		}
	})
	term := g.lead(t)
	begin := func(round uint64) (question, <-chan error) {
		confirmed := make(chan error, 1)
		go func() { confirmed <- g.reads.confirmTerm(t.Context(), Witness{}) }()
		for {
			if q := <-questions; q.round == round {
				return q, confirmed
			}
		}
	}
	_, first := begin(1)
	q, second := begin(2)
	// await answers a round, and does so again if the leader has grown impatient and dialled anew.
	await := func(round uint64, confirmed <-chan error) {
		for {
			_ = binary.Write(q.conn, binary.BigEndian, []uint64{round, term})
			select {
			case err := <-confirmed:
				mustSucceed(t, err)
				return
			case q = <-questions:
			}
		}
	}
	await(1, first)
	if confirmed := g.reads.probes.confirmedRound.Get(); confirmed != 1 {
		t.Fatalf("the answer to round 1 confirmed round %d", confirmed)
	}
	await(2, second)
}
