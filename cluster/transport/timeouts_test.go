package transport

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// throttle starts the follower behind a proxy, and returns the address to dial.
func (p *pair) throttle(t *testing.T, bytesPerSecond int) raft.ServerAddress {
	must(t, p.follower.config.Network.Listen(p.to.Addr))
	network, to := proxy.New(), p.to
	var pool ports.Pool
	t.Cleanup(pool.Close)
	t.Cleanup(func() { must(t, network.Close()) })
	port, err := pool.Reserve()
	must(t, err)
	to.Addr = ports.Addr(port)
	must(t, network.Route(0, 1, to.Addr, p.to.Addr))
	network.Set(0, 1, proxy.Fault{BytesPerSecond: bytesPerSecond})
	return to.RaftAddress()
}

// sendOnce sends one entry without the transport's retries.
func (p *pair) sendOnce(to raft.ServerAddress, sizeBytes int) <-chan error {
	request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 9, Entries: entries(10, 10, sizeBytes)}
	sent := make(chan error, 1)
	go func() {
		sent <- p.leader.NetworkTransport.AppendEntries(raft.ServerID(p.to.ID), to, request, new(raft.AppendEntriesResponse))
	}()
	return sent
}

// The proxy takes the whole request at once, so only the follower can tell that it is advancing.
func TestARequestThatIsStillArrivingDoesNotTimeOut(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	to := p.throttle(t, 256<<10)
	sent := p.sendOnce(to, 1<<20)
	select {
	case rpc := <-p.follower.Consumer():
		rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
		must(t, <-sent)
	case err := <-sent:
		t.Fatalf("it never arrived: %v", err)
	}
}

func TestARequestThatGetsNoResponseTimesOut(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	to := p.throttle(t, 0)
	select {
	case err := <-p.sendOnce(to, 1<<20):
		if err == nil {
			t.Fatal("nobody answered, yet it succeeded")
		}
	case <-time.After(10 * rpcIdleTimeout):
		t.Fatal("it is still waiting")
	}
}

func preVote(id string, lastIndex uint64) *raft.RequestPreVoteRequest {
	return &raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ID: []byte(id)}, Term: 2, LastLogTerm: 1, LastLogIndex: lastIndex}
}

func TestARefusedPreVoteIsAskedForAgain(t *testing.T) {
	p := newPair(t)
	must(t, p.follower.config.Network.Listen(p.to.Addr))
	go func() {
		for _, granted := range []bool{false, false, true} {
			rpc := <-p.follower.Consumer()
			rpc.Respond(&raft.RequestPreVoteResponse{Term: 1, Granted: granted}, nil)
		}
	}()
	var response raft.RequestPreVoteResponse
	must(t, p.leader.RequestPreVote(raft.ServerID(p.to.ID), p.to.RaftAddress(), preVote("n1/a", 9), &response))
	if !response.Granted {
		t.Fatal("it gave up")
	}
}

func TestOfTwoRivalsExactlyOneGivesWay(t *testing.T) {
	for name, order := range map[string][2]*raft.RequestPreVoteRequest{
		"equal logs":   {preVote("n1", 9), preVote("n2", 9)},
		"a longer log": {preVote("n2", 10), preVote("n1", 9)},
	} {
		var first, second competitors
		first.note(order[1])
		second.note(order[0])
		if first.outrank(order[0]) || !second.outrank(order[1]) {
			t.Errorf("with %s, the wrong node gives way", name)
		}
	}
}

func TestAFollowerDoesNotStandAfterAnotherHas(t *testing.T) {
	p := newPair(t)
	p.deliver(t, &raft.AppendEntriesRequest{}, 0) // in term 1
	if p.follower.Stand(t.Context(), 0) {
		t.Fatal("it would depose the leader of a later term")
	}
}

func TestAStuckFollowerIsSentItsEntriesAgainOnlyOnceItAnswers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	id, to := raft.ServerID(p.to.ID), p.throttle(t, 0)
	sent := make(chan error, 1)
	go func() {
		request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 9, Entries: entries(10, 10, 100)}
		sent <- p.leader.AppendEntries(id, to, request, new(raft.AppendEntriesResponse))
	}()
	<-p.follower.Consumer() // and it is never answered
	select {
	case <-p.follower.Consumer():
		t.Fatal("the entries were sent again")
	case <-time.After(rpcIdleTimeout + time.Second):
	}
	go func() {
		for range 2 {
			rpc := <-p.follower.Consumer()
			rpc.Respond(&raft.AppendEntriesResponse{Term: 1}, nil)
		}
	}()
	must(t, p.leader.AppendEntries(id, to, &raft.AppendEntriesRequest{Term: 1}, new(raft.AppendEntriesResponse)))
	must(t, <-sent)
}
