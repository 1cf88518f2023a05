package replica

import (
	"sync/atomic"
	"time"
)

const (
	// A sweep may do as much work as clients have done since the last one, so that it keeps up with
	// the timers that they set. Within these bounds it takes about 2 to 15 ms.
	minSweepWork = 20_000
	maxSweepWork = 150_000

	// While there are clients, the pause after a sweep is pauseRatio times as long as the sweep
	// took, and at most maxSweepPause.
	pauseRatio    = 2
	maxSweepPause = 100 * time.Millisecond
	// clientsLinger is how long after their last write clients count as being there. It is longer
	// than a slow sweep, which keeps them from writing.
	clientsLinger = 500 * time.Millisecond
)

// A sweepPacer shares the log between clients' writes and the sweeps that timers call for, so that
// neither starves the other. Only the timerLoop's goroutine uses it.
type sweepPacer struct {
	// clientWork is what clients have done since the last sweep. The apply loop adds to it.
	clientWork    *atomic.Int64
	clientsSeenAt time.Time
}

// nextWork returns how much work the next sweep may do.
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

// pauseAfter returns the pause that is due after a sweep. Clients that keep the log busy need
// none, since their writes go between any two sweeps.
func (p *sweepPacer) pauseAfter(took time.Duration) time.Duration {
	if !p.hasClients() || p.clientWork.Load() >= minSweepWork {
		return 0
	}
	return min(pauseRatio*took, maxSweepPause)
}

func (p *sweepPacer) hasClients() bool { return time.Since(p.clientsSeenAt) < clientsLinger }
