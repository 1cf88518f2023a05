package proxy_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// dialEcho returns a connection to a server that sends back what it gets, with a delay each way.
func dialEcho(t testing.TB, delay time.Duration) net.Conn {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var pool ports.Pool
	t.Cleanup(pool.Close)
	port, err := pool.Reserve(1)
	must(err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ports.Addr(port+1))
	must(err)
	network := proxy.New()
	t.Cleanup(func() { must(network.Close()) })
	network.Set(0, 1, proxy.Fault{Delay: delay})
	network.Set(1, 0, proxy.Fault{Delay: delay})
	must(network.Route(0, 1, ports.Addr(port), ports.Addr(port+1)))
	caller, err := new(net.Dialer).DialContext(t.Context(), "tcp", ports.Addr(port))
	must(err)
	t.Cleanup(func() { _ = caller.Close() })
	callee, err := listener.Accept()
	must(err)
	must(listener.Close())
	go func() {
		_, _ = io.Copy(callee, callee)
		_ = callee.Close()
	}()
	return caller
}

func TestADelayedLinkCarriesMoreThanItCanHold(t *testing.T) {
	conn := dialEcho(t, 2*time.Millisecond)
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	go func() { _, _ = conn.Write(sent) }()
	received := make([]byte, len(sent))
	if _, err := io.ReadFull(conn, received); err != nil || !bytes.Equal(sent, received) {
		t.Errorf("the bytes did not come back as sent: %v", err)
	}
}

// What this takes beyond 20 ms is the proxy's own error.
func BenchmarkRoundTripWith10MillisEachWay(b *testing.B) {
	conn := dialEcho(b, 10*time.Millisecond)
	message := make([]byte, 1)
	for b.Loop() {
		if _, err := conn.Write(message); err != nil {
			b.Fatal(err)
		}
		if _, err := conn.Read(message); err != nil {
			b.Fatal(err)
		}
	}
}
