package vitals

import (
	"context"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"quorill/cluster/watch"
)

const (
	// wakeInterval is well below the 100 ms period of a container's CPU quota, so that
	// most timers of a throttled process fall due while it is stopped.
	wakeInterval = 25 * time.Millisecond
	wakeSamples  = 9
	// A process that gets this many cores is working hard, not starved.
	busyCores = 0.5
)

// A cpuMeter measures how long the process has to wait for a processor.
type cpuMeter struct {
	wakeDelayNanos atomic.Int64
	busy           atomic.Bool
}

func (c *cpuMeter) run(ctx context.Context) {
	for {
		began := time.Now()
		usedBefore := cpuTime()
		var delays [wakeSamples]time.Duration
		for i := range delays {
			due := time.Now().Add(wakeInterval)
			if !watch.Pause(ctx, wakeInterval) {
				return
			}
			delays[i] = time.Since(due)
		}
		slices.Sort(delays[:])
		c.wakeDelayNanos.Store(int64(delays[wakeSamples/2]))
		cores := (cpuTime() - usedBefore).Seconds() / time.Since(began).Seconds()
		c.busy.Store(cores >= busyCores)
	}
}

// cpuTime returns the processor time that the process has used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
