// Package raftlog stores Raft's log, term and vote in raft.db, on raft-boltdb, with the checks that
// bolt lacks. Whatever it returns is what was stored. Anything else, and any failed write, is
// reported as fatal. It does not look inside log entries.
//
// The file has these records:
//
//	key              data                        checksum
//	key(index)       a log entry                 CRC-32C of index, term, type and data, in Extensions
//	key(index)+1..3  nothing; see keys.go        none
//	boundsIndex      first | last | committed    as for a log entry
//	"stable"         the term and the vote       as datadir.EncodeRecord writes it
package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"quorill/cluster/datadir"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

const (
	// The record at boundsIndex holds the log's first and last index, and Committed. It is written
	// in the same transaction as each change. Bolt's pages have no checksums, so without it one
	// flipped bit could drop the newest entries unnoticed.
	boundsIndex = math.MaxUint64

	// Deleting holds bolt's only write lock, so it is done in steps of this many.
	deleteStepEntries = 512
	// recentBytes of the newest entries are kept in memory, for replication.
	recentBytes = 8 << 20
	// entryOverheadBytes is about what an entry takes besides its data.
	entryOverheadBytes = 128
	// Remapping the file stalls readers and writers, so the map starts large.
	mapBytes = 1 << 30
)

// A Log implements raft.LogStore and raft.StableStore.
type Log struct {
	// Committed is an index known to be committed. It is stored with the next change.
	Committed atomic.Uint64
	// MayDefer, unless nil, reports whether StoreLogs may return before its fsync, so
	// that a leader's runs beside its followers'. Raft counts the entries as stored
	// even so: the caller must Sync them before Raft hears of any other copy, and
	// before it answers any peer.
	MayDefer func() bool
	// OnSync, unless nil, is told how long each write of entries took.
	OnSync func(time.Duration)
	// BeforeSync, unless nil, is called as part of each sync. Tests slow the disk with it.
	BeforeSync func()

	file  logFile
	fatal func(error)
	syncs syncTimer

	// writing orders the changes to the file, and is held through their fsync. mu never is, so
	// readers do not wait for the disk.
	writing sync.Mutex
	stable  map[string][]byte
	// pendingVoteTerm is the term of a vote whose candidate is yet to come.
	pendingVoteTerm []byte
	// writeErr is the failure of an append, after which no other is tried.
	writeErr error

	mu sync.Mutex
	// The log is empty if first is last+1. All entries below first are committed.
	first, last uint64
	// offsets[i] is the running size of the log before entry first+i.
	offsets []int64
	// recent has the newest entries.
	recent []*raft.Log
	// unsynced counts the entries, at the end of recent, that are not yet on disk.
	unsynced int
	// staleLast is where the log ended before Reset, until the next append.
	staleLast uint64
}

func openBolt(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{Path: path, NoSync: failpoint.On(failpoint.NoFsync), BoltOptions: &bbolt.Options{
		ReadOnly: readOnly, Timeout: time.Second, InitialMmapSize: mapBytes,
		NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	}})
}

