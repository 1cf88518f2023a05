//go:build !linux

package rig

import (
	"context"
	"errors"
	"syscall"
	"time"
)

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func isolated() bool { return false }

// CanIsolate is false on this system.
func CanIsolate() bool { return false }

// RunIsolated does nothing on this system.
func RunIsolated(context.Context) (exitCode int, started bool) { return 0, false }

// EnableLoopback does nothing on this system.
func EnableLoopback() error { return nil }

// WhyNoSyncGates says why nodes cannot be given a SyncGate.
func WhyNoSyncGates() error { return errors.New("it needs Linux, to hold syncs back") }

func (*SyncGate) attach() (release func(), err error) { return nil, WhyNoSyncGates() }

// WhyNoDisks says why nodes cannot be given disks.
func WhyNoDisks() error { return errors.New("it needs root on Linux, to mount disk images") }

// awaitSuspended gives SIGSTOP, which is asynchronous, ample time to stop every thread.
func awaitSuspended(int64) bool {
	time.Sleep(100 * time.Millisecond)
	return true
}
