package nemesis

import (
	"slices"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// takeBounded applies a fault so that the bounds on service can be checked: to a whole
// cluster, with no other fault beside it.
func (t *turn) takeBounded(f Fault) error {
	t.outside.Lock()
	defer t.outside.Unlock()
	if err := t.Settle(t.ctx); err != nil {
		return err
	}
	t.record.Bounded = true
	err := t.take(f)
	// The next fault must not hit a probe that is judged under this one.
	rig.Await(t.ctx, history.MaxPause+2*time.Second, func() bool { return t.History.ProbesHaveEnded(t.record.End) })
	return err
}

// holdUntilServed holds a fault until the nodes that it spares take writes, or until that
// is overdue. Healing sooner would hide a cluster that cannot get over it.
func (t *turn) holdUntilServed() {
	overdue := time.Now().Add(history.MaxPause + 2*time.Second)
	t.hold()
	spared := slices.IndexFunc(t.Nodes, func(n *rig.Node) bool { return t.record.Nodes&(1<<n.Index) == 0 })
	if !t.record.Bounded || spared < 0 {
		return
	}
	rig.Await(t.ctx, time.Until(overdue), func() bool { return takesWrite(t.ctx, t.Nodes[spared], time.Until(overdue)) })
}
