package nemesis

import (
	"time"

	"quorill/internal/proxy"
	"quorill/internal/rig"
)

func outsideFaults() []Fault {
	faults := []Fault{
		{Name: "isolate-leader", Summary: "the leader is cut off, with a minority of five", apply: isolateLeader},
		{Name: "one-way", Summary: "a node can send but not receive, or the reverse", apply: oneWay},
		{Name: "bridge", Summary: "two sides that only one node can both reach", apply: bridge},
		{Name: "delay", Summary: "each direction of each link is delayed by up to 250 ms", apply: delay},
		{Name: "reset", Summary: "all connections between nodes break, many times", apply: reset},
		{Name: "transfer", Summary: "several leadership transfers in a row", apply: transfer},
		{Name: "clock", Summary: "one node's clock jumps a year, either way", apply: jumpClock, NeedsHooks: true},
	}
	for i := range faults {
		faults[i].Outside = true
	}
	return faults
}

func (t *turn) cut(from, to []*rig.Node) {
	for _, a := range from {
		for _, b := range to {
			t.Network.Set(a.Index, b.Index, proxy.Fault{Cut: true})
		}
	}
}

func (t *turn) holdAndHeal() error {
	t.reach(t.Nodes...) // who can reach a leader depends on who that turns out to be
	t.hold()
	t.Network.Heal()
	return nil
}

func (t *turn) separate(some, others []*rig.Node) error {
	t.note("%s from %s", names(some...), names(others...))
	t.cut(some, others)
	t.cut(others, some)
	return t.holdAndHeal()
}

func isolateLeader(t *turn) error {
	some := t.minority(t.leader())
	some = some[:1+t.IntN(len(some))]
	return t.separate(some, t.Others(some...))
}

func oneWay(t *turn) error {
	from := []*rig.Node{t.target()}
	to := t.Others(from...)
	if t.IntN(2) == 0 {
		from, to = to, from
	}
	t.note("nothing from %s to %s", names(from...), names(to...))
	t.cut(from, to)
	return t.holdAndHeal()
}

func bridge(t *turn) error {
	side := t.minority(t.leader())
	return t.separate(side, t.shuffled(t.Others(side...))[1:])
}

func delay(t *turn) error {
	most := time.Duration([]int{20, 100, 250}[t.IntN(3)]) * time.Millisecond
	t.note("up to %s", most)
	for from := range t.Nodes {
		for to := range t.Nodes {
			t.Network.Set(from, to, proxy.Fault{Delay: t.between(0, most)})
		}
	}
	return t.holdAndHeal()
}

func reset(t *turn) error {
	times := 10 + t.IntN(20)
	t.note("%d times", times)
	for range times {
		t.Network.Reset()
		rig.Sleep(t.ctx, t.between(20*time.Millisecond, 150*time.Millisecond))
	}
	return nil
}

func transfer(t *turn) error {
	var heirs []*rig.Node
	for range 2 + t.IntN(5) {
		heir := t.oneOf(t.Nodes)
		if reply, _ := t.oneOf(t.Nodes).Ask(t.ctx, 5*time.Second, "Q.TRANSFER", heir.Name); reply.Text == heir.Name {
			heirs = append(heirs, heir)
		}
		rig.Sleep(t.ctx, t.between(0, 300*time.Millisecond))
	}
	if t.note("to %s", names(heirs...)); heirs == nil {
		t.miss("none succeeded")
	}
	return nil
}

func jumpClock(t *turn) error {
	n, years := t.target(), 2*t.IntN(2)-1
	t.note("%s by %+d year", n.Name, years)
	if err := n.SkewClock(time.Duration(years) * 365 * 24 * time.Hour); err != nil {
		return err
	}
	t.hold()
	t.hold()
	// The next wrong clock must not count beside a reading of this one.
	defer rig.Sleep(t.ctx, time.Second)
	return n.SkewClock(0)
}
