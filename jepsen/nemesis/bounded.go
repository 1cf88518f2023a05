package nemesis

import (
	"slices"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// injectBounded applies a fault so that the bounds on service can be checked: to a healthy cluster, with no other fault
// at the same time.
func (in *injection) injectBounded(f Fault) error {
	in.externalFault.Lock()
	defer in.externalFault.Unlock()
	if err := in.Recover(in.ctx); err != nil {
		return err
	}
	in.record.Bounded = true
	err := in.inject(f)
	// The next fault must not hit a probe that is judged under this one.
	rig.Await(in.ctx, history.MaxPause+2*time.Second, func() bool { return in.History.ProbesHaveEnded(in.record.End) })
	return err
}

// holdUntilServed is hold, but a bounded fault also lasts until an unaffected node takes writes, or until that is
// overdue. Healing sooner would hide a cluster that cannot serve while the fault lasts.
func (in *injection) holdUntilServed() {
	overdue := time.Now().Add(history.MaxPause + 2*time.Second)
	in.hold()
	spared := slices.IndexFunc(in.Nodes, func(n *rig.Node) bool { return in.record.Nodes&(1<<n.Index) == 0 })
	if !in.record.Bounded || spared < 0 {
		return
	}
	rig.Await(in.ctx, time.Until(overdue), func() bool {
		return takesWrite(in.ctx, in.Nodes[spared], time.Until(overdue))
	})
}
