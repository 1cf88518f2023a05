package raftlog

import "fmt"

// Each removal first commits the new bounds, which makes it atomic. What a crash
// then leaves outside them is deleted by the next Open.

// DeleteRange removes the end of the log, which a leader has overruled. Raft is
// configured to leave compaction to Compact.
func (l *Log) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, last, err := l.flush()
	if err != nil {
		return err
	}
	if from < first || to < last {
		return fmt.Errorf("entries %d to %d are not the end of the log, %d to %d", from, to, first, last)
	}
	if from > last {
		return nil
	}
	if err := l.write(first, from-1, nil); err != nil {
		return err
	}
	l.mu.Lock()
	l.last = from - 1
	l.offsets = l.offsets[:from-first+1]
	l.recent = nil
	l.mu.Unlock()
	return l.deleteRecords(from, last)
}

// Compact removes the entries below keep, which a snapshot must cover.
func (l *Log) Compact(keep uint64) error {
	first, err := l.raiseFirst(keep)
	if err != nil {
		return err
	}
	return l.deleteRecords(first, keep-1)
}

func (l *Log) raiseFirst(keep uint64) (oldFirst uint64, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, last, err := l.flush()
	if err != nil || keep <= first || keep > last {
		return keep, err
	}
	if err := l.write(keep, last, nil); err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.first = keep
	l.offsets = l.offsets[keep-first:]
	l.trimRecent()
	return first, nil
}

// Reset empties the log, to go on after a snapshot that came from the leader.
func (l *Log) Reset(snapshotIndex uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	first, last, err := l.flush()
	if err != nil {
		return err
	}
	if err := l.write(snapshotIndex+1, snapshotIndex, nil); err != nil {
		return err
	}
	l.mu.Lock()
	l.first, l.last = snapshotIndex+1, snapshotIndex
	l.offsets = []int64{0}
	l.recent = nil
	l.staleLast = max(l.staleLast, last)
	l.mu.Unlock()
	return l.deleteRecords(first, last)
}

// deleteRecords deletes the entries from one index to another, with both. They must already lie
// outside the stored bounds.
func (l *Log) deleteRecords(from, to uint64) error {
	for ; from <= to; from += deleteStepEntries {
		began := l.beginSync()
		err := l.file.bolt.DeleteRange(l.file.key(from), l.file.key(min(to+1, from+deleteStepEntries))-1)
		l.syncs.end(began)
		if err != nil {
			return l.checkWrite(err)
		}
	}
	return nil
}
