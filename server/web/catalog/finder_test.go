package catalog

import (
	"bytes"
	"fmt"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/fsm"
	"quorill/fsm/resp"
)

func TestStreamsAreFoundAmongMoreKeysThanOneRequestScans(t *testing.T) {
	node := clustertest.Start(t, 1).Nodes[0]
	write := func(db int, line string) {
		commands := fsm.Commands{DB: db, Protocol: resp.RESP2}
		commands.Add(bytes.Fields([]byte(line)))
		written, err := node.Origin.Submit(commands, nil)
		clustertest.Must(t, err)
		written.Reply.Close()
	}
	finder := &finder{scanLimit: 10}
	// expect makes so many requests, and checks the last.
	expect := func(requests int, want string) {
		t.Helper()
		var got string
		for range requests {
			node.Origin.CatchUp(t.Context())
			clustertest.Must(t, node.Replica.Inspect(func(view fsm.View) error {
				found, isComplete := finder.find(view.Read())
				got = fmt.Sprint(found.streams.keys, isComplete)
				return nil
			}))
		}
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}

	write(0, "XADD a * f v")
	write(3, "XADD b * f v")
	expect(1, "[{0 a} {3 b}] true")

	line := "MSET"
	for i := range 45 {
		line += fmt.Sprint(" job", i, " v")
	}
	write(1, line)
	expect(1, "[{0 a}] false")
	expect(3, "[{0 a}] false")
	for range 6 {
		expect(1, "[{0 a} {3 b}] false")
	}

	write(0, "DEL a")
	write(1, "XADD c * f v")
	expect(10, "[{1 c} {3 b}] false")
}
