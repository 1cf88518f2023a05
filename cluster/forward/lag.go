package forward

import (
	"sync"
	"time"
)

const (
	// maxLag is how long reads wait for this node's state to reach the index that the leader has
	// confirmed. That allows for an fsync and a log entry or two. After it, the leader runs them.
	maxLag = 10 * time.Millisecond
	// lagMemory is how long reads then go straight to the leader, so that few of them wait in vain.
	lagMemory = time.Second
	// healthCheckInterval spaces the looks at this node's health, each of which costs as much as a read.
	healthCheckInterval = 100 * time.Millisecond
)

// A lagDetector says whether reads would be kept waiting if they were to run on this node.
type lagDetector struct {
	mu sync.Mutex
	// missedIndex is the last confirmed index that the local state did not reach within maxLag.
	missedIndex uint64
	// laggedAt is when that happened, or when the node was last found to be slow or hung.
	laggedAt        time.Time
	healthCheckedAt time.Time
}

func (d *lagDetector) noteMiss(index uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.missedIndex = max(d.missedIndex, index)
	d.laggedAt = time.Now()
}

// isLagging reports whether the node has lagged lately, or has still not made up its last miss. A
// node that is not healthy counts as lagging, since its disk could hold up the reads themselves.
func (d *lagDetector) isLagging(appliedIndex uint64, isHealthy func() bool) bool {
	now := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if now.Sub(d.healthCheckedAt) > healthCheckInterval {
		d.healthCheckedAt = now
		if !isHealthy() {
			d.laggedAt = now
		}
	}
	return appliedIndex < d.missedIndex || now.Sub(d.laggedAt) < lagMemory
}
