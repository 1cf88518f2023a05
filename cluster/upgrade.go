package cluster

import (
	"context"

	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// Upgraded reports whether this node has seen the cluster take up a behaviour version.
func (n *Node) Upgraded(to uint64) bool { return n.machine.Progress().Behaviour >= to }

// CheckUpgrade gives the leader a write at which to raise the behaviour version. An
// error is command.ErrNotUpgraded or forward.ErrClusterDown.
func (n *Node) CheckUpgrade(to uint64) error {
	ctx, cancel := context.WithTimeout(n.ctx, forward.CommandTimeout)
	defer cancel()
	harmless := fsm.Commands{Protocol: resp.RESP2}
	harmless.Add([][]byte{[]byte("time")})
	err := n.WriteAndSync(ctx, harmless)
	if err == nil && !n.Upgraded(to) {
		err = command.ErrNotUpgraded
	}
	return err
}
