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

// sendTimeoutNow has a follower start an election at once, which the others accept although
// they know a leader. It bypasses this node's Raft, so it works while the disk hangs.
func (n *Node) sendTimeoutNow(to member.Member) error {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.transport.LocalAddr())}
	request := &raft.TimeoutNowRequest{RPCHeader: header}
	return n.transport.TimeoutNow(raft.ServerID(to.ID), to.RaftAddress(), request, new(raft.TimeoutNowResponse))
}
