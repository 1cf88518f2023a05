package raftlog

import (
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/raft"
)

// maxFrameBytes bounds how much shares one sync, unless a single entry is larger.
const maxFrameBytes = 4 << 20

// StoreLog appends one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries, and returns once they are on disk unless MayDefer allows otherwise.
// Entries that are deferred while a sync runs share the next one.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	onlyCommands := !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand })
	deferred := l.MayDefer != nil && onlyCommands && l.MayDefer()
	if err := l.appendInMemory(entries...); err != nil {
		return err
	}
	if deferred {
		l.deferred.Notify()
		return nil
	}
	return l.flush()
}

func (l *Log) appendInMemory(entries ...*raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.entries.last; entries[0].Index != last+1 {
		return fmt.Errorf("log entry %d does not follow the last, %d", entries[0].Index, last)
	}
	for _, e := range entries {
		l.entries.extend(e)
		// It is copied because on the leader e is part of a future, which must not be kept in memory.
		l.entries.recent = append(l.entries.recent, *e)
	}
	l.staleLast = 0
	return nil
}

// syncDeferred writes the deferred entries, until the log is closed.
func (l *Log) syncDeferred() {
	for {
		select {
		case <-l.deferred:
			_ = l.flush() // a failure is fatal, and every later Sync returns it
		case <-l.closing:
			return
		}
	}
}

// Sync returns as soon as the entries up to index are on disk. It waits neither for later entries,
// nor for any that are appended after it is called.
func (l *Log) Sync(index uint64) error {
	l.mu.Lock()
	lastSynced := l.entries.lastSynced()
	missing := max(min(index, l.entries.last), lastSynced) - lastSynced
	wanted := l.syncedCount + missing
	for l.syncedCount < wanted && l.failure == nil && !l.closed {
		l.synced.Wait()
	}
	done, err := l.syncedCount >= wanted, l.failure
	l.mu.Unlock()
	if done {
		return nil
	}
	if err == nil {
		err = fmt.Errorf("cannot write %s: %w", l.segments.dir, os.ErrClosed)
		l.fail(err)
	}
	return err
}

// flush writes the entries that are only in memory.
func (l *Log) flush() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.flushLocked()
}

// flushLocked is flush for a caller that holds l.writing.
func (l *Log) flushLocked() error {
	l.mu.Lock()
	unsynced := l.entries.unsynced()
	l.mu.Unlock()
	for len(unsynced) > 0 {
		count := fitInFrame(unsynced)
		f := frame{first: unsynced[0].Index, entries: unsynced[:count]}
		start, err := l.writeFrame(f)
		if err != nil {
			return err
		}
		l.mu.Lock()
		l.entries.positions = f.appendPositions(l.entries.positions, start)
		l.entries.trimRecent()
		l.syncedCount += uint64(count)
		l.mu.Unlock()
		l.synced.Broadcast()
		unsynced = unsynced[count:]
	}
	return nil
}

// fitInFrame returns how many of the entries the next frame takes.
func fitInFrame(entries []raft.Log) int {
	sizeBytes := 0
	for i := range entries {
		sizeBytes += storedBytes(&entries[i])
		if i > 0 && sizeBytes > maxFrameBytes {
			return i
		}
	}
	return len(entries)
}

// writeFrame durably appends a frame, and returns where it starts. The caller holds l.writing.
func (l *Log) writeFrame(f frame) (start position, err error) {
	f.committed = l.Committed.Load()
	err = l.timeWrite(func() (err error) {
		start, err = l.segments.append(f)
		return err
	})
	return start, err
}
