package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/internal/proxy"
)

// The command is still on its way to the log when its client hangs up, or has just got there.
func TestAClientThatHungUpBeforeAJobCameDoesNotTakeIt(t *testing.T) {
	c := startThree(t)
	leader, follower, _ := c.Roles()
	producer := connect(t, c.addrs[leader])
	for _, kind := range []struct{ wait, push, take string }{
		{"BLPOP %s 0", "RPUSH %s job", "BLPOP %s 5"},
		{"BLMPOP 0 1 %s LEFT COUNT 3", "RPUSH %s job", "BLPOP %s 5"},
		{"BLMOVE %s elsewhere LEFT LEFT 0", "RPUSH %s job", "BLPOP %s 5"},
		{"XREADGROUP GROUP g gone BLOCK 0 STREAMS %s >", "XADD %s * f job", "XREADGROUP GROUP g w BLOCK 5000 STREAMS %s >"},
	} {
		for i := range 40 {
			key := fmt.Sprint(strings.Fields(kind.wait)[0], i)
			if strings.HasPrefix(kind.push, "XADD") {
				producer.check("XGROUP CREATE "+key+" g 0 MKSTREAM", "OK")
			}
			gone := connect(t, c.addrs[[]int{leader, follower}[i%2]])
			gone.check("PING", "PONG")
			gone.send(fmt.Sprintf(kind.wait, key))
			for range i % 4 {
				producer.do("DBSIZE")
			}
			must(t, gone.Close())
			producer.do(fmt.Sprintf(kind.push, key))
			if got := producer.do(fmt.Sprintf(kind.take, key)).String(); !strings.Contains(got, `"job"`) {
				t.Fatalf("after %q, attempt %d got %s", kind.wait, i, got)
			}
		}
	}
}

func TestClientsOfASilentNodeTakeNothingAndHoldUpNobody(t *testing.T) {
	c := startThree(t, clustertest.PromptLapses)
	leader, silent, other := c.Roles()
	for range 20 {
		block(connect(t, c.addrs[silent]), connect(t, c.addrs[silent]), "BRPOP q 0")
	}
	producer, worker := connect(t, c.addrs[other]), connect(t, c.addrs[leader])
	block(worker, connect(t, c.addrs[leader]), "BRPOP q 0")
	// It is still offered every job, but its answers reach nobody.
	c.Network.Set(silent, leader, proxy.Fault{Cut: true})
	for i := range 30 {
		producer.do(fmt.Sprint("LPUSH q ", i))
	}
	worker.expect(`["q", "0"]`)
	producer.check("LLEN q", "29")
}

func TestAPushIsSeenToHaveServedItsWaiter(t *testing.T) {
	c := startThree(t)
	leader, follower, other := c.Roles()
	waiter, observer := connect(t, c.addrs[follower]), connect(t, c.addrs[follower])
	for _, node := range []int{leader, other} {
		u := connect(t, c.addrs[node])
		for line, want := range map[string]string{"LLEN q": "0", "LPOP q": "nil", "DEL q": "0", "LRANGE to 0 0": `["job"]`} {
			block(waiter, observer, "BLMOVE q to LEFT LEFT 0")
			u.check("RPUSH q job", "1")
			u.check(line, want)
			waiter.expect(`"job"`)
			block(waiter, observer, "BLMOVE q to LEFT LEFT 0")
			u.send("DEL to", "RPUSH q job", line)
			u.expect("1", "1", want)
			waiter.expect(`"job"`)
			u.do("DEL to")
		}
	}
}

func TestTheShortestTimeoutTakesWhatIsThere(t *testing.T) {
	c := startThree(t)
	leader, follower, _ := c.Roles()
	producer, consumer := connect(t, c.addrs[leader]), connect(t, c.addrs[follower])
	for range 50 {
		producer.check("RPUSH q job", "1")
		consumer.check("BLPOP q 0.001", `["q", "job"]`)
		consumer.send("RPUSH q own", "BLPOP q 0.001")
		consumer.expect("1", `["q", "own"]`)
	}
}

