package raftlog

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/watch"
)

// A Log implements raft.LogStore and raft.StableStore.
type Log struct {
	// Committed is an index known to be committed. It is stored with the next append.
	Committed atomic.Uint64
	// MayDefer, unless nil, reports whether StoreLogs may return before its fsync, so
	// that a leader's runs beside its followers'. Raft counts the entries as stored
	// even so: the caller must Sync them before Raft hears of any other copy, and
	// before it answers any peer.
	MayDefer func() bool
	// OnSync, unless nil, is told how long each write of entries took.
	OnSync func(time.Duration)
	// WasConverted is set by Open if the log was that of release 0.1.0.
	WasConverted bool
	// BeforeSync, unless nil, is called as part of each sync. Tests slow the disk with it.
	BeforeSync func()

	*metadata
	segments segmentList
	fatal    func(error)
	syncs    syncTimer

	// deferred wakes the goroutine that syncs deferred entries, and closing ends it.
	deferred watch.Signal
	closing  chan struct{}
	running  sync.WaitGroup

	// writing orders the frames, and compacting the changes to the log's start. Each is held through
	// its fsync, and they are taken in that order. mu never is, so readers do not wait for the disk.
	writing, compacting sync.Mutex

	mu      sync.Mutex
	entries entryIndex
	// syncedCount counts all entries ever synced. Unlike an index it never goes back.
	syncedCount uint64
	// synced is signalled when syncedCount, failure or closed changes.
	synced sync.Cond
	// failure is the first failed write, after which no other is tried.
	failure error
	closed  bool
	// staleLast is where the log ended before Reset, until the next append.
	staleLast uint64
}

// Close syncs what was deferred, and releases the files.
func (l *Log) Close() error {
	l.mu.Lock()
	wasClosed := l.closed
	l.mu.Unlock()
	if wasClosed {
		return nil
	}
	close(l.closing)
	l.running.Wait()
	// A failure of either has been reported as fatal.
	if l.flush() == nil {
		_ = l.segments.storeEnd()
	}
	l.mu.Lock()
	l.closed = true
	l.synced.Broadcast()
	l.mu.Unlock()
	return l.closeFiles()
}

func (l *Log) closeFiles() error { return errors.Join(l.segments.close(), l.closeBolt()) }

// change runs a write to the disk, and stops the node if it fails. After a failed fsync, nothing
// says what the file holds.
func (l *Log) change(write func() error) error {
	l.mu.Lock()
	err := l.failure
	l.mu.Unlock()
	if err != nil {
		return err
	}
	began := l.syncs.begin()
	if l.BeforeSync != nil {
		l.BeforeSync()
	}
	err = write()
	l.syncs.end(began)
	if err != nil {
		l.fail(err)
	}
	return err
}

func (l *Log) fail(err error) {
	l.fatal(err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = cmp.Or(l.failure, err)
	l.synced.Broadcast()
}

// Bounds returns the first and last index. The log is empty if first is above last.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries.first, l.entries.last
}

// FirstIndex returns zero if the log is empty.
func (l *Log) FirstIndex() (uint64, error) {
	if first, last := l.Bounds(); first <= last {
		return first, nil
	}
	return 0, nil
}

// LastIndex returns zero if the log is empty.
func (l *Log) LastIndex() (uint64, error) {
	if first, last := l.Bounds(); first <= last {
		return last, nil
	}
	return 0, nil
}

// GetLog returns raft.ErrLogNotFound for an index outside the log.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	var failedAt position
	var readErr error
	for {
		at, dataBytes, err := l.locate(index, entry)
		if at.segment == nil {
			return err
		}
		// A read also fails if the entry is removed meanwhile, and its segment is recycled. So it is
		// damage only if the entry is still there afterwards.
		if at == failedAt {
			l.fatal(readErr)
			return readErr
		}
		*entry, readErr = at.readEntry(index, dataBytes)
		if readErr == nil {
			return nil
		}
		failedAt = at
	}
}

// locate returns where an entry is on disk. If GetLog needs no disk, locate does its work, and
// returns no position.
func (l *Log) locate(index uint64, entry *raft.Log) (at position, dataBytes int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch x := &l.entries; {
	case index > x.last && index <= l.staleLast:
		// Raft goes on believing in a log that reached past an installed snapshot,
		// and would refuse every append (hashicorp/raft#697). Entries of term zero
		// conflict with any leader's, so it replaces them.
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
	case index < x.first || index > x.last:
		err = raft.ErrLogNotFound
	case len(x.recent) > 0 && index >= x.recent[0].Index:
		*entry = x.recent[index-x.recent[0].Index]
	default:
		at = x.positions[index-x.first]
		dataBytes = x.dataBytes(index)
	}
	return at, dataBytes, err
}

// Holds reports whether the log has, or has compacted away, this committed entry.
func (l *Log) Holds(index, term uint64) bool {
	var entry raft.Log
	err := l.GetLog(index, &entry)
	first, _ := l.Bounds()
	return index < first || err == nil && entry.Term == term
}

// BytesFrom returns the size of the entries from index on.
func (l *Log) BytesFrom(index uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries.bytesFrom(index)
}

// BytesBetween returns the size of the entries from one index to another, with both.
func (l *Log) BytesBetween(from, to uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries.bytesFrom(from) - l.entries.bytesFrom(to+1)
}

// SpareBytes returns about how much of the segments holds no entry, and will be used again.
func (l *Log) SpareBytes() int64 { return max(0, l.segments.diskBytes()-l.BytesFrom(0)) }

// TailStart returns the lowest index from which the log takes at most maxBytes.
func (l *Log) TailStart(maxBytes int64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries.tailStart(maxBytes)
}
