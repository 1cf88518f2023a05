package raftlog_test

import (
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/raftlog"
)

// A voter is a real Raft node that is started afresh for each request.
type voter struct {
	t    *testing.T
	path string
}

func voterConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = "voter"
	config.LogOutput = io.Discard
	// It must not stand for election itself.
	config.HeartbeatTimeout = time.Hour
	config.ElectionTimeout = time.Hour
	return config
}

// newVoter returns a voter whose log has one entry, of term 1.
func newVoter(t *testing.T) voter {
	v := voter{t, filepath.Join(t.TempDir(), "raft.db")}
	l, err := raftlog.Create(v.path, func(err error) { t.Error(err) })
	must(t, err)
	var members raft.Configuration
	for _, name := range []string{"voter", "stale", "current"} {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(name)})
	}
	must(t, raft.BootstrapCluster(voterConfig(), l, l, raft.NewInmemSnapshotStore(), nil, members))
	must(t, l.Close())
	return v
}

// grants asks for the vote, for a candidate with one entry from each term up to lastEntry.
func (v voter) grants(candidate string, term, lastEntry uint64, store func(*raftlog.Log) raft.StableStore) bool {
	l := open(v.t, v.path)
	addr, own := raft.NewInmemTransport("voter")
	_, other := raft.NewInmemTransportWithTimeout(raft.ServerAddress(candidate), time.Minute)
	other.Connect(addr, own)
	r, err := raft.NewRaft(voterConfig(), &raft.MockFSM{}, l, store(l), raft.NewInmemSnapshotStore(), own)
	must(v.t, err)
	request := raft.RequestVoteRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(candidate), Addr: []byte(candidate)},
		Term:      term, LastLogIndex: lastEntry, LastLogTerm: lastEntry,
	}
	var response raft.RequestVoteResponse
	must(v.t, other.RequestVote("voter", addr, &request, &response))
	must(v.t, r.Shutdown().Error())
	must(v.t, l.Close())
	return response.Granted
}

func healthy(l *raftlog.Log) raft.StableStore { return l }

// A crashingStore never gets as far as the second write of a vote.
type crashingStore struct{ *raftlog.Log }

func crashing(l *raftlog.Log) raft.StableStore { return crashingStore{l} }

func (s crashingStore) Set([]byte, []byte) error {
	// Storing any other value rewrites the record that holds the vote.
	return errors.Join(s.Log.Set([]byte("other"), []byte("value")), errors.New("crashed"))
}

func TestACrashInTheMiddleOfAVoteGrantsNoStaleCandidate(t *testing.T) {
	v := newVoter(t)
	if !v.grants("stale", 2, 1, healthy) {
		t.Fatal("a candidate with the whole log was refused")
	}
	l := open(v.t, v.path)
	must(t, l.StoreLogs(entries(2, 2, 2)))
	must(t, l.Close())

	if v.grants("current", 3, 2, crashing) {
		t.Fatal("a vote that was not stored was granted")
	}
	if v.grants("stale", 3, 1, healthy) {
		t.Fatal("a candidate that lacks an entry was granted the vote")
	}
	if !v.grants("current", 3, 2, healthy) {
		t.Fatal("the interrupted vote cannot be cast again")
	}
	if v.grants("stale", 3, 2, healthy) {
		t.Fatal("two candidates were granted the vote in one term")
	}
}
