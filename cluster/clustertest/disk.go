package clustertest

import (
	"context"
	"time"

	"quorill/cluster/watch"
)

// A Disk slows or hangs the syncs of one node's log.
type Disk struct {
	delay watch.Value[time.Duration]
	hung  watch.Value[bool]
}

// Slow adds a delay to each sync from now on.
func (d *Disk) Slow(delay time.Duration) { d.delay.Set(delay) }

// Hang blocks each sync until Heal.
func (d *Disk) Hang() { d.hung.Set(true) }

// Heal undoes Slow and Hang.
func (d *Disk) Heal() {
	d.delay.Set(0)
	d.hung.Set(false)
}

func (d *Disk) beforeSync() {
	time.Sleep(d.delay.Get())
	_, _ = d.hung.Await(context.Background(), func(hung bool) bool { return !hung }) // the context never ends
}