func TestALaterCommandOfAPipelineRemovesNothingFromAWaiter(t *testing.T) {
	c := startThree(t)
	leader, follower, _ := c.Roles()
	producer, observer := connect(t, c.addrs[leader]), connect(t, c.addrs[follower])
	for _, after := range []string{"LTRIM q 1 0", "DEL q", "PEXPIRE q 0", "FLUSHDB", "DBSIZE"} {
		var waiters []user
		var pipeline []string
		for i := range 5 {
			waiters = append(waiters, connect(t, c.addrs[follower]))
			block(waiters[i], observer, "BLPOP q 0")
			pipeline = append(pipeline, fmt.Sprint("LPUSH q ", i), after)
		}
		producer.send(pipeline...)
		for i, w := range waiters {
			w.expect(fmt.Sprintf(`["q", "%d"]`, i))
			producer.expect("1", "…")
		}
	}
}

func TestAClientThatLeftIsNotListedWhileItsWaitCannotBeWithdrawn(t *testing.T) {
	c := startThree(t)
	_, node, _ := c.Roles()
	gone, observer := connect(t, c.addrs[node]), connect(t, c.addrs[node])
	list := fmt.Sprint("CLIENT LIST ID ", gone.do("CLIENT ID").Int)
	block(gone, observer, "BLPOP q 0")
	c.Isolate(node)
	must(t, gone.Close())
	eventually(t, "the client is no longer listed", func() bool { return observer.do(list).Text == "" })
	if blocked := observer.do("INFO clients").InfoField("blocked_clients"); blocked != "1" {
		t.Errorf("the client was listed until its wait had ended: %s are blocked", blocked)
	}
}

// A node that is stopping declines what its clients are offered, so nil would deny a job that is there.
func TestAWaitThatTimesOutAsItsNodeStopsGetsNoReply(t *testing.T) {
	c := startThree(t)
	leader, stopping, _ := c.Roles()
	worker, producer := connect(t, c.addrs[stopping]), connect(t, c.addrs[leader])
	block(worker, connect(t, c.addrs[stopping]), "BLPOP q 0.2")
	setLinks := func(fault proxy.Fault) {
		c.Network.Set(leader, stopping, fault)
		c.Network.Set(stopping, leader, fault)
	}
	setLinks(proxy.Fault{Cut: true})
	producer.check("RPUSH q job", "1")
	producer.check("BLPOP other 0.25", "nil-array") // by now the worker's timeout has passed too
	idle := connect(t, c.addrs[stopping])
	idle.check("PING", "PONG")
	go c.servers[stopping].Shutdown(t.Context())
	idle.expectClosed()
	setLinks(proxy.Fault{})
	worker.expectClosed()
	producer.check("LLEN q", "1")
}

func TestAPopThatIsKeptWaitingIsWithdrawnIfItsClientLeaves(t *testing.T) {
	c := startThree(t)
	leader, node, _ := c.Roles()
	producer, observer := connect(t, c.addrs[leader]), connect(t, c.addrs[node])
	producer.check("RPUSH q a b c", "3")
	c.Isolate(node)
	eventually(t, "the node has no leader", func() bool { return c.Nodes[node].Report().Leader == "" })
	patient := connect(t, c.addrs[node])
	patient.send("LPOP q")
	for _, pipeline := range [][]string{{"LPOP q"}, {"MULTI", "LPOP q", "EXEC"}} {
		gone := connect(t, c.addrs[node])
		gone.check("PING", "PONG")
		gone.send(pipeline...)
		must(t, gone.Close())
	}
	eventually(t, "only two clients are left", func() bool {
		return observer.do("INFO clients").InfoField("connected_clients") == "2"
	})
	c.Network.Heal()
	patient.expect(`"a"`)
	producer.check("LLEN q", "2")
}
