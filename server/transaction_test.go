package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"quorill/server"
)

func TestAWatchHoldsThroughALeadersDeath(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	kept, before, after, writer := connect(t, c.addrs[follower]), connect(t, c.addrs[follower]), connect(t, c.addrs[follower]), connect(t, c.addrs[other])
	kept.check("WATCH a", "OK")
	before.check("WATCH b", "OK")
	after.check("WATCH c", "OK")
	writer.check("SET b v", "OK")
	c.Stop(leader)
	writer.send("RPUSH c v", "LPOP c")
	writer.expect("1", `"v"`)
	for u, want := range map[user]string{kept: "[1]", before: "nil-array", after: "nil-array"} {
		u.send("MULTI", "INCR n", "EXEC")
		u.expect("OK", "QUEUED", want)
	}
	writer.check("GET n", `"1"`)
}

func TestWatchesEndWithTheirConnections(t *testing.T) {
	c := startThree(t)
	before := c.Agree()
	for _, ending := range []string{"UNWATCH", "RESET", "QUIT", "DISCARD", "EXEC", "NOSUCH"} {
		u := connect(t, c.addrs[0])
		u.send("WATCH a b", "WATCH b c", "MULTI", ending)
		u.expect("OK", "OK", "OK")
		u.receive()
		must(t, u.Close())
	}
	eventually(t, "no watch is stored", func() bool { return c.Agree() == before })
}

func TestPipelinedTransactionsShareLogEntries(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	index := func() int {
		n, err := strconv.Atoi(u.do("INFO raft").InfoField("raft_commit_index"))
		must(t, err)
		return n
	}
	before := index()
	u.write(strings.Repeat("MULTI\nINCR n\nPUBLISH c m\nEXEC\n", 500))
	for i := range 500 {
		u.expect("OK", "QUEUED", "QUEUED", fmt.Sprintf("[%d, 0]", i+1))
	}
	if entries := index() - before; entries > 50 {
		t.Fatalf("they took %d log entries", entries)
	}
}

func TestATransactionPastALimitDoesNothing(t *testing.T) {
	u := connect(t, startOne(t, server.Config{MaxRequestBytes: server.LeastMaxRequestBytes}))
	const aborted = "(error) EXECABORT Transaction discarded because of previous errors."
	large := "RPUSH l " + strings.Repeat("v", server.LeastMaxRequestBytes*2/3)
	u.send("MULTI", large, large, "RPUSH l small", "EXEC")
	u.expect("OK", "QUEUED", "(error) ERR the transaction is larger than --max-request-bytes…", "QUEUED", aborted)
	u.send("MULTI", "RPUSH l x", "SUBSCRIBE c", "EXEC")
	u.expect("OK", "QUEUED", "(error) ERR Command not allowed inside a transaction", aborted)
	half := "WATCH" + strings.Repeat(" k", 5001)
	u.send(half, half, "MULTI", "RPUSH l x", "EXEC", "EXISTS l")
	u.expect("OK", "(error) ERR a connection may watch at most…", "OK", "QUEUED", "nil-array", "0")
}
