package raftlog

import (
	"encoding/binary"
	"math"

	"github.com/hashicorp/raft"
)

// Bolt splits a leaf page only once it has five keys, and rewrites all of a leaf that changes. So
// large entries under consecutive keys would each be written three or four times. To avoid that,
// each large entry is followed by empty records, the spacers, which push it into a leaf of its own.
// The keys of all entries leave room for those:
//
//	index   spacedFrom             spacedFrom+1       spacedFrom+2
//	key     spacedFrom, 3 spare    +4, 3 spare        +8, 3 spare
//
// Entries before spacedFrom have their index as their key. In a new file spacedFrom is 1. It is
// higher in one that began in format 1, which had no spacers; see upgradeFormat.
const (
	spacers         = 3
	largeEntryBytes = 8 << 10
	// spacedFromKey is where the stable record holds spacedFrom. Format 1 does not have it.
	spacedFromKey = "spaced-from"
	// unspaced is the value of spacedFrom while a file is still in format 1.
	unspaced = math.MaxUint64
)

// key returns where an entry is stored. From spacedFrom on, keys leave room for spacers.
func (f *logFile) key(index uint64) uint64 {
	if from := f.spacedFrom.Load(); index > from && index != boundsIndex {
		return from + (index-from)*(1+spacers)
	}
	return index
}

// appendRecords adds what is stored for an entry.
func (f *logFile) appendRecords(records []*raft.Log, e *raft.Log) []*raft.Log {
	key := f.key(e.Index)
	records = append(records, &raft.Log{Index: key, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: checksum(e)})
	if len(e.Data) >= largeEntryBytes && e.Index >= f.spacedFrom.Load() {
		for i := range uint64(spacers) {
			records = append(records, &raft.Log{Index: key + 1 + i})
		}
	}
	return records
}

// upgradeFormat converts a file in format 1, by having its later entries stored with spacers.
//
// Release 0.1.0 created its files in format 1, and converted them once every founder of the cluster
// had answered the leader. So it can have left one behind. It reads format 2 as well, so the
// conversion does not keep a node from going back to that release.
func (l *Log) upgradeFormat() error {
	if l.file.spacedFrom.Load() != unspaced {
		return nil
	}
	_, last := l.Bounds()
	l.setSpacedFrom(last + 1)
	return l.writeStable()
}

// setSpacedFrom must be followed by writeStable before any entry is stored.
func (l *Log) setSpacedFrom(index uint64) {
	l.stable[spacedFromKey] = binary.BigEndian.AppendUint64(nil, index)
	l.file.spacedFrom.Store(index)
}
