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
		{Name: "power-one", Summary: "one node loses power, and its unsynced writes", apply: cutPowerOfOne},
		{Name: "power-all", Summary: "all nodes lose power at once", apply: cutPowerOfAll},
		{Name: "disk-short", Summary: "another program nearly fills a disk, and later frees it", apply: diskShort},
		{
			Name:    "disk-backlog",
			Summary: "a stream nearly fills a disk, and only XTRIM or DEL frees it",
			apply:   diskBacklog,
		},
		{Name: "disk-full", Summary: "another program takes every byte of a disk", apply: diskFull},
	}
	for i := range faults {
		faults[i].NeedsDisks = true
	}
	return faults
}

func cutPowerOfOne(in *injection) error { return in.cutPower(in.leaderOrAny()) }

func cutPowerOfAll(in *injection) error { return in.cutPower(in.Nodes...) }

func (in *injection) cutPower(nodes ...*rig.Node) error {
	in.addDetail("%s", names(nodes...))
	in.affect(nodes...)
	if err := rig.CutPower(nodes...); err != nil {
		return err
	}
	return in.restart(nodes)
}

// expect waits for a condition, and reports an anomaly if it does not come about.
func (in *injection) expect(what string, holds func() bool) error {
	if rig.Await(in.ctx, RecoveryTimeout, holds) {
		return nil
	}
	if in.ctx.Err() == nil {
		in.History.Report("disk", "waited %s in vain, until %s, for this: %s", RecoveryTimeout, in.History.Now(), what)
	}
	return errGaveUp
}

// chooseDiskToFill records that the fault fills a disk, and returns a node without earlier damage. A damaged one might
// be wiped while its disk is being filled.
func (in *injection) chooseDiskToFill() *rig.Node {
	in.record.FillsDisk = true
	n := in.leaderOrAny()
	for in.damaged[n] != "" {
		n = in.oneOf(in.Nodes)
	}
	return n
}

func (in *injection) expectRefusal(sizeBytes int) error {
	return in.expect("a nearly full disk refuses new data", func() bool {
		return in.appendFiller(sizeBytes).HasCode("OOM")
	})
}

func (in *injection) expectRoom() error {
	return in.expect("writes resume once there is room", func() bool { return in.appendFiller(1).Kind == client.Bulk })
}

func diskShort(in *injection) error {
	n := in.chooseDiskToFill()
	in.addDetail("%s", n.Name)
	if err := n.Disk.Fill(reserveBytes / 3); err != nil {
		return err
	}
	refusalErr := in.expectRefusal(1)
	in.hold()
	freeErr := n.Disk.Free()
	roomErr := in.expectRoom()
	return errors.Join(refusalErr, freeErr, roomErr)
}

func diskBacklog(in *injection) error {
	n := in.chooseDiskToFill()
	removals := [][]string{{"DEL", "ballast"}, {"XTRIM", "ballast", "MAXLEN", "2"}}
	remove := removals[in.IntN(2)]
	in.addDetail("%s, freed by %s", n.Name, remove[0])
	err := n.Disk.Fill(reserveBytes + 48<<20)
	if err == nil {
		// Compacting the log can make room again, so wait for a refusal that lasts.
		refusedSince := time.Now()
		err = in.expect("a backlog fills the disk", func() bool {
			if in.appendFiller(2<<20).Kind == client.Bulk {
				refusedSince = time.Now()
			}
			return time.Since(refusedSince) > 2*time.Second && in.appendFiller(1).HasCode("OOM")
		})
	}
	if err == nil {
		err = in.expect("a nearly full disk allows "+remove[0], func() bool {
			reply, _ := in.oneOf(in.Nodes).Ask(in.ctx, 5*time.Second, remove...)
			return reply.Kind == client.Integer
		})
	}
	if err == nil {
		removed := time.Now()
		err = in.expectRoom()
		in.addDetail("room after %.1f s", time.Since(removed).Seconds())
	}
	return errors.Join(err, n.Disk.Free())
}

func diskFull(in *injection) error {
	n := in.chooseDiskToFill()
	in.expectedExits[n] = "The disk is full"
	in.affect(n)
	if err := n.Disk.Fill(0); err != nil {
		return err
	}
	in.hold()
	in.addDetail("%s", n.Name)
	if !n.Running() {
		in.addDetail("it stopped")
	}
	return n.Disk.Free()
}
