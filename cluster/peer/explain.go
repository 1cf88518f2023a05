package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// Explain says in an operator's words why a call to the node at addr failed, given how long it was
// allowed. The result follows the node's name, as in "refuses connections at host:6380". An error
// that is none of the usual ones keeps its own text.
func Explain(err error, addr string, timeout time.Duration) string {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case isLookup:
		return fmt.Sprintf("has a host name, %s, that does not resolve", lookup.Name)
	case isNetwork && network.Timeout():
		return fmt.Sprintf("did not answer within %g s", timeout.Seconds())
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refuses connections at " + addr
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "cannot be reached over the network at " + addr
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "closed the connection at " + addr
	case errors.Is(err, context.Canceled), errors.Is(err, net.ErrClosed):
		return "had not answered when this node stopped asking"
	case isErrno:
		return fmt.Sprintf("cannot be reached at %s (%s)", addr, errno)
	default:
		return err.Error()
	}
}
