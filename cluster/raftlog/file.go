package raftlog

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"quorill/cluster/datadir"
)

// A logFile is raft.db as a set of records. It knows under which key an entry is stored, and checks
// each record that it reads. Which entries make up the log is the Log's business.
type logFile struct {
	path string
	bolt *raftboltdb.BoltStore
	// spacedFrom is the first index whose key leaves room for spacers.
	spacedFrom atomic.Uint64
}

// read gets a record from the file, and checks it.
func (f *logFile) read(index uint64, entry *raft.Log) error {
	return f.guarded(func() error {
		*entry = raft.Log{}
		err := f.bolt.GetLog(f.key(index), entry)
		misplaced := entry.Index != f.key(index)
		entry.Index = index
		if err == nil && (misplaced || !bytes.Equal(entry.Extensions, checksum(entry))) {
			err = datadir.ErrChecksum
		}
		entry.Extensions = nil
		switch {
		case err == nil:
			return nil
		case index == boundsIndex:
			return f.damaged("the record of the log's length: %w", err)
		default:
			return f.damaged("log entry %d: %w", index, err)
		}
	})
}

// guarded turns bolt's panics and memory faults on a bad page into Damage.
func (f *logFile) guarded(read func() error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if p := recover(); p != nil {
			err = f.damaged("%v", p)
		}
	}()
	return read()
}

func (f *logFile) damaged(format string, args ...any) error {
	return &datadir.Damage{Path: f.path, Cause: fmt.Errorf(format, args...)}
}
