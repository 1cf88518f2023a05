//go:build !failpoints

package failpoint

import "time"

// On reports whether a switch is set.
func On(Switch) bool { return false }

// Crash kills the process if the point is armed.
func Crash(CrashPoint) {}

// Clock returns the node's wall clock.
func Clock() func() time.Time { return time.Now }
