package client

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// CutOff makes the client fall silent, as if its machine had vanished: the kernel drops
// all that comes for the socket, and so acknowledges nothing.
func (c *Conn) CutOff() error {
	tcp := c.Conn.(*net.TCPConn)
	if err := tcp.SetKeepAlive(false); err != nil {
		return err
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	var attachErr error
	err = raw.Control(func(fd uintptr) {
		attachErr = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	})
	return errors.Join(err, attachErr)
}
