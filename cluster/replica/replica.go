// Package replica runs one node's copy of one Raft group: Raft itself, the log, the snapshots and
// the state machine, with the goroutines that keep them going.
//
//	Storage         the log, the snapshots and the state machine, opened and closed together
//	Replica         starts Raft, and is what the rest of the node sees
//	applier         the apply loop, which runs committed log entries and hands out the results
//	leaderTracker   follows who leads, and holds a leader.Leadership while this node does
//	upkeep          takes snapshots, compacts the log and frees deleted data
//	timerLoop       on the leader, writes to the log what the passing of time calls for
//
// Commands enter through Replica.Origin; package forward describes their way from there.
//
// A replica must not assume that it is the only one in its process. So it owns nothing of the
// process: its directory, the network, the clock, the state of the disk, the node's health and its
// subscribers all come from outside. It does not decide who its members are, either; that is the
// job of package membership.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/transport"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
)

// Health is what a replica needs to know of the health of its node and of the others.
// A *vitals.Monitor provides it.
type Health interface {
	// MayStand reports whether this node should seek election now.
	MayStand() bool
	// Own is this node's reading, and Of gives any member's vitals.
	Own() vitals.Reading
	Of(member.ID) vitals.Vitals
	// Leader is the newest leader that this node or another knows of.
	Leader() member.Leader
	// NoteLongWork says that this node is advancing through a long log entry.
	NoteLongWork()
}

// Config is what a replica is given by its node.
type Config struct {
	Self    member.ID
	Network *peer.Network
	Health  Health
	Log     *slog.Logger
	// Now is the wall clock.
	Now func() time.Time
	// DiskShort reports whether the disk is nearly full.
	DiskShort func() bool
	// Draining reports whether the node is about to stop, and so should not lead.
	Draining func() bool
	// SnapshotBytes of new log start a snapshot.
	SnapshotBytes int64

	// Publish is given each log entry's pub/sub messages, from the apply loop.
	Publish func([]command.Message)
	// OnSnapshotInstalled is called when the state has jumped over log entries, and their messages.
	OnSnapshotInstalled func()
	// OnCutOff is called once there has been no leader for forward.CommandTimeout.
	OnCutOff func()

	// Fail is given an error after which the replica must take no further part. It must cut the
	// replica off from its peers and end its context before it returns.
	Fail func(error)
	// Err returns the first error that Fail was given, from whatever source, or nil.
	Err func() error
}

// A Replica is one member of one Raft group. Its life is New, Replay, Start once it has a cluster,
// and Close. Its other methods may be called before Start, and then know no members and no leader.
type Replica struct {
	// Origin takes the commands of this node's clients. The owner must call its Run.
	Origin *forward.Origin
	// Marks gives views of the state at agreed points in the log.
	Marks *Marks

	config  Config
	storage *Storage
	applier *applier
	// replication is the progress of log entries over slow links, to or from this node.
	replication peer.Progress

	// transport is set by Start, before raft.
	transport *transport.Transport
	// raft holds nil until Start.
	raft watch.Value[*raft.Raft]
	// leader is who leads, as far as this node knows.
	leader watch.Value[member.Leader]
	// leadership holds nil unless this node leads, and has applied its first entry as leader.
	leadership watch.Value[*leader.Leadership]

	ctx     context.Context
	running sync.WaitGroup
}

// New returns a replica on open storage. It works until ctx ends.
func New(ctx context.Context, config Config, storage *Storage) *Replica {
	r := &Replica{Marks: newMarks(storage.Machine), config: config, storage: storage, ctx: ctx}
	forwarding := forward.Config{
		Self: config.Self, Network: config.Network, Machine: storage.Machine,
		Leader: &r.leader, Leadership: &r.leadership, Applied: &storage.applied, Replication: &r.replication,
		Term: r.currentTerm, Healthy: func() bool { return config.Health.Own().Vitals.Healthy() },
		Fatal: config.Fail, CutOff: config.OnCutOff,
	}
	r.Origin = forward.NewOrigin(ctx, forwarding)
	storage.Machine.OnLongWork = func() {
		r.Origin.NoteLongWork()
		config.Health.NoteLongWork()
	}
	r.applier = &applier{config: config, storage: storage, origin: r.Origin, leadership: &r.leadership, marks: r.Marks}
	forward.Serve(forwarding)
	leader.ServeTermChecks(config.Network, r.currentTerm)
	return r
}

