package server

// This file has the fields of INFO that measure the process. The data is on disk, so unlike in Redis
// the memory that they show does not grow with it.

import (
	"context"
	"fmt"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"quorill/cluster/watch"
)

const (
	sampleInterval = 100 * time.Millisecond
	// The rate of commands is taken over rateInterval.
	rateInterval = time.Second
)

// A sampler keeps the figures that must be watched over time. Any goroutine may use it.
type sampler struct {
	commands *atomic.Int64

	commandsPerSecond atomic.Int64
	peakHeapBytes     atomic.Uint64
}

// run takes samples until ctx ends.
func (s *sampler) run(ctx context.Context) {
	countedAt := time.Now()
	counted := s.commands.Load()
	for watch.Pause(ctx, sampleInterval) {
		s.sampleHeap()
		if elapsed := time.Since(countedAt); elapsed >= rateInterval {
			count := s.commands.Load()
			s.commandsPerSecond.Store(int64(float64(count-counted) / elapsed.Seconds()))
			countedAt = time.Now()
			counted = count
		}
	}
}

// sampleHeap returns the size of the objects in the heap, and the highest size that it has seen.
func (s *sampler) sampleHeap() (usedBytes, peakBytes uint64) {
	usedBytes = runtimeBytes("heap/objects")
	for {
		peakBytes = s.peakHeapBytes.Load()
		if usedBytes <= peakBytes || s.peakHeapBytes.CompareAndSwap(peakBytes, usedBytes) {
			return usedBytes, max(usedBytes, peakBytes)
		}
	}
}

// runtimeBytes returns the size of one of the Go runtime's classes of memory.
func runtimeBytes(class string) uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/" + class + ":bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// residentBytes asks the kernel. Where there is no /proc, it gives what the runtime has not returned to it.
func residentBytes() uint64 {
	if process, err := procfs.Self(); err == nil {
		if stat, err := process.Stat(); err == nil {
			return uint64(stat.ResidentMemory())
		}
	}
	releasedBytes := runtimeBytes("heap/released")
	return runtimeBytes("total") - releasedBytes
}

// systemMemoryFields returns nothing where there is no /proc.
func systemMemoryFields() []field {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	memory, err := proc.Meminfo()
	if err != nil || memory.MemTotalBytes == nil {
		return nil
	}
	return sizeFields("total_system_memory", *memory.MemTotalBytes)
}

func (r *infoReport) memoryFields() []field {
	usedBytes, peakBytes := r.sampler.sampleHeap()
	rssBytes := residentBytes()
	fields := sizeFields("used_memory", usedBytes)
	fields = append(fields, sizeFields("used_memory_rss", rssBytes)...)
	fields = append(fields, sizeFields("used_memory_peak", peakBytes)...)
	fields = append(fields, field{"used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*ratio(usedBytes, peakBytes))})
	fields = append(fields, systemMemoryFields()...)
	fields = append(fields, sizeFields("maxmemory", 0)...)
	return append(fields,
		field{"maxmemory_policy", "noeviction"},
		field{"mem_fragmentation_ratio", fmt.Sprintf("%.2f", ratio(rssBytes, usedBytes))},
		number("mem_fragmentation_bytes", int64(rssBytes)-int64(usedBytes)),
		field{"mem_allocator", "go"},
	)
}

func ratio(a, b uint64) float64 { return float64(a) / float64(max(b, 1)) }

// sizeFields returns a size both in bytes and in the short form that dashboards show.
func sizeFields(name string, sizeBytes uint64) []field {
	return []field{number(name, sizeBytes), {name + "_human", humanSize(sizeBytes)}}
}

// humanSize formats a size as Redis does, such as 512B or 1.50M.
func humanSize(sizeBytes uint64) string {
	if sizeBytes < 1024 {
		return fmt.Sprint(sizeBytes, "B")
	}
	size := float64(sizeBytes) / 1024
	units := "KMGTP"
	for size >= 1024 && len(units) > 1 {
		size /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

func cpuFields() []field {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return nil
	}
	seconds := func(t syscall.Timeval) string { return fmt.Sprintf("%d.%06d", t.Sec, t.Usec) }
	return []field{{"used_cpu_sys", seconds(usage.Stime)}, {"used_cpu_user", seconds(usage.Utime)}}
}
