package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/server"
)

// More keys expire at once than a few sweeps delete.
func TestNoExpiredKeyIsListed(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	u.check("SET kept v", "OK")
	scanAll := func() string {
		var names []string
		for cursor := "0"; ; {
			reply := u.do("SCAN " + cursor + " COUNT 100000")
			for _, name := range reply.Items[1].Items {
				names = append(names, name.String())
			}
			cursor = reply.Items[0].Text
			if cursor == "0" {
				return "[" + strings.Join(names, ", ") + "]"
			}
		}
	}
	inTransaction := func() string {
		u.send("MULTI", "KEYS *")
		u.expect("OK", "QUEUED")
		reply := u.do("EXEC")
		if len(reply.Items) == 0 {
			return reply.String()
		}
		return reply.Items[0].String()
	}
	for _, list := range []func() string{func() string { return u.do("KEYS *").String() }, scanAll, inTransaction} {
		// In a transaction all get the same time.
		const keys = 10_000
		commands := [][]string{{"MULTI"}}
		for i := range keys {
			commands = append(commands, []string{"SET", fmt.Sprint("k", i), "v", "PX", "1"})
		}
		must(t, u.Send(append(commands, []string{"EXEC"})...))
		for range keys + 2 {
			u.receive()
		}
		if got := list(); got != `["kept"]` {
			t.Fatalf("got %.100s", got)
		}
	}
}
