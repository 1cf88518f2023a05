//go:build failpoints

package failpoint

import (
	"fmt"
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
	if os.Remove(controlFile(point.File())) != nil {
		return
	}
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
