package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGCPercent keeps the peak of a large heap at one and a half times what is in use. The collector can
	// afford to run that often, because most of the heap is buffers, which it need not scan.
	leastGCPercent = 50
	// A small heap would then be collected after every few large entries. So it may grow by about
	// heapRoomBytes, for which the runtime has no setting.
	heapRoomBytes = 48 << 20
	// mostGCPercent bounds the cycle in which a small heap turns into a large one.
	mostGCPercent = 200
	// Changing the percentage stops the world for a moment, so it moves in steps.
	gcPercentStep = 50
)

// gcPercentFor returns the collector's setting for a heap with so much in use.
func gcPercentFor(liveBytes uint64) int {
	percent := int(min(100*heapRoomBytes/max(liveBytes, 1), mostGCPercent))
	return max(percent-percent%gcPercentStep, leastGCPercent)
}

// tuneGC fits the collector's setting to the heap, now and after each collection. current is the setting so far.
func tuneGC(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := gcPercentFor(live[0].Value.Uint64())
	if wanted != current {
		debug.SetGCPercent(wanted)
	}
	// The next collection frees this. It holds a pointer, as the runtime packs tiny objects without one together.
	garbage := new(*byte)
	runtime.AddCleanup(garbage, tuneGC, wanted)
}
