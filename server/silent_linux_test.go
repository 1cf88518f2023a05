package server_test

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"quorill/server"
)

// dropPackets has the kernel discard all that comes for a socket, as a firewall would.
func dropPackets(t *testing.T, conn net.Conn) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	must(t, err)
	dropAll := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}
	must(t, raw.Control(func(fd uintptr) {
		must(t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &dropAll}))
	}))
}

func TestASilentWaiterIsGivenUpAndAnIdleOneIsNot(t *testing.T) {
	t.Parallel()
	addr := startOne(t, server.Config{})
	observer, idle := connect(t, addr), connect(t, addr)
	dial := func() net.Conn {
		conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(t.Context(), "tcp", addr)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	quiet, owing := dial(), dial()
	for conn, commands := range map[net.Conn]string{quiet: "BLPOP q 0\r\n", owing: "BLPOP first 0\r\nBLPOP q 0\r\n"} {
		_, err := io.WriteString(conn, commands)
		must(t, err)
	}
	observer.awaitBlocked(2)
	dropPackets(t, quiet)
	// This one never acknowledges its first reply, and the kernel sends no probe behind that.
	dropPackets(t, owing)
	observer.check("RPUSH first x", "1")
	observer.check("LLEN first", "0")
	observer.awaitBlocked(2)
	// This one is alive, but takes its replies only at the end.
	slow, large := connect(t, addr), strings.Repeat("v", 1<<20)
	must(t, slow.Send([]string{"SET", "large", large}))
	slow.expect("OK")
	slow.send(append(slices.Repeat([]string{"GET large"}, 12), "BLPOP other 0")...)
	observer.awaitBlocked(3)
	began := time.Now()
	block(idle, observer, "BLPOP q 0")
	observer.awaitBlocked(2)
	if took := time.Since(began); took > 15*time.Second {
		t.Errorf("it took %s to notice", took)
	}
	observer.check("RPUSH q a b c", "3")
	idle.expect(`["q", "a"]`)
	observer.check("LLEN q", "2")
	// This takes the slow client well past the limit.
	observer.check("BLPOP nothing 1.5", "nil-array")
	observer.check("RPUSH other x", "1")
	slow.expect(append(slices.Repeat([]string{`"vvv…`}, 12), `["other", "x"]`)...)
}
