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
		{
			Name:           "hung-disk",
			Summary:        "no sync returns, on the leader or a follower",
			NeedsSyncGates: true,
			bounded:        true,
			apply:          hungDisk,
		},
		{
			Name:           "hung-all",
			Summary:        "no sync returns on any node, which health checks must show",
			NeedsSyncGates: true,
			apply:          hungAll,
		},
		{
			Name:           "slow-disk",
			Summary:        "each sync takes 100 ms longer, on the leader or a follower",
			NeedsSyncGates: true,
			bounded:        true,
			apply:          slowDisk,
		},
		{Name: "starve", Summary: "a node runs for 5 ms in every 100", bounded: true, apply: starve},
		{
			Name:      "throttle",
			Summary:   "one node's links, or all, carry 4 MB/s during a 15 MB append",
			bounded:   true,
			setsLinks: true,
			apply:     throttle,
		},
		{
			Name:            "black-hole",
			Summary:         "the kernel drops all packets between a node and its peers",
			NeedsNamespaces: true,
			bounded:         true,
			apply:           blackHole,
		},
	}
}

// chooseImpaired chooses the node for a partial fault: the leader two times in three, and otherwise a follower.
func (in *injection) chooseImpaired() *rig.Node {
	n := in.leader()
	role := "the leader"
	if in.IntN(3) == 0 {
		n = in.oneOf(in.Others(n))
		role = "a follower"
	}
	in.addDetail("%s, %s", n.Name, role)
	in.affect(n)
	return n
}

func hungDisk(in *injection) error {
	n := in.chooseImpaired()
	n.Syncs.Hang()
	defer n.Syncs.Heal()
	in.holdUntilServed()
	return nil
}

func hungAll(in *injection) error {
	in.affect(in.Nodes...)
	for _, n := range in.Nodes {
		n.Syncs.Hang()
		defer n.Syncs.Heal()
	}
	// The last seconds are those in which the health checks are judged.
	rig.Sleep(in.ctx, history.MaxPause+2*time.Second)
	return nil
}

// holdForHandover gives a slow leader the time to notice and give way, most of the time.
func (in *injection) holdForHandover() { rig.Sleep(in.ctx, in.between(3*time.Second, 6*time.Second)) }

func slowDisk(in *injection) error {
	n := in.chooseImpaired()
	n.Syncs.Slow(SlowSync)
	defer n.Syncs.Heal()
	in.holdForHandover()
	return nil
}

func starve(in *injection) error {
	heal := in.chooseImpaired().Starve()
	defer heal()
	in.holdForHandover()
	return nil
}

func blackHole(in *injection) error {
	heal, err := in.chooseImpaired().BlackHole()
	if err != nil {
		return err
	}
	in.holdUntilServed()
	return heal()
}
