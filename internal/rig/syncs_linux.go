package rig

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// gatePollInterval is how soon a gate notices that it has healed, or that its node has exited.
const gatePollInterval = 10 * time.Millisecond

// These are seccomp_notif and seccomp_notif_resp of seccomp_unotify(2).
type (
	seccompNotification struct {
		id uint64
		_  [72]byte
	}
	seccompResponse struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// WhyNoSyncGates returns nil if nodes can be given a SyncGate.
func WhyNoSyncGates() error {
	result := make(chan error)
	go func() {
		release, err := new(SyncGate).attach()
		if err == nil {
			release()
		}
		result <- err
	}()
	return <-result
}

// attach makes the syncs of all processes that this goroutine starts pass through the gate, until release is called.
// A seccomp filter cannot be removed, so the goroutine stays locked to its thread, and the thread ends with it.
func (g *SyncGate) attach() (release func(), err error) {
	runtime.LockOSThread()
	listener, err := interceptSyncs()
	if err != nil {
		return nil, fmt.Errorf("it needs seccomp notifications, to hold syncs back: %w", err)
	}
	released := make(chan struct{})
	go g.serve(listener, released)
	return func() { close(released) }, nil
}

// interceptSyncs has each sync of this thread and its children wait until the listener lets it go on.
func interceptSyncs() (listener int, err error) {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, some kernels slow down all of a filtered process.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// serve takes each intercepted sync, and lets it go on at once or after holding it.
func (g *SyncGate) serve(listener int, released <-chan struct{}) {
	var holding sync.WaitGroup
	for !isClosed(released) {
		call, err := nextCall(listener)
		switch {
		case err != nil:
		case g.delayNanos.Load() == 0 && !g.hung.Load():
			resume(listener, call)
		default:
			holding.Go(func() {
				g.hold(released)
				resume(listener, call)
			})
		}
	}
	holding.Wait()
	_ = unix.Close(listener)
}

func (g *SyncGate) hold(released <-chan struct{}) {
	time.Sleep(time.Duration(g.delayNanos.Load()))
	for g.hung.Load() && !isClosed(released) {
		time.Sleep(gatePollInterval)
	}
}

var errNoCall = errors.New("no sync is waiting")

func nextCall(listener int) (call seccompNotification, err error) {
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	_, err = unix.Poll(waiting, int(gatePollInterval.Milliseconds()))
	if err != nil || waiting[0].Revents&unix.POLLIN == 0 {
		return call, errNoCall
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV,
		uintptr(unsafe.Pointer(&call)))
	if errno != 0 {
		return call, errno
	}
	return call, nil
}

// resume has the kernel carry out the call. That fails if a signal has interrupted the call, which is then made again,
// and intercepted anew.
func resume(listener int, call seccompNotification) {
	response := seccompResponse{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND,
			uintptr(unsafe.Pointer(&response)))
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
