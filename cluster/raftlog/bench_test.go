package raftlog_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"quorill/cluster/raftlog"
)

// BenchmarkAppend appends to a log that is compacted to 16 MiB, and so comes to recycle its segments.
func BenchmarkAppend(b *testing.B) {
	for _, sizeBytes := range []int{200, 8 << 10, 256 << 10, 2 << 20} {
		b.Run(fmt.Sprint(sizeBytes), func(b *testing.B) {
			l, err := raftlog.Create(filepath.Join(b.TempDir(), "raft.db"), func(err error) { b.Error(err) })
			must(b, err)
			entry := raft.Log{Term: 1, Data: make([]byte, sizeBytes)}
			b.SetBytes(int64(sizeBytes))
			for b.Loop() {
				entry.Index++
				must(b, l.StoreLog(&entry))
				if l.BytesFrom(0) > 32<<20 {
					must(b, l.Compact(l.TailStart(16<<20)))
				}
			}
			must(b, l.Close())
		})
	}
}
