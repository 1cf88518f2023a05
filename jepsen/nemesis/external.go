package nemesis

import (
	"time"

	"quorill/internal/proxy"
	"quorill/internal/rig"
)

func externalFaults() []Fault {
	faults := []Fault{
		{Name: "isolate-leader", Summary: "the leader is cut off, with a minority of five", apply: isolateLeader},
		{Name: "one-way", Summary: "a node can send but not receive, or the reverse", apply: oneWay},
		{Name: "bridge", Summary: "two sides that only one node can both reach", apply: bridge},
		{Name: "delay", Summary: "each direction of each link is delayed by up to 250 ms", apply: delay},
		{Name: "reset", Summary: "all connections between nodes break, many times", apply: reset},
		{Name: "transfer", Summary: "several leadership transfers in a row", apply: transfer},
		{Name: "clock", Summary: "one node's clock jumps a year, either way", apply: jumpClock, NeedsFailpoints: true},
	}
	for i := range faults {
		faults[i].External = true
	}
	return faults
}

func (in *injection) cut(from, to []*rig.Node) {
	for _, a := range from {
		for _, b := range to {
			in.Network.Set(a.Index, b.Index, proxy.Fault{Cut: true})
		}
	}
}

func (in *injection) holdAndHeal() error {
	in.affect(in.Nodes...) // Which nodes can reach a leader depends on which is elected.
	in.hold()
	in.Network.Heal()
	return nil
}

// separate cuts the links between two sets of nodes, in both directions, for a while.
func (in *injection) separate(some, others []*rig.Node) error {
	in.addDetail("%s from %s", names(some...), names(others...))
	in.cut(some, others)
	in.cut(others, some)
	return in.holdAndHeal()
}

func isolateLeader(in *injection) error {
	some := in.minority(in.leader())
	some = some[:1+in.IntN(len(some))]
	return in.separate(some, in.Others(some...))
}

func oneWay(in *injection) error {
	from := []*rig.Node{in.leaderOrAny()}
	to := in.Others(from...)
	if in.IntN(2) == 0 {
		from, to = to, from
	}
	in.addDetail("nothing from %s to %s", names(from...), names(to...))
	in.cut(from, to)
	return in.holdAndHeal()
}

// bridge cuts the leader's side off from all other nodes but one, which can still reach both sides.
func bridge(in *injection) error {
	side := in.minority(in.leader())
	return in.separate(side, in.shuffled(in.Others(side...))[1:])
}

func delay(in *injection) error {
	most := time.Duration([]int{20, 100, 250}[in.IntN(3)]) * time.Millisecond
	in.addDetail("up to %s", most)
	for from := range in.Nodes {
		for to := range in.Nodes {
			in.Network.Set(from, to, proxy.Fault{Delay: in.between(0, most)})
		}
	}
	return in.holdAndHeal()
}

func reset(in *injection) error {
	times := 10 + in.IntN(20)
	in.addDetail("%d times", times)
	for range times {
		in.Network.Reset()
		rig.Sleep(in.ctx, in.between(20*time.Millisecond, 150*time.Millisecond))
	}
	return nil
}

func transfer(in *injection) error {
	var newLeaders []*rig.Node
	for range 2 + in.IntN(5) {
		next := in.oneOf(in.Nodes)
		reply, _ := in.oneOf(in.Nodes).Ask(in.ctx, 5*time.Second, "Q.TRANSFER", next.Name)
		if reply.Text == next.Name {
			newLeaders = append(newLeaders, next)
		}
		rig.Sleep(in.ctx, in.between(0, 300*time.Millisecond))
	}
	in.addDetail("to %s", names(newLeaders...))
	if newLeaders == nil {
		in.markMissed("none succeeded")
	}
	return nil
}

func jumpClock(in *injection) error {
	n := in.leaderOrAny()
	years := 2*in.IntN(2) - 1
	in.addDetail("%s by %+d year", n.Name, years)
	if err := n.SkewClock(time.Duration(years) * 365 * 24 * time.Hour); err != nil {
		return err
	}
	in.hold()
	in.hold()
	err := n.SkewClock(0)
	// Wait for the other nodes to read the corrected clock. Otherwise, after the next jump, they would see two wrong
	// clocks at once, which may be a majority.
	rig.Sleep(in.ctx, time.Second)
	return err
}
