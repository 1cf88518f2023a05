package transport

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
)

// openPipeline asks as Raft does, again and again, until the connection has been dialled.
func (p *pair) openPipeline(t *testing.T, to raft.ServerAddress) raft.AppendPipeline {
	p.leader.config.Replicating = func(member.ID, uint64) bool { return true }
	for range time.Tick(time.Millisecond) {
		pipeline, err := p.leader.AppendEntriesPipeline(raft.ServerID(p.to.ID), to)
		if err == nil {
			t.Cleanup(func() { must(t, pipeline.Close()) })
			return pipeline
		}
		if !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
			t.Fatal(err)
		}
	}
	return nil
}

// send stores entries in the leader's log, and sends the first of them as Raft would.
func (p *pair) send(t *testing.T, pipeline raft.AppendPipeline, list []*raft.Log) *raft.AppendEntriesRequest {
	must(t, p.leader.config.Log.StoreLogs(list))
	request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: list[0].Index - 1, PrevLogTerm: 1, Entries: list[:1]}
	_, err := pipeline.AppendEntries(request, new(raft.AppendEntriesResponse))
	must(t, err)
	return request
}

// take returns the next request that reaches the follower's Raft.
func (p *pair) take() (*raft.AppendEntriesRequest, raft.RPC) {
	rpc := <-p.follower.Consumer()
	return rpc.Command.(*raft.AppendEntriesRequest), rpc
}

func accept(rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{Term: 1, Success: true}, nil) }

// storedIndex returns what Raft would take the follower to have, or zero if it would leave the pipeline.
func storedIndex(result raft.AppendFuture) uint64 {
	if !result.Response().Success {
		return 0
	}
	list := result.Request().Entries
	return list[len(list)-1].Index
}

func TestEntriesAreSentWhileOthersAwaitTheirAck(t *testing.T) {
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 0))
	sent := entries(10, 30, 0)
	for i, entry := range sent {
		entry.Data = bytes.Repeat([]byte{byte(i)}, i*i*100)
		p.send(t, pipeline, sent[i:i+1])
	}
	for next := uint64(10); next <= 30; {
		request, rpc := p.take()
		if request.PrevLogEntry != next-1 || string(request.ID) != "n1/a" {
			t.Fatalf("got a request after %d from %q, with %d due", request.PrevLogEntry, request.ID, next)
		}
		for _, entry := range request.Entries {
			if entry.Index != next || entry.Term != 1 || !bytes.Equal(entry.Data, sent[next-10].Data) {
				t.Fatalf("entry %d has changed on its way", next)
			}
			next++
		}
		if stored := p.leader.Followers.Position(p.to.ID, 1).Stored; stored > request.PrevLogEntry {
			t.Fatalf("%d was acknowledged before it was stored", stored)
		}
		accept(rpc)
		if stored := storedIndex(<-pipeline.Consumer()); stored != next-1 {
			t.Fatalf("Raft is told of %d, and not %d", stored, next-1)
		}
	}
}

func TestRequestsThatWaitShareOneWrite(t *testing.T) {
	var a appender
	for index := uint64(10); index < 13; index++ {
		request := &raft.AppendEntriesRequest{PrevLogEntry: index - 1, PrevLogTerm: 1, Entries: entries(index, index, 1), LeaderCommitIndex: index - 2}
		must(t, a.merge(request, 1))
	}
	if got := a.waiting; got.PrevLogEntry != 9 || len(got.Entries) != 3 || got.LeaderCommitIndex != 10 {
		t.Fatalf("got %+v", got)
	}
	if a.hasRoomFor(new(raft.AppendEntriesRequest), maxAppendBytes) {
		t.Error("what waits has no bound")
	}
	if err := a.merge(&raft.AppendEntriesRequest{PrevLogEntry: 13, PrevLogTerm: 1}, 1); !errors.Is(err, errGap) {
		t.Errorf("after a gap, got %v", err)
	}
}

// A deposed leader's Raft can build one more request, from a log that its successor has rewritten.
func TestARequestThatFollowsAnotherLeadersEntryIsNotMerged(t *testing.T) {
	var a appender
	must(t, a.merge(&raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 9, PrevLogTerm: 1, Entries: entries(10, 10, 1)}, 1))
	late := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 10, PrevLogTerm: 2, LeaderCommitIndex: 10}
	if err := a.merge(late, 1); !errors.Is(err, errGap) {
		t.Fatalf("got %v, and an overruled entry would be committed: %+v", err, a.waiting)
	}
}

