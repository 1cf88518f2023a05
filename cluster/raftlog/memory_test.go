package raftlog_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/hashicorp/raft"
)

func TestCompactedEntriesLeaveMemory(t *testing.T) {
	l, _ := create(t)
	defer func() { must(t, l.Close()) }()
	// The log stays far shorter than its cache could be, as it does on a short disk.
	const keptEntries = 4
	var stored []weak.Pointer[byte]
	for index := uint64(101); index <= 120; index++ {
		data := make([]byte, 64<<10)
		stored = append(stored, weak.Make(&data[0]))
		must(t, l.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}))
		must(t, l.Compact(index+1-keptEntries))
	}
	runtime.GC()
	inMemory := 0
	for _, data := range stored {
		if data.Value() != nil {
			inMemory++
		}
	}
	if inMemory != keptEntries {
		t.Fatalf("%d entries are in memory, and the log has %d", inMemory, keptEntries)
	}
}
