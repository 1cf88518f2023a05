package cluster

import (
	"context"

	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// Upgraded reports whether this node has seen the cluster take up its build's behaviour version.
func (n *Node) Upgraded() bool { return n.machine.Progress().Behaviour >= fsm.BehaviourVersion }

// CheckUpgrade gives the leader a write at which to raise the behaviour version. An
// error is command.ErrNotUpgraded or forward.ErrClusterDown.
func (n *Node) CheckUpgrade() error {
	ctx, cancel := context.WithTimeout(n.ctx, forward.Patience)
	defer cancel()
	harmless := fsm.Commands{Protocol: resp.RESP2}
	harmless.Add([][]byte{[]byte("time")})
	err := n.WriteAndSync(ctx, harmless)
	if err == nil && !n.Upgraded() {
		err = command.ErrNotUpgraded
	}
	return err
}
