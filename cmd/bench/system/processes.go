package system

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"quorill/internal/rig"
)

// Processes holds the process ID of each node of a system. Its methods read /proc, and count a process that has ended
// as zero.
type Processes []int

// CPUTime returns how much CPU the nodes have used, with their children, such as one that rewrites Redis's log.
func (p Processes) CPUTime() time.Duration {
	all, _ := procfs.AllProcs()
	var seconds float64
	for _, process := range all {
		stat, err := process.Stat()
		if err == nil && (slices.Contains(p, stat.PID) || slices.Contains(p, stat.PPID)) {
			seconds += stat.CPUTime()
		}
	}
	return time.Duration(seconds * float64(time.Second))
}

// WrittenBytes returns how much each node has written to storage. A page counts again each time that it is changed
// after it was synced.
func (p Processes) WrittenBytes() []uint64 {
	written := make([]uint64, len(p))
	for i, pid := range p {
		if process, err := procfs.NewProc(pid); err == nil {
			counters, _ := process.IO()
			written[i] = counters.WriteBytes
		}
	}
	return written
}

// LargestAnonymousBytes returns the resident memory, apart from mapped files, of the node that has most.
func (p Processes) LargestAnonymousBytes() (largest uint64) {
	for _, pid := range p {
		if process, err := procfs.NewProc(pid); err == nil {
			status, _ := process.NewStatus()
			largest = max(largest, status.RssAnon)
		}
	}
	return largest
}

// Settle waits until the nodes are nearly idle and the disk has their writes, so that no load pays for the one before.
// It gives up on idleness after a few seconds.
func (p Processes) Settle(ctx context.Context) {
	const window, idle, longest = 100 * time.Millisecond, 15 * time.Millisecond, 5 * time.Second
	used := p.CPUTime()
	rig.Await(ctx, longest, func() bool {
		before := used
		syscall.Sync()
		rig.Sleep(ctx, window)
		used = p.CPUTime()
		return (used - before).Abs() < idle
	})
}
