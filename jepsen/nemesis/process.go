package nemesis

import (
	"syscall"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

func processFaults() []Fault {
	return []Fault{
		{Name: "kill-leader", Summary: "SIGKILL of the leader", bounded: true, apply: func(t *turn) error { return t.stop(syscall.SIGKILL, t.leader()) }},
		{Name: "kill-minority", Summary: "SIGKILL of a minority", apply: func(t *turn) error { return t.stop(syscall.SIGKILL, t.minority(t.target())...) }},
		{Name: "kill-all", Summary: "SIGKILL of every node", apply: func(t *turn) error { return t.stop(syscall.SIGKILL, t.Nodes...) }},
		{Name: "terminate", Summary: "SIGTERM of a node", apply: func(t *turn) error { return t.stop(syscall.SIGTERM, t.target()) }},
		{Name: "freeze-leader", Summary: "SIGSTOP of the leader, past an election", bounded: true, apply: func(t *turn) error { return t.freeze(t.leader()) }},
		{Name: "freeze-repeat", Summary: "SIGSTOP of three leaders in a row, each until it is replaced", apply: freezeRepeatedly},
		{Name: "freeze-minority", Summary: "SIGSTOP of a minority", apply: func(t *turn) error { return t.freeze(t.minority(t.oneOf(t.Nodes))...) }},
		{Name: "freeze-kill", Summary: "SIGSTOP of a minority, and later SIGKILL", apply: func(t *turn) error { return t.freezeAndKill(t.minority(t.oneOf(t.Nodes))...) }},
	}
}

func (t *turn) stop(s syscall.Signal, nodes ...*rig.Node) error {
	t.note("%s", names(nodes...))
	t.reach(nodes...)
	rig.Stop(s, nodes...)
	return t.restart(nodes)
}

// restart brings nodes back in any order, sometimes before they have been missed.
func (t *turn) restart(nodes []*rig.Node) error {
	if t.IntN(3) > 0 {
		t.holdUntilServed()
	}
	for _, n := range t.shuffled(nodes) {
		if err := n.Start(); err != nil {
			return err
		}
		rig.Sleep(t.ctx, t.between(0, 400*time.Millisecond))
	}
	return nil
}

func (t *turn) freeze(nodes ...*rig.Node) error {
	t.note("%s", names(nodes...))
	t.reach(nodes...)
	for _, n := range nodes {
		n.Freeze()
		defer n.Thaw()
	}
	t.holdUntilServed()
	return nil
}

// freezeRepeatedly makes the most of the moment after a thaw, in which a leader that has
// been replaced may not know it yet.
func freezeRepeatedly(t *turn) error {
	// In this time, clients send the frozen node reads that must see its successor's writes.
	const queueingTime = 150 * time.Millisecond
	for range 3 {
		n := t.leader()
		t.note("%s", n.Name)
		t.reach(n)
		n.Freeze()
		takesWrite(t.ctx, t.oneOf(t.Others(n)), history.MaxPause)
		rig.Sleep(t.ctx, queueingTime)
		n.Thaw()
		takesWrite(t.ctx, n, history.MaxPause)
	}
	return nil
}

// freezeAndKill never lets the nodes send the late replies that a thaw would bring, so
// whatever was handed to their clients meanwhile shows as lost.
func (t *turn) freezeAndKill(nodes ...*rig.Node) error {
	for _, n := range nodes {
		n.Freeze()
	}
	t.hold()
	return t.stop(syscall.SIGKILL, nodes...)
}
