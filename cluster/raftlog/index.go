package raftlog

import (
	"slices"

	"github.com/hashicorp/raft"
)

const (
	// recentBytes of the newest entries are kept in memory, for replication.
	recentBytes = 8 << 20
	// entryOverheadBytes is about what an entry takes besides its data.
	entryOverheadBytes = 128
)

// An entryIndex knows which entries make up the log, their sizes, and where each is.
type entryIndex struct {
	// The log is empty if first is last+1. All entries below first are committed.
	first, last uint64
	// offsets[i] is the running size of the log before entry first+i.
	offsets []int64
	// positions[i] is where entry first+i is on disk. It ends with the last entry that is synced.
	positions []position
	// recent has the newest entries, among them all that are not yet synced.
	recent []raft.Log
}

func emptyIndex(first uint64) entryIndex {
	return entryIndex{first: first, last: first - 1, offsets: []int64{0}}
}

// extend makes e the last entry in the log's bounds and sizes.
func (x *entryIndex) extend(e *raft.Log) {
	x.last = e.Index
	x.offsets = append(x.offsets, x.offsets[len(x.offsets)-1]+int64(len(e.Data))+entryOverheadBytes)
}

func (x *entryIndex) lastSynced() uint64 { return x.first + uint64(len(x.positions)) - 1 }

// unsynced returns the entries that are only in memory. They stay unchanged until they are synced.
func (x *entryIndex) unsynced() []raft.Log {
	return x.recent[len(x.recent)-int(x.last-x.lastSynced()):]
}

func (x *entryIndex) dataBytes(index uint64) int {
	return int(x.bytesFrom(index) - x.bytesFrom(index+1) - entryOverheadBytes)
}

func (x *entryIndex) bytesFrom(index uint64) int64 {
	index = min(max(index, x.first), x.last+1)
	return x.offsets[len(x.offsets)-1] - x.offsets[index-x.first]
}

func (x *entryIndex) tailStart(maxBytes int64) uint64 {
	at, _ := slices.BinarySearch(x.offsets, x.offsets[len(x.offsets)-1]-maxBytes)
	return x.first + uint64(at)
}

// dropFrom removes the entries from index on. All entries must be synced.
func (x *entryIndex) dropFrom(index uint64) {
	x.last = index - 1
	x.offsets = x.offsets[:index-x.first+1]
	x.positions = x.positions[:index-x.first]
	x.recent = nil
}

// dropBefore removes the entries below index, which must be synced.
func (x *entryIndex) dropBefore(index uint64) {
	x.offsets = x.offsets[index-x.first:]
	x.positions = x.positions[index-x.first:]
	x.first = index
	x.trimRecent()
}

// trimRecent drops from memory the entries that have been compacted away, and the oldest of those
// beyond recentBytes. It keeps the last synced entry, however large, since followers still need it.
func (x *entryIndex) trimRecent() {
	for len(x.recent) > 0 {
		oldest := x.recent[0].Index
		if oldest >= x.first && (oldest >= x.lastSynced() || x.bytesFrom(oldest) <= recentBytes) {
			return
		}
		x.recent[0] = raft.Log{}
		x.recent = x.recent[1:]
	}
}
