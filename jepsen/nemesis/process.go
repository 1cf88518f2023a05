package nemesis

import (
	"syscall"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

func processFaults() []Fault {
	return []Fault{
		{Name: "kill-leader", Summary: "SIGKILL of the leader", bounded: true, apply: killLeader},
		{Name: "kill-minority", Summary: "SIGKILL of a minority", apply: killMinority},
		{Name: "kill-all", Summary: "SIGKILL of every node", apply: killAll},
		{Name: "terminate", Summary: "SIGTERM of a node", apply: terminate},
		{Name: "freeze-leader", Summary: "SIGSTOP of the leader, past an election", bounded: true, apply: freezeLeader},
		{
			Name:    "freeze-repeat",
			Summary: "SIGSTOP of three leaders in a row, each until it is replaced",
			apply:   freezeRepeatedly,
		},
		{Name: "freeze-minority", Summary: "SIGSTOP of a minority", apply: freezeMinority},
		{Name: "freeze-kill", Summary: "SIGSTOP of a minority, and later SIGKILL", apply: freezeAndKill},
	}
}

func killLeader(in *injection) error { return in.stop(syscall.SIGKILL, in.leader()) }

func killMinority(in *injection) error {
	return in.stop(syscall.SIGKILL, in.minority(in.leaderOrAny())...)
}

func killAll(in *injection) error { return in.stop(syscall.SIGKILL, in.Nodes...) }

func terminate(in *injection) error { return in.stop(syscall.SIGTERM, in.leaderOrAny()) }

func freezeLeader(in *injection) error { return in.freeze(in.leader()) }

func freezeMinority(in *injection) error { return in.freeze(in.minority(in.oneOf(in.Nodes))...) }

// stop signals the nodes, and later starts them again.
func (in *injection) stop(s syscall.Signal, nodes ...*rig.Node) error {
	in.addDetail("%s", names(nodes...))
	in.affect(nodes...)
	rig.Stop(s, nodes...)
	return in.restart(nodes)
}

// restart starts nodes in a random order. One time in three it does so at once, perhaps before the others have noticed.
func (in *injection) restart(nodes []*rig.Node) error {
	if in.IntN(3) > 0 {
		in.holdUntilServed()
	}
	for _, n := range in.shuffled(nodes) {
		if err := n.Start(); err != nil {
			return err
		}
		rig.Sleep(in.ctx, in.between(0, 400*time.Millisecond))
	}
	return nil
}

func (in *injection) freeze(nodes ...*rig.Node) error {
	in.addDetail("%s", names(nodes...))
	in.affect(nodes...)
	for _, n := range nodes {
		n.Freeze()
		defer n.Thaw()
	}
	in.holdUntilServed()
	return nil
}

// freezeRepeatedly looks for stale reads. They are likeliest in the moment after a thaw, when a leader that has been
// replaced may not know it yet, so it brings about several such moments.
func freezeRepeatedly(in *injection) error {
	// In this time, clients send the frozen node reads that must see its successor's writes.
	const queueingTime = 150 * time.Millisecond
	for range 3 {
		n := in.leader()
		in.addDetail("%s", n.Name)
		in.affect(n)
		n.Freeze()
		takesWrite(in.ctx, in.oneOf(in.Others(n)), history.MaxPause)
		rig.Sleep(in.ctx, queueingTime)
		n.Thaw()
		takesWrite(in.ctx, n, history.MaxPause)
	}
	return nil
}

// freezeAndKill never lets the nodes send the late replies that a thaw would bring. So any job that was handed to their
// clients while they were frozen shows as lost.
func freezeAndKill(in *injection) error {
	nodes := in.minority(in.oneOf(in.Nodes))
	for _, n := range nodes {
		n.Freeze()
	}
	in.hold()
	return in.stop(syscall.SIGKILL, nodes...)
}
