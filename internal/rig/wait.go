package rig

import (
	"context"
	"time"
)

// Await polls a condition, and reports whether it held before the timeout and before ctx ended.
func Await(ctx context.Context, timeout time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(timeout)
	for !holds() {
		if time.Now().After(deadline) || !Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
