package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/vitals"
	"quorill/fsm"
)

const (
	statusTimeout = time.Second

	errNotLeader peer.Refusal = "that node is not the leader"
)

func (n *Node) servePeers() {
	discovery.Serve(n.network, n.introduce)
	// This serves leader.Probe too.
	vitals.Probe.Serve(n.network, func(ctx context.Context, request vitals.Request) (vitals.Reading, error) {
		if n.raft.Get() == nil {
			// Its term is not loaded, and a term of zero would confirm a deposed leader.
			return vitals.Reading{}, errors.New("the node is starting")
		}
		return n.monitor.Answer(ctx, request)
	})
	rosterRPC.Serve(n.network, n.rosterHere)
	transferRPC.Serve(n.network, n.transferHere)
	addRPC.Serve(n.network, n.addHere)
	removeRPC.Serve(n.network, n.removeHere)
	dismissRPC.Serve(n.network, func(context.Context, struct{}) (none struct{}, err error) {
		n.dismiss()
		return none, nil
	})
	n.network.Handle(digestChannel, n.serveDigest)
}

// Report describes this node, with or without a leader.
func (n *Node) Report() member.Report {
	snapshot, _ := n.snapshots.Newest()
	roster, _ := n.KnownRoster()
	report := member.Report{
		ID: n.id, Cluster: n.network.Cluster(), Role: "follower", AppliedIndex: n.applied.Get(), SnapshotIndex: snapshot.Index,
		ClockMicros: n.config.Now().UnixMicro(), DiskShort: n.diskShort.Load(), Behaviour: fsm.BehaviourVersion,
		Draining: n.draining.Load(), ClientAddr: n.config.ClientAddr, AdvertisedMaster: roster.AdvertisedMaster,
	}
	report.FirstIndex, _ = n.log.Bounds()
	if r := n.raft.Get(); r != nil {
		_, leaderID := r.LeaderWithID()
		report.Role, report.Leader, report.Term = strings.ToLower(r.State().String()), member.ID(leaderID), r.CurrentTerm()
		report.LastIndex, report.CommitIndex = r.LastIndex(), max(r.CommitIndex(), report.AppliedIndex)
	}
	return report
}

// Status is the cluster as one node finds it.
type Status struct {
	Cluster string `json:"cluster"`
	// Leader is a name, or empty.
	Leader string `json:"leader"`
	Term   uint64 `json:"term"`
	// LastIndex ends the leader's log.
	LastIndex uint64 `json:"last_index"`
	// Behaviour is the behaviour version in force.
	Behaviour uint64 `json:"behaviour_version"`
	// Healthy is set if a majority of the voters follow one leader, and that is not stuck.
	Healthy bool `json:"healthy"`
	// Stuck says why the leader completes no writes, if it does not.
	Stuck   string         `json:"stuck,omitempty"`
	Members []MemberStatus `json:"members"`
}

// MemberStatus is one member's part of a Status.
type MemberStatus struct {
	Name string    `json:"name"`
	ID   member.ID `json:"id"`
	// Role is "leader", "follower", "candidate", "unreachable", or "deposed" for a leader
	// that has yet to learn of a later one.
	Role         string `json:"role"`
	Voter        bool   `json:"voter"`
	PeerAddr     string `json:"peer_addr"`
	ClientAddr   string `json:"client_addr"`
	AppliedIndex uint64 `json:"applied_index"`
	// Behind counts the committed log entries that it has yet to apply.
	Behind    uint64 `json:"behind"`
	DiskShort bool   `json:"disk_short"`
	// Behaviour is the newest behaviour version that its build has.
	Behaviour uint64 `json:"behaviour_version"`
	// Problem says that its disk hangs, or why it is much slower than another member.
	Problem string `json:"problem,omitempty"`
	Error   string `json:"error,omitempty"`
}

// askAll calls ask for every member at once, and returns the results in order.
func askAll[T any](members member.List, ask func(member.Member) (T, error)) ([]T, []error) {
	results, errs := make([]T, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { results[i], errs[i] = ask(m) })
	}
	asking.Wait()
	return results, errs
}

func (n *Node) membersByName() member.List {
	members := n.members()
	slices.SortStableFunc(members, func(a, b member.Member) int { return strings.Compare(a.ID.Name(), b.ID.Name()) })
	return members
}

// Status asks every member directly, so it works without a leader.
func (n *Node) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	members := n.membersByName()
	reports, errs := askAll(members, func(m member.Member) (vitals.Reading, error) {
		if m.ID == n.id {
			return n.monitor.Own(), nil
		}
		return vitals.Probe.Call(ctx, n.network, m, vitals.Request{Vitals: true})
	})
	var leading member.Report
	committed, term := uint64(0), uint64(0)
	for _, r := range reports {
		committed, term = max(committed, r.CommitIndex), max(term, r.Term)
		if r.Role == "leader" && r.Term > leading.Term {
			leading = r.Report
		}
	}
	status := Status{Cluster: n.network.Cluster(), Leader: leading.ID.Name(), Term: term, LastIndex: leading.LastIndex,
		Behaviour: n.machine.Progress().Behaviour, Members: []MemberStatus{}}
	following := 0
	for i, m := range members {
		r := reports[i]
		s := MemberStatus{
			Name: m.ID.Name(), ID: m.ID, Role: r.Role, Voter: m.Voter, PeerAddr: n.network.Address(m),
			ClientAddr: r.ClientAddr, AppliedIndex: r.AppliedIndex, Behind: committed - r.AppliedIndex, DiskShort: r.DiskShort, Behaviour: r.Behaviour,
			Problem: r.Vitals.Problem(),
		}
		if r.Role == "leader" && r.Term < leading.Term {
			s.Role = "deposed"
		}
		if errs[i] != nil {
			s.Role, s.Behind, s.Error = "unreachable", 0, errs[i].Error()
		} else if m.Voter && leading.ID != "" && r.Leader == leading.ID {
			following++
		}
		status.Members = append(status.Members, s)
	}
	status.Stuck = n.monitor.Service().Stopped
	status.Healthy = following >= members.Quorum() && status.Stuck == ""
	return status
}
