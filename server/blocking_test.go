package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/server"
)

const awaitJob = "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"

func job(ms int) string { return fmt.Sprintf(`[["s", [["%d-0", ["f", "v"]]]]]`, ms) }

// block has u send a blocking command, and returns once that waits on the leader.
func block(u, observer user, line string) {
	u.t.Helper()
	before := 0
	_, err := fmt.Sscan(observer.do("INFO clients").InfoField("blocked_clients"), &before)
	must(u.t, err)
	u.send(line)
	observer.awaitBlocked(before + 1)
}

func TestWaitersOnAllNodesAreServedOldestFirst(t *testing.T) {
	c := startThree(t)
	producer := connect(t, c.addrs[0])
	producer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	var waiters []user
	for i := range 6 {
		addr := c.addrs[i*2%3]
		waiters = append(waiters, connect(t, addr))
		block(waiters[i], connect(t, addr), awaitJob)
	}
	producer.fill("s", len(waiters), "v")
	for i, w := range waiters {
		w.expect(job(i + 1))
	}
	c.Agree()
}

func TestAPipelineGoesOnAroundABlockedCommand(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, other := connect(t, addr), connect(t, addr)
	u.send("XGROUP CREATE s g $ MKSTREAM", "XLEN s", awaitJob, "XACK s g 1", "XREAD BLOCK 0 STREAMS s $", "PING")
	u.expect("OK", "0")
	other.check("XADD s 1 f v", `"1-0"`)
	u.expect(job(1), "1")
	other.awaitBlocked(1)
	other.check("XADD s 2 f v", `"2-0"`)
	u.expect(job(2), "PONG")
}

func TestAWaiterThatIsGoneTakesNothing(t *testing.T) {
	c := startThree(t)
	_, follower, _ := c.Roles()
	observer := connect(t, c.addrs[follower])
	observer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	ms := 0
	for name, end := range map[string]func(u user, id string){
		"hang-up": func(u user, _ string) { must(t, u.Close()); observer.awaitBlocked(0) },
		"kill":    func(u user, id string) { observer.check("CLIENT KILL ID "+id, "1"); u.expectClosed() },
		"unblock": func(u user, id string) { observer.check("CLIENT UNBLOCK "+id, "1"); u.expect("nil-array") },
		"error": func(u user, id string) {
			observer.check("CLIENT UNBLOCK "+id+" ERROR", "1")
			u.expect("(error) UNBLOCKED …")
		},
	} {
		t.Log(name)
		u := connect(t, c.addrs[follower])
		id := u.do("CLIENT ID").String()
		block(u, observer, awaitJob)
		if listed := observer.do("CLIENT LIST ID " + id).Text; !strings.Contains(listed, "flags=b") {
			t.Fatalf("listed as %s", listed)
		}
		end(u, id)
		ms++
		observer.do(fmt.Sprint("XADD s ", ms, " f v"))
		observer.check("XREADGROUP GROUP g other STREAMS s >", job(ms))
	}
}

func TestATimeoutLosesNoEntry(t *testing.T) {
	c := startThree(t)
	leader, follower, _ := c.Roles()
	producer, consumer := connect(t, c.addrs[leader]), connect(t, c.addrs[follower])
	producer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	for ms := 1; ms <= 100; ms++ {
		consumer.send("XREADGROUP GROUP g w BLOCK 1 STREAMS s >")
		for range ms % 5 {
			producer.do("XLEN s") // so that the entry comes before, at and after the timeout
		}
		producer.do(fmt.Sprint("XADD s ", ms, " f v"))
		if got := consumer.receive(); got.Absent {
			consumer.check("XREADGROUP GROUP g w STREAMS s >", job(ms))
		} else if got.String() != job(ms) {
			t.Fatalf("got %s, want %s", got, job(ms))
		}
	}
}

func TestLosingTheGroupEndsAWait(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, reader, other := connect(t, addr), connect(t, addr), connect(t, addr)
	block(reader, other, "XREAD BLOCK 0 STREAMS s $")
	for _, line := range []string{"XGROUP DESTROY s g", "DEL s", "FLUSHALL"} {
		other.check("XGROUP CREATE s g $ MKSTREAM", "OK")
		block(u, other, awaitJob)
		other.do(line)
		u.expect("(error) NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option")
	}
	other.do("XADD s 1 f v")
	reader.expect(job(1))
}

func TestBlockedReadsOutliveTheLeader(t *testing.T) {
	c := startThree(t)
	leader, follower, other := c.Roles()
	producer, observer := connect(t, c.addrs[other]), connect(t, c.addrs[follower])
	producer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	worker, reader := connect(t, c.addrs[follower]), connect(t, c.addrs[follower])
	block(worker, observer, awaitJob)
	block(reader, observer, "XREAD BLOCK 0 STREAMS s $")
	c.Stop(leader)
	producer.check("XADD s 1 f v", `"1-0"`)
	worker.expect(job(1))
	reader.expect(job(1))
}
