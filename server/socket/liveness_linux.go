package socket

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// isOpen sees a hang-up even behind input that has not been read.
func isOpen(fd int) bool {
	for {
		events, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return err == nil && events == 0
		}
	}
}

// setShortTimeout uses TCP_USER_TIMEOUT and not a lower count of probes, because no probe is sent
// while an earlier reply is unacknowledged. The timeout cannot stay on: it would also end a client
// that is merely slow to read.
func (l Liveness) setShortTimeout(short bool) {
	var timeout time.Duration
	if short {
		// The kernel checks the timeout when it probes, so it must pass just before the last probe.
		timeout = probeAfter + blockedProbes*probeInterval - time.Second
	}
	_ = l.raw.Control(func(fd uintptr) { // it fails only on a closed connection
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
}

// hasUnsent reports whether the kernel holds replies that the client has had no room for.
func (l Liveness) hasUnsent() (has bool) {
	_ = l.raw.Control(func(fd uintptr) { // it fails only on a closed connection
		unsent, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD)
		has = unsent > 0
	})
	return has
}
