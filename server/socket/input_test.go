package socket

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"quorill/cluster/clustertest"
)

var must = clustertest.Must

// A countingConn counts the bytes that are written to it.
type countingConn struct {
	net.Conn
	written int
}

func (c *countingConn) Write(b []byte) (int, error) {
	c.written += len(b)
	return c.Conn.Write(b)
}

// connect returns an Input, and a function that writes pieces to it and waits until they have arrived.
func connect(t *testing.T, memory InputMemory, useTLS bool) (in *Input, send func(pieces ...[]byte)) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	dialed, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { _, _, _ = listener.Close(), dialed.Close(), accepted.Close() })
	tcp := NewTCP(accepted)
	counter := &countingConn{Conn: dialed}
	var near, far net.Conn = tcp, counter
	if useTLS {
		near, far = secure(t, near, far)
	}
	return NewInput(t.Context(), near, tcp, memory), func(pieces ...[]byte) {
		counter.written = 0
		for _, piece := range pieces {
			_, err := far.Write(piece)
			must(t, err)
		}
		clustertest.Eventually(t, "all has arrived", func() bool {
			var arrived int
			must(t, tcp.raw.Control(func(fd uintptr) {
				arrived, _, _ = unix.Recvfrom(int(fd), make([]byte, counter.written), unix.MSG_PEEK)
			}))
			return arrived == counter.written
		})
	}
}

func secure(t *testing.T, near, far net.Conn) (server, client *tls.Conn) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	server = tls.Server(near, &tls.Config{Certificates: certified.TLS.Certificates})
	client = tls.Client(far, &tls.Config{InsecureSkipVerify: true})
	done := make(chan error)
	go func() { done <- client.HandshakeContext(t.Context()) }()
	must(t, server.HandshakeContext(t.Context()))
	must(t, <-done)
	return server, client
}

func TestOneFillTakesAllThatHasArrivedAndAnIdleClientKeepsNoBudget(t *testing.T) {
	for _, useTLS := range []bool{false, true} {
		memory := InputMemory{Budget: NewBudget(1 << 20), Pool: new(Pool)}
		in, send := connect(t, memory, useTLS)
		for round := range byte(3) {
			piece := bytes.Repeat([]byte{round}, 4200)
			send(piece, piece, piece, piece)
			must(t, in.Fill(1<<20, 0))
			if !bytes.Equal(in.Buffered(), bytes.Repeat(piece, 4)) {
				t.Fatalf("TLS %v, round %d: one Fill gave %d bytes", useTLS, round, len(in.Buffered()))
			}
			in.Consume(len(in.Buffered()))
			if err := in.Fill(1<<20, time.Nanosecond); err == nil {
				t.Fatal("it read what was never sent")
			}
			if used := memory.Budget.usedBytes.Get(); used != 0 || cap(in.buf) > unbudgetedBytes {
				t.Fatalf("an idle client keeps a buffer of %d bytes, and %d of the budget", cap(in.buf), used)
			}
		}
	}
}

func TestAPipelineDoesNotWaitForASpentBudget(t *testing.T) {
	in, send := connect(t, InputMemory{Budget: NewBudget(0), Pool: new(Pool)}, false)
	send(make([]byte, 20_000))
	must(t, in.Fill(1<<20, 0))
	if len(in.Buffered()) != unbudgetedBytes || in.overdrawn {
		t.Fatalf("it read %d bytes; overdrawn: %v", len(in.Buffered()), in.overdrawn)
	}
}

func TestThePoolReusesBuffersWithinItsBound(t *testing.T) {
	var pool Pool
	for range 2 * maxPoolBytes / maxPooledBytes {
		pool.Put(make([]byte, 0, maxPooledBytes))
	}
	if len(pool.free)*maxPooledBytes != maxPoolBytes {
		t.Fatalf("it keeps %d buffers", len(pool.free))
	}
	// Buffers of a size that is no longer wanted must give way.
	allocations := testing.AllocsPerRun(10, func() { pool.Put(pool.Grow(nil, 300_000)) })
	if allocations > 0 {
		t.Fatalf("each use of a buffer made %v allocations", allocations)
	}
}
