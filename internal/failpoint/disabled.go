//go:build !failpoints

package failpoint

import (
	"os"
	"time"
)

// On reports whether a switch is set.
func On(Switch) bool { return false }

// Crash kills the process if the point is armed.
func Crash(CrashPoint) {}

// TearWrite writes only some sectors of data and kills the process, if WhileLogIsWritten is armed.
func TearWrite(*os.File, []byte, int64) {}

// Clock returns the node's wall clock.
func Clock() func() time.Time { return time.Now }
