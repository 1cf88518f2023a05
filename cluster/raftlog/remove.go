package raftlog

import "fmt"

// DeleteRange removes the end of the log, which a leader has overruled. Raft is
// configured to leave compaction to Compact.
func (l *Log) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.compacting.Lock()
	defer l.compacting.Unlock()
	if err := l.flushLocked(); err != nil {
		return err
	}
	first, last := l.Bounds()
	if from < first || to < last {
		return fmt.Errorf("entries %d to %d are not the end of the log, %d to %d", from, to, first, last)
	}
	if from > last {
		return nil
	}
	if _, err := l.writeFrame(frame{first: from}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries.dropFrom(from)
	return nil
}

// Compact removes the entries below keep, which a snapshot must cover. Appends go on meanwhile.
func (l *Log) Compact(keep uint64) error {
	if err := l.Sync(keep); err != nil {
		return err
	}
	l.compacting.Lock()
	defer l.compacting.Unlock()
	var firstKept *segment
	l.mu.Lock()
	if x := &l.entries; keep > x.first && keep <= x.lastSynced() {
		firstKept = x.positions[keep-x.first].segment
	}
	l.mu.Unlock()
	if firstKept == nil {
		return nil
	}
	return l.segments.compact(keep, firstKept, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entries.dropBefore(keep)
	})
}

// Reset empties the log, to go on after a snapshot that came from the leader.
func (l *Log) Reset(snapshotIndex uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.compacting.Lock()
	defer l.compacting.Unlock()
	if err := l.flushLocked(); err != nil {
		return err
	}
	return l.segments.clear(snapshotIndex+1, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.staleLast = max(l.staleLast, l.entries.last)
		l.entries = emptyIndex(snapshotIndex + 1)
	})
}

// Shrink gives back some of the disk that compaction has freed, and that appends have not soon
// taken again. If urgent is set, it does not wait for them. Call it a few times a second.
func (l *Log) Shrink(urgent bool) error {
	if urgent {
		return l.segments.removeSpares(0)
	}
	return l.segments.removeSpares(spareLifetime)
}
