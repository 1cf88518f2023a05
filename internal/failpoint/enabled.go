//go:build failpoints

package failpoint

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	switches    string // see SwitchesVariable
	setSwitches = strings.Split(switches, ",")
)

// On reports whether a switch is set.
func On(s Switch) bool { return slices.Contains(setSwitches, string(s)) }

func controlFile(name string) string { return filepath.Join(os.Getenv(ControlVariable), name) }

// Crash kills the process if the point is armed.
func Crash(point CrashPoint) {
	if disarm(point) {
		die(point)
	}
}

// TearWrite writes only some sectors of data and kills the process, if WhileLogIsWritten is armed.
// That is what a loss of power leaves of a write whose sectors the disk took in an order of its own.
func TearWrite(file *os.File, data []byte, offset int64) {
	const sectorBytes = 512
	sectors := len(data) / sectorBytes
	if sectors < 2 || !disarm(WhileLogIsWritten) {
		return
	}
	// One lost sector is the hardest case to notice, so it comes half of the time.
	lost := 1 + rand.IntN(2)*rand.IntN(sectors-1)
	for _, i := range rand.Perm(sectors)[lost:] {
		_, _ = file.WriteAt(data[i*sectorBytes:][:sectorBytes], offset+int64(i*sectorBytes)) // Any may be lost.
	}
	_ = file.Sync()
	die(WhileLogIsWritten)
}

// disarm reports whether the point was armed.
func disarm(point CrashPoint) bool { return os.Remove(controlFile(point.File())) == nil }

func die(point CrashPoint) {
	fmt.Fprintln(os.Stderr, "dying at the crash point", point)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // A process may always kill itself.
	select {}
}

// Clock returns the node's wall clock, which follows ClockFile.
func Clock() func() time.Time {
	var offset atomic.Int64
	read := func() {
		// Without a file, or with one that is being written, the offset is zero.
		text, _ := os.ReadFile(controlFile(ClockFile))
		d, _ := time.ParseDuration(string(text))
		offset.Store(int64(d))
	}
	read()
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			read()
		}
	}()
	return func() time.Time { return time.Now().Round(0).Add(time.Duration(offset.Load())) }
}
