package raftlog

import (
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// StoreLog appends one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries, and returns once they are on disk unless MayDefer allows otherwise.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	onlyCommands := !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand })
	deferred := l.MayDefer != nil && onlyCommands && l.MayDefer()
	if err := l.appendInMemory(entries); err != nil {
		return err
	}
	if deferred {
		go func() { _ = l.Sync(boundsIndex) }() // a failure is fatal, and every later Sync returns it
		return nil
	}
	return l.Sync(boundsIndex)
}

// appendInMemory appends entries in memory.
func (l *Log) appendInMemory(entries []*raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entries[0].Index != l.last+1 {
		return fmt.Errorf("log entry %d does not follow the last, %d", entries[0].Index, l.last)
	}
	for _, e := range entries {
		l.extend(e)
		// It is copied because on the leader e is part of a future, which must not be kept in memory.
		l.recent = append(l.recent, new(*e))
	}
	l.unsynced += len(entries)
	l.staleLast = 0
	return nil
}

// Sync returns once the entries up to index are on disk.
func (l *Log) Sync(index uint64) error {
	synced := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.unsynced == 0 || index <= l.last-uint64(l.unsynced)
	}
	if synced() {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	if synced() {
		return nil
	}
	_, _, err := l.flush()
	return err
}

// flush writes the entries that are only in memory, and returns the bounds of those on
// disk. The caller holds l.writing.
func (l *Log) flush() (first, last uint64, err error) {
	l.mu.Lock()
	first, last = l.first, l.last
	entries := slices.Clone(l.recent[len(l.recent)-l.unsynced:])
	l.mu.Unlock()
	if l.writeErr == nil && len(entries) > 0 {
		l.writeErr = l.write(first, last, entries)
	}
	if l.writeErr != nil {
		return 0, 0, l.writeErr
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsynced -= len(entries)
	l.trimRecent()
	return first, last, nil
}

// trimRecent drops from memory the entries that have been compacted away, and the oldest
// of those beyond recentBytes. The caller holds l.mu.
func (l *Log) trimRecent() {
	for len(l.recent) > l.unsynced+1 {
		oldest := l.recent[0].Index
		if oldest >= l.first && l.bytesFrom(oldest) <= recentBytes {
			return
		}
		l.recent[0] = nil
		l.recent = l.recent[1:]
	}
}
