package proxy_test

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

func TestADialToADeadNodeIsRefusedUnlessTheLinkIsCut(t *testing.T) {
	var pool ports.Pool
	defer pool.Close()
	port, err := pool.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	network := proxy.New()
	if err := network.Route(0, 1, ports.Addr(port), ports.Addr(port+1)); err != nil {
		t.Fatal(err)
	}
	expect := func(when string, want error) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", ports.Addr(port))
		if err == nil {
			_ = conn.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", when, err, want)
		}
	}
	network.SetDown(1, true)
	expect("down", syscall.ECONNREFUSED)
	network.Set(1, 0, proxy.Fault{Cut: true})
	expect("down and cut off", nil)
	network.Heal()
	expect("down and healed", syscall.ECONNREFUSED)
	network.SetDown(1, false)
	expect("up", nil)
	if err := network.Close(); err != nil {
		t.Error(err)
	}
}
