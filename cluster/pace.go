package cluster

import (
	"sync/atomic"
	"time"

	"quorill/fsm"
)

const (
	// A sweep may do as much work as clients have done since the last, so that it keeps up
	// with the timers that they set. Within these bounds it takes about 2 to 15 ms.
	minSweepWork, maxSweepWork = 20_000, 150_000

	// Beside clients, the pause after a sweep is so many times as long as the sweep took.
	restRatio = 2
	maxRest   = 20 * time.Millisecond
	// clientsLinger is how long after their last write clients count as being there.
	clientsLinger = 100 * time.Millisecond
)

// A sweepPacer shares the log between clients and the work that timers call for.
type sweepPacer struct {
	clientWork atomic.Int64
	// clientsSeenAt belongs to the goroutine that sweeps.
	clientsSeenAt time.Time
}

// note is called from the apply loop.
func (p *sweepPacer) note(applied fsm.Applied) { p.clientWork.Add(applied.ClientWork) }

// nextWork returns how much the next sweep may do.
func (p *sweepPacer) nextWork() int64 {
	work := p.clientWork.Swap(0)
	if work > 0 {
		p.clientsSeenAt = time.Now()
	}
	if !p.hasClients() {
		return maxSweepWork
	}
	return min(max(work, minSweepWork), maxSweepWork)
}

// restAfter returns the pause that is due after a sweep. Clients that keep the log busy need
// none: their writes go between any two sweeps.
func (p *sweepPacer) restAfter(took time.Duration) time.Duration {
	if !p.hasClients() || p.clientWork.Load() >= minSweepWork {
		return 0
	}
	return min(restRatio*took, maxRest)
}

func (p *sweepPacer) hasClients() bool { return time.Since(p.clientsSeenAt) < clientsLinger }
