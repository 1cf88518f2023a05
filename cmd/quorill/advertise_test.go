package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/cluster"
	"quorill/internal/ports"
)

func TestNodesTellEachOtherWhereTheirPortsAre(t *testing.T) {
	t.Parallel()
	// Each node has four ports in a row: for clients, peers, HTTP and Sentinel.
	nodes := []struct {
		flags, consoleURL string
		port              int
	}{
		{},
		{flags: "--advertise nat.example:1"},
		{
			flags:      "--advertise nat.example:2 --sentinel-advertise other.example:3 --console-url https://proxy.example/",
			consoleURL: "https://proxy.example/",
		},
	}
	var peers []string
	for i := range nodes {
		nodes[i].port = reservePort(t, 1, 2, 3)
		peers = append(peers, fmt.Sprintf("n%d=%s", i, ports.Addr(nodes[i].port+1)))
	}
	want := map[string]string{}
	for i, n := range nodes {
		name := fmt.Sprint("n", i)
		start(t, append(strings.Fields("serve "+n.flags), "--id", name, "--peers", strings.Join(peers, ","),
			"--listen", ports.Addr(n.port), "--http", ports.Addr(n.port+2), "--sentinel-listen", ports.Addr(n.port+3))...)
		want[name] = cmp.Or(n.consoleURL, "http://"+ports.Addr(n.port+2)+"/")
	}

	first := connect(t, redis.Options{Addr: ports.Addr(nodes[0].port)})
	eventually(t, fmt.Sprint("the status has the consoles ", want), func() bool {
		var status cluster.Status
		text, err := first.Do(t.Context(), "Q.STATUS").Text()
		if err != nil {
			return false
		}
		must(t, json.Unmarshal([]byte(text), &status))
		got := map[string]string{}
		for _, m := range status.Members {
			got[m.Name] = m.ConsoleURL
		}
		return maps.Equal(got, want)
	})

	sentinel := redis.NewSentinelClient(&redis.Options{Addr: ports.Addr(nodes[0].port + 3)})
	defer func() { _ = sentinel.Close() }()
	eventually(t, "the Sentinel port names the other two", func() bool {
		var addrs []string
		for _, other := range sentinel.Sentinels(t.Context(), "quorill").Val() {
			addrs = append(addrs, other["ip"]+":"+other["port"])
		}
		slices.Sort(addrs)
		return slices.Equal(addrs, []string{fmt.Sprint("nat.example:", nodes[1].port+3), "other.example:3"})
	})
}
