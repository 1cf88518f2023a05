package leader

import (
	"sync"
	"time"
)

// pauseThreshold is how late a check-in must be for the process to count as having been paused.
const pauseThreshold = 250 * time.Millisecond

// A PauseDetector notices that the leader's process was frozen.
//
// Ack timeouts do not count time when the cluster was down, and a new leader's first entry
// normally marks the end of such an outage. But if the other nodes were frozen too, there is no
// election, so this leader must mark it. The detector goes by the wall clock, because the
// monotonic clock does not count the time for which a machine sleeps.
type PauseDetector struct {
	mu sync.Mutex
	// deadline is when the next check-in is overdue, or zero if none is expected.
	deadline time.Time
	// paused is set from a missed deadline until a log entry has marked it.
	paused bool
}

// CheckIn shows that the process is running, and promises another call within next. It reports
// whether there has been a pause that no log entry has marked yet.
func (d *PauseDetector) CheckIn(next time.Duration) (paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.checkDeadline()
	wallTime := time.Now().Round(0) // this strips the monotonic reading
	d.deadline = wallTime.Add(next + pauseThreshold)
	return d.paused
}

// takePause reports whether there has been a pause since its last call.
func (d *PauseDetector) takePause() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.checkDeadline()
	paused := d.paused
	d.paused = false
	return paused
}

func (d *PauseDetector) checkDeadline() {
	if !d.deadline.IsZero() && time.Now().After(d.deadline) {
		d.deadline = time.Time{}
		d.paused = true
	}
}
