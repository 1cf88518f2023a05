package server_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/server"
)

func TestListWaitersOnAllNodesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	var waiters []user
	for i, line := range []string{"BLPOP jobs 0", "BRPOP none jobs 0", "BLMOVE jobs doing LEFT LEFT 0", "BLMPOP 0 1 jobs LEFT", "BLPOP doing 0"} {
		addr := c.addrs[[]int{follower, other}[i%2]]
		waiters = append(waiters, connect(t, addr))
		block(waiters[i], connect(t, addr), line)
	}
	producer := connect(t, c.addrs[other])
	producer.check("RPUSH jobs a b", "2")
	waiters[0].expect(`["jobs", "a"]`)
	waiters[1].expect(`["jobs", "b"]`)
	c.Stop(leader)
	producer.check("RPUSH jobs x x", "2")
	waiters[2].expect(`"x"`)
	waiters[3].expect(`["jobs", ["x"]]`)
	waiters[4].expect(`["doing", "x"]`)
	producer.check("DBSIZE", "0")
}

func TestAPipelineSentAgainAfterAFailoverIsStoredOnce(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, _ := c.Roles()
	var lines, ids []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprint("XADD s IDMP p ", i, " * n ", i))
	}
	first, second := connect(t, c.addrs[leader]), connect(t, c.addrs[follower])
	first.send(lines[:900]...)
	for range 900 {
		ids = append(ids, first.receive().String())
	}
	first.send(lines[900:]...)
	c.Stop(leader)
	second.send(lines...)
	second.expect(ids...)
	for range 100 {
		second.receive()
	}
	second.check("XLEN s", "1000")
}

func TestTimeAloneExpiresKeysAndFeedsClaims(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, _ := c.Roles()
	u := connect(t, c.addrs[follower])
	u.send("XADD s 1 f v", "XGROUP CREATE s g 0", awaitJob, "XREADGROUP GROUP g other BLOCK 0 CLAIM 100 STREAMS s >")
	u.expect(`"1-0"`, "OK", job(1))
	if claimed := u.receive().Items[0].Items[1].Items[0]; claimed.Items[2].Int < 100 {
		t.Fatalf("got %s", claimed)
	}
	u.send("PEXPIRE s 100", awaitJob)
	u.expect("1", "(error) NOGROUP …")
	for _, addr := range c.addrs {
		u := connect(t, addr)
		u.check("SET k v PX 1", "OK")
		u.check("BLPOP none 0.003", "nil-array")
		u.send("GET k", "KEYS *")
		u.expect("nil", "[]")
	}
}

func TestAListWaiterThatLeftTakesNothing(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, producer := connect(t, addr), connect(t, addr)
	block(u, producer, "BLPOP jobs 0")
	must(t, u.Close())
	producer.awaitBlocked(0)
	producer.send("RPUSH jobs a", "LLEN jobs")
	producer.expect("1", "1")
}

func TestAClusterWithNothingDueWritesNothing(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	c := startThree(t, func(c *cluster.Config) {
		c.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})
	leader := c.Leader()
	u := connect(t, c.addrs[leader])
	u.send("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g ACK-TIMEOUT 1000", "Q.ADD s DELAY 86400000 f later", "Q.ADD s DELAY 1 f soon",
		"XREADGROUP GROUP g w BLOCK 0 NOACK STREAMS s >")
	u.expect("OK", "OK", `"…`, `"…`, "[[…")
	// The leader looks at its timers every second at least, and sees hours pass.
	before, began := c.Nodes[leader].Report(), time.Now()
	eventually(t, "the leader has looked twice", func() bool {
		ahead.Store(int64(time.Since(began) * 5000))
		return time.Since(began) > 2200*time.Millisecond
	})
	if after := c.Nodes[leader].Report(); after.Term == before.Term && after.LastIndex > before.LastIndex+1 {
		t.Fatalf("%d log entries were written", after.LastIndex-before.LastIndex)
	}
	ahead.Store(int64(25 * time.Hour))
	eventually(t, "the delayed entry comes", func() bool { return u.do("XLEN s").Int == 2 })
}
