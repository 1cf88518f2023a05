//go:build !linux

package socket

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isOpen cannot see past unread input, which Input.ReadAhead soon takes out of the way.
func isOpen(fd int) bool {
	n, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n > 0 || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)
}

func (l Liveness) setShortTimeout(short bool) {
	probes := usualProbes
	if short {
		probes = blockedProbes
	}
	_ = l.tcp.SetKeepAliveConfig(keepAlive(probes)) // it fails only on a closed connection
}

// hasUnsent need not look: probes are not sent while replies are waiting.
func (Liveness) hasUnsent() bool { return false }
