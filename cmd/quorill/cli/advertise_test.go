package cli

import (
	"net"
	"testing"
)

func TestTheSentinelPortIsNamedOnTheNetworkOfTheClients(t *testing.T) {
	const peerAddr = "192.0.2.1:6380"
	for _, c := range []struct {
		listen, advertise, sentinelListen, want string
	}{
		{listen: "198.51.100.1", sentinelListen: ":26379", want: "198.51.100.1:26379"},
		{listen: "198.51.100.1", sentinelListen: "203.0.113.1:26379", want: "203.0.113.1:26379"},
		{listen: "0.0.0.0", sentinelListen: "0.0.0.0:26379", want: "192.0.2.1:26379"},
		{listen: "0.0.0.0", advertise: "nat.example:1", sentinelListen: "203.0.113.1:26379", want: "nat.example:26379"},
	} {
		o := serveOptions{advertise: c.advertise, sentinelListen: c.sentinelListen}
		clientAddr := o.clientAddr(&net.TCPAddr{IP: net.ParseIP(c.listen), Port: 6379}, peerAddr)
		if got := o.sentinelAddr(&net.TCPAddr{Port: 26379}, clientAddr); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
