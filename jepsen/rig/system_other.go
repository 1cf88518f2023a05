//go:build !linux

package rig

import (
	"context"
	"errors"
	"syscall"
	"time"
)

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// RunWithOwnMounts does nothing on this system.
func RunWithOwnMounts(context.Context) (exitCode int, started bool) { return 0, false }

// WhyNoDisks says why nodes cannot be given disks.
func WhyNoDisks() error { return errors.New("it needs root on Linux, to mount disk images") }

// awaitSuspended gives SIGSTOP, which is asynchronous, ample time to stop every thread.
func awaitSuspended(int64) bool {
	time.Sleep(100 * time.Millisecond)
	return true
}
