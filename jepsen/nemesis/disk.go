package nemesis

import (
	"errors"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
)

// reserveBytes is the free space below which a node on a rig.Disk calls it nearly full.
const reserveBytes = rig.DiskBytes / 4

func diskFaults() []Fault {
	faults := []Fault{
		{Name: "power-one", Summary: "one node loses power, and its unsynced writes", apply: func(t *turn) error { return t.cutPower(t.target()) }},
		{Name: "power-all", Summary: "all nodes lose power at once", apply: func(t *turn) error { return t.cutPower(t.Nodes...) }},
		{Name: "disk-short", Summary: "another program nearly fills a disk, and later frees it", apply: diskShort},
		{Name: "disk-backlog", Summary: "a stream nearly fills a disk, and only XTRIM or DEL frees it", apply: diskBacklog},
		{Name: "disk-full", Summary: "another program takes every byte of a disk", apply: diskFull},
	}
	for i := range faults {
		faults[i].NeedsDisks = true
	}
	return faults
}

func (t *turn) cutPower(nodes ...*rig.Node) error {
	t.note("%s", names(nodes...))
	t.reach(nodes...)
	if err := rig.CutPower(nodes...); err != nil {
		return err
	}
	return t.restart(nodes)
}

func (t *turn) expect(what string, holds func() bool) error {
	if rig.Await(t.ctx, Patience, holds) {
		return nil
	} else if t.ctx.Err() == nil {
		t.History.Report("disk", "waited %s in vain, until %s, for this: %s", Patience, t.History.Now(), what)
	}
	return errGaveUp
}

// toFill returns a node that will not be replaced, with an empty directory, meanwhile.
func (t *turn) toFill() *rig.Node {
	t.record.FillsDisk = true
	n := t.target()
	for t.damaged[n] != "" {
		n = t.oneOf(t.Nodes)
	}
	return n
}

func (t *turn) expectRefusal(sizeBytes int) error {
	return t.expect("a nearly full disk refuses new data", func() bool { return t.ballast(sizeBytes).HasCode("OOM") })
}

func (t *turn) expectRoom() error {
	return t.expect("writes resume once there is room", func() bool { return t.ballast(1).Kind == client.Bulk })
}

func diskShort(t *turn) error {
	n := t.toFill()
	t.note("%s", n.Name)
	if err := n.Disk.Fill(reserveBytes / 3); err != nil {
		return err
	}
	refused := t.expectRefusal(1)
	t.hold()
	return errors.Join(refused, n.Disk.Free(), t.expectRoom())
}

func diskBacklog(t *turn) error {
	n, remove := t.toFill(), [][]string{{"DEL", "ballast"}, {"XTRIM", "ballast", "MAXLEN", "2"}}[t.IntN(2)]
	t.note("%s, freed by %s", n.Name, remove[0])
	err := n.Disk.Fill(reserveBytes + 48<<20)
	if err == nil {
		// A refusal that lasts, once the log has been compacted.
		refusedSince := time.Now()
		err = t.expect("a backlog fills the disk", func() bool {
			if t.ballast(2<<20).Kind == client.Bulk {
				refusedSince = time.Now()
			}
			return time.Since(refusedSince) > 2*time.Second && t.ballast(1).HasCode("OOM")
		})
	}
	if err == nil {
		err = t.expect("a nearly full disk allows "+remove[0], func() bool {
			reply, _ := t.oneOf(t.Nodes).Ask(t.ctx, 5*time.Second, remove...)
			return reply.Kind == client.Integer
		})
	}
	if removed := time.Now(); err == nil {
		err = t.expectRoom()
		t.note("room after %.1f s", time.Since(removed).Seconds())
	}
	return errors.Join(err, n.Disk.Free())
}

func diskFull(t *turn) error {
	n := t.toFill()
	t.excused[n] = "The disk is full"
	t.reach(n)
	if err := n.Disk.Fill(0); err != nil {
		return err
	}
	t.hold()
	if t.note("%s", n.Name); !n.Running() {
		t.note("it stopped")
	}
	return n.Disk.Free()
}
