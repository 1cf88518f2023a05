package replica

import (
	"context"

	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// Behaviour returns the behaviour version in force, as of the last log entry that was applied here.
func (r *Replica) Behaviour() uint64 { return r.storage.Machine.Progress().Behaviour }

// Upgraded reports whether this replica has seen the cluster take up a behaviour version.
func (r *Replica) Upgraded(to uint64) bool { return r.Behaviour() >= to }

// CheckUpgrade returns nil if the cluster has a behaviour version, or can take it up now. The
// leader raises the version only with a log entry, so this writes a harmless one. An error is
// command.ErrNotUpgraded or forward.ErrClusterDown.
func (r *Replica) CheckUpgrade(to uint64) error {
	ctx, cancel := context.WithTimeout(r.ctx, forward.CommandTimeout)
	defer cancel()
	harmless := fsm.Commands{Protocol: resp.RESP2}
	harmless.Add([][]byte{[]byte("time")})
	if err := r.Origin.WriteAndSync(ctx, harmless); err != nil {
		return err
	}
	if !r.Upgraded(to) {
		return command.ErrNotUpgraded
	}
	return nil
}
