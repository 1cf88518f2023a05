//go:build !linux

package proxy

import "time"

// A preciseTimer is no more precise than time.Sleep on this system.
type preciseTimer struct{}

func (*preciseTimer) sleep(d time.Duration) { time.Sleep(d) }

func (*preciseTimer) close() {}
