//go:build !linux

package socket

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// isOpen cannot see past unread input, which Input.ReadAhead soon takes out of the way.
func isOpen(fd int) bool {
	n, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n > 0 || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)
}

func (l Link) setWaiting(waiting bool) {
	config := net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeInterval, Count: patientProbes}
	if waiting {
		config.Count = waitingProbes
	}
	_ = l.tcp.SetKeepAliveConfig(config) // it fails only on a closed connection
}

// hasUnsent need not look: probes are not sent while replies are waiting.
func (Link) hasUnsent() bool { return false }
