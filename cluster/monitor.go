package cluster

import (
	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/vitals"
)

func (n *Node) newMonitor() *vitals.Monitor {
	return vitals.New(vitals.Config{
		Self: n.id, Network: n.network, RaftLog: n.log, Members: n.members, Report: n.Report,
		Transfer: n.transferHere, TimeoutNow: n.sendTimeoutNow, Log: n.config.Log,
	})
}

// correctIfHung returns the leader that the other nodes follow, if this one's disk hangs and
// theirs is later than known. Raft cannot learn of a term that it cannot store, but commands
// can still be forwarded, and Sentinel clients sent elsewhere.
func (n *Node) correctIfHung(known member.Leader) member.Leader {
	own, newest := n.monitor.Own(), n.monitor.Leader()
	leader, listed := n.members().Find(newest.ID)
	if !own.Vitals.Hung() || newest.Term <= own.Term || !listed || leader.ID == n.id {
		return known
	}
	return member.Leader{Member: member.Member{ID: leader.ID, Addr: leader.Addr}, Term: newest.Term}
}

// sendTimeoutNow has a follower start an election at once, which the others accept although
// they know a leader. It bypasses this node's Raft, so it works while the disk hangs.
func (n *Node) sendTimeoutNow(to member.Member) error {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.transport.LocalAddr())}
	request := &raft.TimeoutNowRequest{RPCHeader: header}
	return n.transport.TimeoutNow(raft.ServerID(to.ID), to.RaftAddress(), request, new(raft.TimeoutNowResponse))
}