// Replay applies the log entries that are known to be committed. Call it before the node answers
// any peer. If this were left to Raft, a follower would look healthy while it was too busy to
// answer its leader.
func (r *Replica) Replay() error {
	log := r.storage.Log
	for index := r.storage.applied.Get() + 1; index <= log.Committed.Load() && r.config.Err() == nil; index++ {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil {
			return err
		}
		if entry.Type == raft.LogCommand {
			r.applier.Apply(&entry)
		}
	}
	return r.config.Err()
}

// Close stops Raft, and leaves the storage open. The replica's context must have ended, and the
// network must be closed.
func (r *Replica) Close() error {
	// All that waits on one of Raft's futures must end first. After a shutdown, a future may
	// never resolve.
	r.running.Wait()
	if consensus := r.raft.Get(); consensus != nil {
		return consensus.Shutdown().Error() // which closes the transport
	}
	if r.transport != nil {
		return r.transport.Close()
	}
	return nil
}

// Started reports whether Raft is running.
func (r *Replica) Started() bool { return r.raft.Get() != nil }

// Members returns the newest membership that this replica knows, which may not be committed.
func (r *Replica) Members() member.List {
	if consensus := r.raft.Get(); consensus != nil {
		return member.Of(consensus)
	}
	return nil
}

// Report fills in the fields of a member.Report that describe the replica. It does not wait for
// Raft's main loop or for the disk.
func (r *Replica) Report() member.Report {
	snapshot, _ := r.storage.Snapshots.Newest()
	report := member.Report{
		ID: r.config.Self, Role: "follower", Behaviour: fsm.BehaviourVersion,
		AppliedIndex: r.storage.applied.Get(), SnapshotIndex: snapshot.Index,
	}
	report.FirstIndex, _ = r.storage.Log.Bounds()
	if consensus := r.raft.Get(); consensus != nil {
		_, leaderID := consensus.LeaderWithID()
		report.Role = strings.ToLower(consensus.State().String())
		report.Leader = member.ID(leaderID)
		report.Term = consensus.CurrentTerm()
		report.LastIndex = consensus.LastIndex()
		report.CommitIndex = max(consensus.CommitIndex(), report.AppliedIndex)
	}
	return report
}

// FollowerLag returns, by name, how many log entries each follower has yet to store. It is empty
// unless this node leads.
func (r *Replica) FollowerLag() map[string]uint64 {
	members := r.Members()
	report := r.Report()
	lag := map[string]uint64{}
	if r.Leadership() == nil {
		return lag
	}
	for _, m := range members {
		if m.ID != r.config.Self {
			stored := r.transport.Followers.Position(m.ID, report.Term).Stored
			lag[m.ID.Name()] = report.LastIndex - min(report.LastIndex, stored)
		}
	}
	return lag
}

// ErrNotLeader answers a request that only the leader can serve.
const ErrNotLeader peer.Refusal = "that node is not the leader"

const notLeaderRetryPause = 100 * time.Millisecond

// Leader gives who leads, as far as this node knows. Callers may watch it, and must not set it.
func (r *Replica) Leader() *watch.Value[member.Leader] { return &r.leader }

// Leadership returns nil unless this node leads.
func (r *Replica) Leadership() *leader.Leadership { return r.leadership.Get() }

// AwaitLeader returns the leader, once there is one. An error is forward.ErrClusterDown.
func (r *Replica) AwaitLeader(ctx context.Context) (member.Member, error) {
	current, err := r.leader.Await(ctx, func(l member.Leader) bool { return l.ID != "" })
	if err != nil {
		return member.Member{}, forward.ErrClusterDown
	}
	return current.Member, nil
}

// HandOver transfers this node's leadership to the named voter or, if name is empty, to any.
// It returns that voter, or ErrNotLeader.
func (r *Replica) HandOver(ctx context.Context, name string) (member.ID, error) {
	leadership := r.Leadership()
	if leadership == nil {
		return "", ErrNotLeader
	}
	return leadership.Handover.Transfer(ctx, name)
}

// CallLeader makes a call on whichever node leads the group. If that is this node, it calls local,
// which should be the RPC's handler. It tries again for as long as the answer is ErrNotLeader.
func CallLeader[Request, Response any](ctx context.Context, r *Replica, rpc peer.RPC[Request, Response],
	local func(context.Context, Request) (Response, error), request Request,
) (response Response, err error) {
	for {
		current, err := r.AwaitLeader(ctx)
		if err != nil {
			return response, err
		}
		if current.ID == r.config.Self {
			response, err = local(ctx, request)
		} else {
			response, err = rpc.Call(ctx, r.config.Network, current, request)
		}
		if !errors.Is(err, ErrNotLeader) || !watch.Pause(ctx, notLeaderRetryPause) {
			return response, err
		}
	}
}