func TestAPipelineSendsAllOfALongBacklog(t *testing.T) {
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 0))
	go func() {
		for last := uint64(0); last < 14; {
			request, rpc := p.take()
			last = lastIndex(request)
			if size := sizeBytes(request.Entries); size > maxAppendBytes {
				t.Errorf("Raft is given %d bytes at once", size)
			}
			accept(rpc)
		}
	}()
	if request := p.send(t, pipeline, entries(10, 14, 3<<19)); lastIndex(request) != 14 {
		t.Fatalf("Raft would go on after %d", lastIndex(request))
	}
	for stored := uint64(0); stored < 14; {
		if stored = storedIndex(<-pipeline.Consumer()); stored == 0 {
			t.Fatal("the pipeline failed")
		}
	}
}

// Only Raft's next request brings a newer commit index. Without it, a follower that never quite
// catches up would store entries without end, and apply none.
func TestAPipelineReturnsToRaftWhileTheLogKeepsGrowing(t *testing.T) {
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 0))
	log := p.leader.config.Log
	// This is called whenever the pipeline has taken entries from the log.
	p.leader.config.Replicating = func(member.ID, uint64) bool {
		if _, last := log.Bounds(); last < 100 {
			must(t, log.StoreLogs(entries(last+1, last+1, 1)))
		}
		return true
	}
	if request := p.send(t, pipeline, entries(10, 11, 1)); lastIndex(request) != 11 {
		t.Fatalf("it went on to entry %d with the old commit index", lastIndex(request))
	}
}

func TestTheCommitIndexDoesNotPassWhatWasSent(t *testing.T) {
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 0))
	p.send(t, pipeline, entries(10, 10, 1))
	_, rpc := p.take()
	accept(rpc)
	p.leader.Commits.NotifyCommit(12)
	if request, _ := p.take(); request.LeaderCommitIndex != 10 || request.PrevLogEntry != 10 {
		t.Fatalf("got %+v", request)
	}
}

func TestEveryFailureMakesRaftLeaveThePipeline(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		cause    func(*pair, raft.RPC)
		wantTerm uint64
	}{
		"a refusal":    {func(_ *pair, rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{Term: 1}, nil) }, 1},
		"a later term": {func(_ *pair, rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{Term: 7}, nil) }, 7},
		"an error":     {func(_ *pair, rpc raft.RPC) { rpc.Respond(nil, errors.New("no disk")) }, 0},
		"a hang-up":    {func(p *pair, _ raft.RPC) { p.follower.config.Network.Disconnect() }, 0},
		"silence":      {func(*pair, raft.RPC) {}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			pipeline := p.openPipeline(t, p.throttle(t, 0))
			p.send(t, pipeline, entries(10, 10, 1))
			_, rpc := p.take()
			fault.cause(p, rpc)
			result := <-pipeline.Consumer()
			if storedIndex(result) != 0 || result.Request().Term != 1 || result.Response().Term != fault.wantTerm {
				t.Fatalf("Raft is told %+v", result.Response())
			}
		})
	}
}

func TestAPipelineOutlastsASlowTransfer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 256<<10))
	p.send(t, pipeline, entries(10, 10, 1<<20))
	select {
	case rpc := <-p.follower.Consumer():
		accept(rpc)
	case <-pipeline.Consumer():
		t.Fatal("it gave up on a request that was still arriving")
	}
	if storedIndex(<-pipeline.Consumer()) != 10 {
		t.Fatal("the pipeline failed")
	}
	if p.leader.progress.Last().IsZero() || p.follower.progress.Last().IsZero() {
		t.Fatal("commands would have timed out behind the transfer")
	}
}

func TestAnAckCountsOnlyBesideTheLeadersCopy(t *testing.T) {
	p := newPair(t)
	pipeline := p.openPipeline(t, p.throttle(t, 0))
	log := p.leader.config.Log
	log.MayDefer = func() bool { return true }
	syncing, resume := make(chan struct{}), make(chan struct{})
	log.BeforeSync = func() {
		log.BeforeSync = nil
		close(syncing)
		<-resume
	}
	p.send(t, pipeline, entries(10, 10, 1))
	<-syncing
	_, rpc := p.take()
	accept(rpc)
	select {
	case <-pipeline.Consumer():
		t.Error("Raft could commit an entry that the leader has not synced")
	case <-time.After(200 * time.Millisecond): // a slow machine can only make this pass
	}
	close(resume)
	if !t.Failed() && storedIndex(<-pipeline.Consumer()) != 10 {
		t.Fatal("the pipeline failed")
	}
}
