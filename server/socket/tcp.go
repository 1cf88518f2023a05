package socket

import (
	"net"
	"os"
	"syscall"
)

// A TCP is a client's connection, below any TLS. It adds reads and writes that do not wait.
type TCP struct {
	*net.TCPConn
	raw syscall.RawConn

	// While readsDoNotWait is set, Read times out at once if nothing has arrived. A deadline in the past
	// would not do, because it also fails a Read for which there are bytes. Only the reader uses it.
	readsDoNotWait bool
	reader, writer *attempt
}

// NewTCP wraps a connection.
func NewTCP(conn *net.TCPConn) *TCP {
	raw, _ := conn.SyscallConn() // it fails only on a nil connection
	return &TCP{TCPConn: conn, raw: raw, reader: newAttempt(syscall.Read), writer: newAttempt(syscall.Write)}
}

func (c *TCP) Read(b []byte) (int, error) {
	if !c.readsDoNotWait {
		return c.TCPConn.Read(b)
	}
	if n := c.reader.run(c.raw.Read, b); n > 0 {
		return n, nil
	}
	// TLS can go on after a timeout. If the connection has ended, the next Read that waits will say so.
	return 0, os.ErrDeadlineExceeded
}

// writeNow writes what the socket takes without waiting, which is usually all. After an error it returns zero.
func (c *TCP) writeNow(b []byte) int { return c.writer.run(c.raw.Write, b) }

// An attempt makes one system call on a socket. It holds the arguments so that a call allocates no closure.
type attempt struct {
	call  func(fd uintptr) (done bool)
	bytes []byte
	moved int
}

func newAttempt(systemCall func(fd int, b []byte) (int, error)) *attempt {
	a := new(attempt)
	a.call = func(fd uintptr) bool {
		a.moved, _ = systemCall(int(fd), a.bytes)
		return true
	}
	return a
}

// run returns how many bytes of b were moved, which is zero after any error.
func (a *attempt) run(withSocket func(func(fd uintptr) bool) error, b []byte) int {
	a.bytes = b
	a.moved = 0
	_ = withSocket(a.call)
	a.bytes = nil
	return max(0, a.moved)
}
