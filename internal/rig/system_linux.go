package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// childAttributes makes a node die with the process that started it, however that ends.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// isolatedVariable is set in the environment of the process that RunIsolated starts.
const isolatedVariable = "JEPSEN_OWN_NAMESPACES"

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

// CanIsolate reports whether RunIsolated is worth trying.
func CanIsolate() bool { return os.Geteuid() == 0 && !isolated() }

// RunIsolated runs this program again, in mount and network namespaces of its own, where
// no disk or link can outlive it. It returns started false if that is impossible.
func RunIsolated(ctx context.Context) (exitCode int, started bool) {
	again := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	again.Stdout = os.Stdout
	again.Stderr = os.Stderr
	again.Env = append(os.Environ(), isolatedVariable+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM,
	}
	again.Cancel = func() error { return again.Process.Signal(syscall.SIGTERM) }
	if again.Start() != nil {
		return 0, false
	}
	_ = again.Wait()
	return again.ProcessState.ExitCode(), true
}

// WhyNoDisks returns nil if nodes can be given disks.
func WhyNoDisks() error {
	if !isolated() {
		return errors.New("it needs root, to mount disk images")
	}
	dir, err := os.MkdirTemp("", "quorill-jepsen")
	if err != nil {
		return err
	}
	disk, err := newDisk(dir)
	if err == nil {
		err = disk.unmount()
	}
	return errors.Join(err, os.RemoveAll(dir), os.RemoveAll(dir+".ext4"))
}

// awaitSuspended reports whether every thread of a process has stopped in time. SIGSTOP
// is asynchronous, and on a busy machine a thread can run on for many milliseconds.
func awaitSuspended(pid int64) bool {
	mayRun := func(statPath string) bool {
		stat, err := os.ReadFile(statPath)
		return err == nil && !bytes.Contains(stat, []byte(") T "))
	}
	return Await(context.Background(), time.Second, func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // The pattern is valid.
		return len(threads) > 0 && !slices.ContainsFunc(threads, mayRun)
	})
}

// EnableLoopback brings up the interface that a new network namespace starts with.
func EnableLoopback() error {
	if !isolated() {
		return nil
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq("lo") // The name is short enough.
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}