// Create replaces whatever is at path with an empty log.
func Create(path string, fatal func(error)) (*Log, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	bolt, err := openBolt(path, false)
	if err != nil {
		return nil, fmt.Errorf("cannot create %s: %w", path, err)
	}
	l := &Log{
		file: logFile{path: path, bolt: bolt}, fatal: fatal,
		stable: map[string][]byte{}, first: 1, offsets: []int64{0},
	}
	l.setSpacedFrom(1)
	if err := errors.Join(l.write(1, 0, nil), l.writeStable()); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close releases the file.
func (l *Log) Close() error {
	_ = l.Sync(boundsIndex) // a failure has been reported as fatal
	return l.file.bolt.Close()
}

func checksum(entry *raft.Log) []byte {
	header := make([]byte, 0, 8+8+1)
	header = binary.BigEndian.AppendUint64(header, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	header = append(header, byte(entry.Type))
	crc := datadir.Checksum(0, header)
	crc = datadir.Checksum(crc, entry.Data)
	return binary.BigEndian.AppendUint32(nil, crc)
}

// write durably stores the entries, and the log's new bounds.
func (l *Log) write(first, last uint64, entries []*raft.Log) error {
	data := wire.AppendUint(nil, first)
	data = wire.AppendUint(data, last)
	data = wire.AppendUint(data, l.Committed.Load())
	bounds := &raft.Log{Index: boundsIndex, Data: data}
	records := make([]*raft.Log, 0, len(entries)+1)
	for _, e := range append(slices.Clip(entries), bounds) {
		records = l.file.appendRecords(records, e)
	}
	began := l.beginSync()
	defer l.endWrite(began)
	return l.checkWrite(l.file.bolt.StoreLogs(records))
}

// checkWrite stops the node if a write has failed. After a failed fsync, nothing says what the
// file holds.
func (l *Log) checkWrite(err error) error {
	if err != nil {
		err = fmt.Errorf("cannot write %s: %w", l.file.path, err)
		l.fatal(err)
	}
	return err
}

// Bounds returns the first and last index. The log is empty if first is above last.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first, l.last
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
	if known, err := l.getFromMemory(index, entry); known {
		return err
	}
	err := l.file.read(index, entry)
	if err == nil {
		return nil
	}
	if first, last := l.Bounds(); index < first || index > last {
		return raft.ErrLogNotFound // it was removed meanwhile
	}
	l.fatal(err)
	return err
}

// getFromMemory is GetLog, if that needs no disk. Otherwise known is false.
func (l *Log) getFromMemory(index uint64, entry *raft.Log) (known bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case index > l.last && index <= l.staleLast:
		// Raft goes on believing in a log that reached past an installed snapshot,
		// and would refuse every append (hashicorp/raft#697). Entries of term zero
		// conflict with any leader's, so it replaces them.
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
	case index < l.first || index > l.last:
		return true, raft.ErrLogNotFound
	case len(l.recent) > 0 && index >= l.recent[0].Index:
		*entry = *l.recent[index-l.recent[0].Index]
	default:
		return false, nil
	}
	return true, nil
}

// Holds reports whether the log has, or has compacted away, this committed entry.
func (l *Log) Holds(index, term uint64) bool {
	var entry raft.Log
	err := l.GetLog(index, &entry)
	first, _ := l.Bounds()
	return index < first || err == nil && entry.Term == term
}

// extend makes e the last entry in the log's bounds and sizes.
func (l *Log) extend(e *raft.Log) {
	l.last = e.Index
	l.offsets = append(l.offsets, l.offsets[len(l.offsets)-1]+int64(len(e.Data))+entryOverheadBytes)
}

func (l *Log) bytesFrom(index uint64) int64 {
	index = min(max(index, l.first), l.last+1)
	return l.offsets[len(l.offsets)-1] - l.offsets[index-l.first]
}

// BytesFrom returns the size of the entries from index on.
func (l *Log) BytesFrom(index uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytesFrom(index)
}

// BytesBetween returns the size of the entries from one index to another, with both.
func (l *Log) BytesBetween(from, to uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytesFrom(from) - l.bytesFrom(to+1)
}

// SpareBytes returns about how much the log can grow without taking more disk.
func (l *Log) SpareBytes() int64 {
	const blockBytes = 512
	var file syscall.Stat_t
	if syscall.Stat(l.file.path, &file) != nil {
		return 0
	}
	return max(0, file.Blocks*blockBytes-l.BytesFrom(0))
}

// TailStart returns the lowest index from which the log takes at most maxBytes.
func (l *Log) TailStart(maxBytes int64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, _ := slices.BinarySearch(l.offsets, l.offsets[len(l.offsets)-1]-maxBytes)
	return l.first + uint64(at)
}
