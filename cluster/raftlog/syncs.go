package raftlog

import (
	"slices"
	"sync"
	"time"
)

// recentSyncs is enough for their median to ignore a few slow ones.
const recentSyncs = 9

// SyncTimes says how fast the log's disk is.
type SyncTimes struct {
	// Median is that of the latest writes of entries.
	Median time.Duration
	// Pending is the age of the oldest sync that has not returned, or zero.
	Pending time.Duration
	// Idle is the time since a write of entries last returned.
	Idle time.Duration
}

// A syncTimer times syncs. Its lock is never held through one, so it answers while the disk hangs.
type syncTimer struct {
	mu sync.Mutex
	// pending has the start of each sync in progress, oldest first.
	pending    []time.Time
	recent     [recentSyncs]time.Duration
	recorded   int
	recordedAt time.Time
}

func (t *syncTimer) begin() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	began := time.Now()
	t.pending = append(t.pending, began)
	return began
}

func (t *syncTimer) end(began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.Index(t.pending, began)
	t.pending = slices.Delete(t.pending, at, at+1)
}

func (t *syncTimer) record(took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent[t.recorded%recentSyncs] = took
	t.recorded++
	t.recordedAt = time.Now()
}

func (t *syncTimer) times() SyncTimes {
	t.mu.Lock()
	defer t.mu.Unlock()
	sorted := t.recent
	slices.Sort(sorted[:])
	times := SyncTimes{Median: sorted[recentSyncs/2], Idle: time.Since(t.recordedAt)}
	if len(t.pending) > 0 {
		times.Pending = time.Since(t.pending[0])
	}
	return times
}

// timeWrite is change for a write of entries, by whose times the disk is judged.
func (l *Log) timeWrite(write func() error) error {
	began := time.Now()
	err := l.change(write)
	took := time.Since(began)
	l.syncs.record(took)
	if l.OnSync != nil {
		l.OnSync(took)
	}
	return err
}

// SyncTimes does not wait for the disk.
func (l *Log) SyncTimes() SyncTimes { return l.syncs.times() }

// TestSync writes a sector again, to learn how fast the disk is when there is nothing to append.
func (l *Log) TestSync() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.timeWrite(l.segments.testSync)
}
