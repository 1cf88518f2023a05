package raftlog

import (
	"encoding/binary"
	"math"

	"github.com/hashicorp/raft"
)

// Bolt splits a leaf only once it has five keys, and writes all of a leaf that changes.
// So large entries under consecutive keys would each be written three or four times.
// Spacers after one push it into a leaf of its own.
const (
	spacers         = 3
	spacedFromKey   = "spaced-from"
	largeEntryBytes = 8 << 10
	unspaced        = math.MaxUint64
)

// key returns where an entry is stored. From spacedFrom on, keys leave room for spacers.
func (l *Log) key(index uint64) uint64 {
	if from := l.spacedFrom.Load(); index > from && index != boundsIndex {
		return from + (index-from)*(1+spacers)
	}
	return index
}

// appendRecords adds what is stored for an entry.
func (l *Log) appendRecords(records []*raft.Log, e *raft.Log) []*raft.Log {
	key := l.key(e.Index)
	records = append(records, &raft.Log{Index: key, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: checksum(e)})
	if len(e.Data) >= largeEntryBytes && e.Index >= l.spacedFrom.Load() {
		for i := range uint64(spacers) {
			records = append(records, &raft.Log{Index: key + 1 + i})
		}
	}
	return records
}

// Space has later entries stored with spacers. Builds that know only the first format
// then refuse the file, so it is for when they could not apply the log anyway.
func (l *Log) Space() error {
	if l.spacedFrom.Load() != unspaced {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	_, last, err := l.flush()
	if err != nil {
		return err
	}
	l.stable[spacedFromKey] = binary.BigEndian.AppendUint64(nil, last+1)
	if l.writeErr = l.writeStable(); l.writeErr == nil {
		l.spacedFrom.Store(last + 1)
	}
	return l.writeErr
}
