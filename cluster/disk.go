package cluster

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"quorill/cluster/watch"
)

const (
	diskCheckInterval = 250 * time.Millisecond
	// diskReserveBytes leaves room for the log, a flush and compactions, so that deletes still work
	// on a disk that is nearly full. On a small disk the reserve is a quarter.
	diskReserveBytes = 512 << 20
)

// A diskMonitor knows whether the disk is nearly full, or "short". While any voter's is, the
// cluster refuses commands that add data.
type diskMonitor struct {
	space func() (free, total uint64, err error)
	// spareLogBytes is the unused room inside the log's files.
	spareLogBytes func() int64
	log           *slog.Logger

	short atomic.Bool
}

func (d *diskMonitor) isShort() bool { return d.short.Load() }

func (d *diskMonitor) run(ctx context.Context) {
	for watch.Pause(ctx, diskCheckInterval) {
		d.check()
	}
}

func (d *diskMonitor) check() {
	freeBytes, totalBytes, err := d.space()
	reserveBytes := min(diskReserveBytes, totalBytes/4)
	// The log keeps some room in its files, and reuses it. That room counts as free, up to half of
	// the reserve: the reserve is partly for the log, and no delete could win it back.
	short := err == nil && freeBytes+min(reserveBytes/2, uint64(d.spareLogBytes())) < reserveBytes
	wasShort := d.short.Swap(short)
	switch {
	case short && !wasShort:
		d.log.Warn("the disk is nearly full; the cluster refuses new data until space is freed", "free_bytes", freeBytes)
	case wasShort && !short:
		d.log.Info("the disk has room again", "free_bytes", freeBytes)
	}
}
