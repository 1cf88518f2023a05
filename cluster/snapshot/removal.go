package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"quorill/cluster/watch"
)

// A file system that frees gigabytes at once holds up every fsync meanwhile, the
// log's too. So each old snapshot gives back its space at this rate.
const removedBytesPerSecond = 128 << 20

// A remover deletes old snapshots. What it leaves goes at the next Open.
type remover struct {
	// DiskShort reports whether the space is needed now, in which case removal is not slowed down.
	DiskShort func() bool

	closing  context.Context
	stop     context.CancelFunc
	removing sync.WaitGroup
}

// lastLinkBytes returns how much removing path would free.
func lastLinkBytes(path string) int64 {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil || stat.Nlink > 1 {
		return 0
	}
	return stat.Size
}

func (r *remover) remove(dir string, files []file) {
	// Files that have other links free nothing, and go at once. PinnedBytes goes by the number of
	// links, and would otherwise take them for files that the state still uses.
	var costly []file
	for _, f := range files {
		path := filepath.Join(dir, f.Name)
		if lastLinkBytes(path) > 0 {
			costly = append(costly, f)
		} else {
			_ = os.Remove(path)
		}
	}
	r.removing.Go(func() {
		for _, f := range costly {
			_ = os.Remove(filepath.Join(dir, f.Name))
			if !r.DiskShort() && !watch.Pause(r.closing, time.Duration(f.Bytes)*time.Second/removedBytesPerSecond) {
				break
			}
		}
		_ = os.RemoveAll(dir)
	})
}

// Close finishes the removals in hand. The store must be out of use.
func (r *remover) Close() {
	r.stop()
	r.removing.Wait()
}
