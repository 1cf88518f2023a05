package nemesis

import (
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// SlowSync is what a slow disk adds to each sync.
const SlowSync = 100 * time.Millisecond

// partialFaults leave a node running, but unable to do its work in time.
func partialFaults() []Fault {
	return []Fault{
		{Name: "hung-disk", Summary: "no sync returns, on the leader or a follower", NeedsSyncGates: true, bounded: true, apply: hungDisk},
		{Name: "hung-all", Summary: "no sync returns on any node, which health checks must show", NeedsSyncGates: true, apply: hungAll},
		{Name: "slow-disk", Summary: "each sync takes 100 ms longer, on the leader or a follower", NeedsSyncGates: true, bounded: true, apply: slowDisk},
		{Name: "starve", Summary: "a node runs for 5 ms in every 100", bounded: true, apply: starve},
		{Name: "throttle", Summary: "one node's links, or all, carry 4 MB/s during a 15 MB append", bounded: true, setsLinks: true, apply: throttle},
		{Name: "black-hole", Summary: "the kernel drops all packets between a node and its peers", NeedsNamespaces: true, bounded: true, apply: blackHole},
	}
}

// impair chooses the node for a partial fault.
func (t *turn) impair() *rig.Node {
	n, role := t.leader(), "the leader"
	if t.IntN(3) == 0 {
		n, role = t.oneOf(t.Others(n)), "a follower"
	}
	t.note("%s, %s", n.Name, role)
	t.reach(n)
	return n
}

func hungDisk(t *turn) error {
	n := t.impair()
	n.Syncs.Hang()
	defer n.Syncs.Heal()
	t.holdUntilServed()
	return nil
}

func hungAll(t *turn) error {
	t.reach(t.Nodes...)
	for _, n := range t.Nodes {
		n.Syncs.Hang()
		defer n.Syncs.Heal()
	}
	// The last seconds are those in which the health checks are judged.
	rig.Sleep(t.ctx, history.MaxPause+2*time.Second)
	return nil
}

// holdForHandover gives a slow leader the time to notice and give way, in most turns.
func (t *turn) holdForHandover() { rig.Sleep(t.ctx, t.between(3*time.Second, 6*time.Second)) }

func slowDisk(t *turn) error {
	n := t.impair()
	n.Syncs.Slow(SlowSync)
	defer n.Syncs.Heal()
	t.holdForHandover()
	return nil
}

func starve(t *turn) error {
	heal := t.impair().Starve()
	defer heal()
	t.holdForHandover()
	return nil
}

func blackHole(t *turn) error {
	heal, err := t.impair().BlackHole()
	if err != nil {
		return err
	}
	t.holdUntilServed()
	return heal()
}
