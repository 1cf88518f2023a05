package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/internal/proxy"
	"quorill/server"
)

func TestACutOffLeaderServesNothingAndSendsClientsAway(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, _ := c.Roles()
	dial := func() user { return connect(t, c.addrs[leader]) }
	observer, worker, watcher, reader, writer := dial(), dial(), dial(), dial(), dial()
	observer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	block(worker, observer, awaitJob)
	block(watcher, observer, "XREAD BLOCK 0 STREAMS s $")

	c.Isolate(leader)
	reader.send("XLEN s", "PING")
	healthy := connect(t, c.addrs[follower])
	healthy.check("XADD s 1 f v", `"1-0"`)
	healthy.check("XREADGROUP GROUP g other STREAMS s >", job(1))
	eventually(t, "the leader steps down", func() bool { return observer.do("INFO raft").InfoField("raft_leader_id") == "" })
	writer.send("XADD s 2 f v", "XRANGE s - +", "XADD s 3 f v")

	const down = "(error) CLUSTERDOWN …"
	reader.expect(down, down)
	writer.expect(down, down, down)
	watcher.expect(down)
	worker.expect("(error) UNKNOWN …")
	for _, u := range []user{reader, writer, watcher, worker} {
		u.expectClosed()
	}
	c.Network.Heal()
	c.Agree()
	dial().check("XLEN s", "1")
}

func TestAWriteThatMayHaveArrivedIsUnknown(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	u := connect(t, c.addrs[follower])
	u.check("XADD s 1 f v", `"1-0"`)
	c.Network.Set(leader, follower, proxy.Fault{Cut: true})
	c.Network.Set(other, follower, proxy.Fault{Cut: true})
	// KEYS never goes through the log, so it and what follows wait on this node.
	u.send("XADD s 2 f v", "KEYS *", "XADD s 3 f v")
	u.expect("(error) UNKNOWN …", "(error) CLUSTERDOWN …", "(error) CLUSTERDOWN …")
	u.expectClosed()
	c.Network.Heal()
	c.Agree()
	connect(t, c.addrs[follower]).check("XLEN s", "2")
}

func TestLeaderChangesApplyEachCommandOnce(t *testing.T) {
	c := startThree(t)
	stop, counts := make(chan struct{}), make([]int, 3)
	var writers sync.WaitGroup
	for i, addr := range c.addrs {
		u := connect(t, addr)
		writers.Go(func() {
			for ; ; counts[i]++ {
				if id, err := u.Do("XADD", fmt.Sprint("s", i), "1-*", "f", "v"); err != nil || id.Text != fmt.Sprint("1-", counts[i]) {
					t.Errorf("write %d through node %d got %s, %v", counts[i], i, id, err)
					return
				}
				select {
				case <-stop:
					return
				default:
				}
			}
		})
	}
	admin := connect(t, c.addrs[0])
	for i := range 12 {
		name := fmt.Sprint("n", i%3+1)
		eventually(t, name+" leads", func() bool { return admin.do("Q.TRANSFER "+name).Text == name })
	}
	close(stop)
	writers.Wait()
	for i, count := range counts {
		admin.check(fmt.Sprint("XLEN s", i), fmt.Sprint(count+1))
	}
	admin.check("Q.TRANSFER n9", `(error) ERR the cluster has no member named "n9"`)
}

func TestWaitCountsTheFollowersThatHaveTheWrite(t *testing.T) {
	c := startThree(t)
	_, follower, other := c.Roles()
	u := connect(t, c.addrs[follower])
	u.send("XADD s 1 f v", "WAIT 2 0", "WAITAOF 1 2 0", "WAIT 3 20")
	u.expect(`"1-0"`, "2", "[1, 2]", "2")
	c.Stop(other)
	u.send("XADD s 2 f v", "WAIT 1 0", "WAIT 2 100")
	u.expect(`"2-0"`, "1", "1")
}

func TestIdleTimesAdvanceWithNoWrites(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	u.send("XADD s 1 f v", "XGROUP CREATE s g 0", awaitJob)
	u.expect(`"1-0"`, "OK", job(1))
	index := u.do("INFO raft").InfoField("raft_commit_index")
	eventually(t, "the entry is idle", func() bool { return len(u.do("XPENDING s g IDLE 50 - + 1").Items) == 1 })
	if now := u.do("INFO raft").InfoField("raft_commit_index"); now != index {
		t.Fatalf("reads moved the log from %s to %s", index, now)
	}
	seconds, err := strconv.ParseInt(u.do("TIME").Items[0].Text, 10, 64)
	if id := u.do("XADD s * f v").Text; err != nil || id < fmt.Sprint(seconds) {
		t.Fatalf("the ID %s is before the time %d (%v)", id, seconds, err)
	}
}

func TestLargeRepliesComeWholeThroughAnyNode(t *testing.T) {
	c := startThree(t)
	value := strings.Repeat("0123456789", 3000)
	connect(t, c.addrs[0]).fill("s", 100, value)
	for i, addr := range c.addrs {
		u := connect(t, addr)
		u.check(fmt.Sprint("XGROUP CREATE s g", i, " 0"), "OK")
		ranged, delivered := u.do("XRANGE s - +"), u.do(fmt.Sprint("XREADGROUP GROUP g", i, " w STREAMS s >")).Items[0].Items[1]
		if len(ranged.Items) != 100 || ranged.Items[99].Items[1].Items[1].Text != value || ranged.String() != delivered.String() {
			t.Fatalf("node %d gave %d and %d entries, or wrong ones", i, len(ranged.Items), len(delivered.Items))
		}
		if keys := u.do("INFO keyspace").InfoField("db0"); !strings.HasPrefix(keys, "keys=1,") {
			t.Fatalf("INFO shows %q", keys)
		}
	}
}

func TestShutdownAnswersWhatItHasRead(t *testing.T) {
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{})
	u, observer := connect(t, s.Addr().String()), connect(t, s.Addr().String())
	u.send("XGROUP CREATE s g $ MKSTREAM", awaitJob)
	observer.awaitBlocked(1)
	s.Shutdown(t.Context())
	u.expect("OK")
	u.expectClosed()
	observer.expectClosed()
}
