package transport

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/raftlog"
	"quorill/internal/ports"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A pair is a leader's transport and that of a follower, whose log holds 5 to 9.
type pair struct {
	leader, follower *Transport
	to               member.Member
	retries          chan struct{}
	// failures gets those of the logs.
	failures chan error
}

func newPair(t *testing.T) *pair {
	var pool ports.Pool
	t.Cleanup(pool.Close)
	port, err := pool.Reserve()
	must(t, err)
	p := &pair{to: member.Member{ID: "n2/b", Addr: ports.Addr(port)}, retries: make(chan struct{}, 1000), failures: make(chan error, 1000)}
	start := func(id member.ID) *Transport {
		network, err := peer.New(id, "", nil, slog.New(slog.DiscardHandler))
		must(t, err)
		network.SetCluster("c")
		log, err := raftlog.Create(filepath.Join(t.TempDir(), "raft.db"), func(err error) { p.failures <- err })
		must(t, err)
		must(t, errors.Join(log.Reset(4), log.StoreLogs(entries(5, 9, 0))))
		transport := New(Config{Self: id, Network: network, Log: log, Logger: hclog.NewNullLogger(), Replicating: func(member.ID, uint64) bool {
			p.retries <- struct{}{}
			return t.Context().Err() == nil
		}})
		t.Cleanup(func() {
			must(t, errors.Join(transport.Close(), log.Close()))
			if len(p.failures) > 0 {
				t.Error(<-p.failures)
			}
			network.Close()
		})
		return transport
	}
	p.leader, p.follower = start("n1/a"), start(p.to.ID)
	return p
}

func entries(from, to uint64, sizeBytes int) (list []*raft.Log) {
	for i := from; i <= to; i++ {
		list = append(list, &raft.Log{Index: i, Term: 1, Data: make([]byte, sizeBytes)})
	}
	return list
}

// deliver returns a request as the follower's Raft gets it. The follower starts to
// listen only after absentFor failures.
func (p *pair) deliver(t *testing.T, request *raft.AppendEntriesRequest, absentFor int) *raft.AppendEntriesRequest {
	request.Term, request.Addr = 1, []byte("n1/a")
	if absentFor == 0 {
		must(t, p.follower.config.Network.Listen(p.to.Addr))
	}
	sent := make(chan error, 1)
	go func() {
		sent <- p.leader.AppendEntries(raft.ServerID(p.to.ID), p.to.RaftAddress(), request, new(raft.AppendEntriesResponse))
	}()
	for {
		select {
		case <-p.retries:
			if absentFor--; absentFor == 0 {
				must(t, p.follower.config.Network.Listen(p.to.Addr))
			}
		case rpc := <-p.follower.Consumer():
			rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			must(t, <-sent)
			return rpc.Command.(*raft.AppendEntriesRequest)
		case err := <-sent:
			t.Fatalf("it never reached Raft's main loop: %v", err)
		}
	}
}

func TestHeartbeatsTakeNoFastPath(t *testing.T) {
	p := newPair(t)
	p.follower.SetHeartbeatHandler(func(rpc raft.RPC) { rpc.Respond(nil, errors.New("the fast path")) })
	p.deliver(t, &raft.AppendEntriesRequest{}, 0)
}

func TestRaftSeesNoFailureOfAnAbsentFollower(t *testing.T) {
	p := newPair(t)
	p.deliver(t, &raft.AppendEntriesRequest{PrevLogEntry: 9, Entries: entries(10, 11, 1)}, 3)
	if stored := p.leader.Followers.Position(p.to.ID, 1).Stored; stored != 11 {
		t.Fatalf("the follower is thought to have %d", stored)
	}
}

func TestALargeAppendIsCutAndCommitsNoFurther(t *testing.T) {
	got := newPair(t).deliver(t, &raft.AppendEntriesRequest{PrevLogEntry: 9, Entries: entries(10, 14, 3<<19), LeaderCommitIndex: 14}, 0)
	if len(got.Entries) != 2 || got.LeaderCommitIndex != 11 {
		t.Fatalf("got %d entries, committed to %d", len(got.Entries), got.LeaderCommitIndex)
	}
}

func TestASmallAppendIsFilledFromTheLog(t *testing.T) {
	got := newPair(t).deliver(t, &raft.AppendEntriesRequest{PrevLogEntry: 5, Entries: entries(6, 6, 0), LeaderCommitIndex: 8}, 0)
	if len(got.Entries) != 4 || got.Entries[3].Index != 9 || got.LeaderCommitIndex != 8 {
		t.Fatalf("got %d entries, committed to %d", len(got.Entries), got.LeaderCommitIndex)
	}
}

func TestAChangeOfMembersIsNotSentBeforeRaftAsks(t *testing.T) {
	p := newPair(t)
	change := entries(10, 10, 1)
	change[0].Type = raft.LogConfiguration
	must(t, p.leader.config.Log.StoreLogs(change))
	got := p.deliver(t, &raft.AppendEntriesRequest{PrevLogEntry: 5, Entries: entries(6, 6, 0)}, 0)
	if last := lastIndex(got); last != 9 {
		t.Fatalf("got entries up to %d, want 9", last)
	}
}

func TestEntriesBeforeTheLogAreSkipped(t *testing.T) {
	got := newPair(t).deliver(t, &raft.AppendEntriesRequest{PrevLogEntry: 2, PrevLogTerm: 1, Entries: entries(3, 11, 1)}, 0)
	if got.PrevLogEntry != 0 || got.Entries[0].Index != 5 {
		t.Fatalf("got entries from %d, after %d", got.Entries[0].Index, got.PrevLogEntry)
	}
}

func TestASnapshotThatTheLogCoversIsNotInstalled(t *testing.T) {
	p := newPair(t)
	must(t, p.follower.config.Network.Listen(p.to.Addr))
	// Nothing reads the follower's Consumer, so only the transport can answer.
	request, response := &raft.InstallSnapshotRequest{Term: 1, LastLogIndex: 7, LastLogTerm: 1, Size: 4}, new(raft.InstallSnapshotResponse)
	if err := p.leader.InstallSnapshot(raft.ServerID(p.to.ID), p.to.RaftAddress(), request, response, strings.NewReader("data")); err != nil || !response.Success {
		t.Fatalf("got %+v and %v", response, err)
	}
}

func TestAFollowersCopyCountsOnlyBesideTheLeaders(t *testing.T) {
	p := newPair(t)
	log := p.leader.config.Log
	log.MayDefer = func() bool { return true }
	must(t, errors.Join(log.Close(), log.StoreLogs(entries(10, 10, 1)), p.follower.config.Network.Listen(p.to.Addr)))
	go func() {
		rpc := <-p.follower.Consumer()
		rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	}()
	request := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{Addr: []byte("n1/a")}, Term: 1, PrevLogEntry: 9, Entries: entries(10, 10, 1)}
	if err := p.leader.AppendEntries(raft.ServerID(p.to.ID), p.to.RaftAddress(), request, new(raft.AppendEntriesResponse)); !errors.Is(err, <-p.failures) {
		t.Fatalf("got %v, though the leader could not write the entry", err)
	}
}
