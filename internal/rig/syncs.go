package rig

import (
	"sync/atomic"
	"time"
)

// A SyncGate stands between a node and the kernel's fsync and fdatasync, so that the
// disk of an unmodified binary can be slow or hang. Any goroutine may use it.
type SyncGate struct {
	delayNanos atomic.Int64
	hung       atomic.Bool
}

// Slow adds a delay to each sync, until Heal.
func (g *SyncGate) Slow(delay time.Duration) { g.delayNanos.Store(int64(delay)) }

// Hang keeps each sync from returning, until Heal.
func (g *SyncGate) Hang() { g.hung.Store(true) }

// Heal lets syncs pass, those that hang too.
func (g *SyncGate) Heal() {
	g.delayNanos.Store(0)
	g.hung.Store(false)
}
