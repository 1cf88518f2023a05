package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/internal/client"
	"quorill/internal/proxy"
	"quorill/server"
)

func message(payload string) string { return fmt.Sprintf(`["message", "c", %q]`, payload) }

func subscribe(t *testing.T, addr string) user {
	u := connect(t, addr)
	u.check("SUBSCRIBE c", `["subscribe", "c", 1]`)
	return u
}

// countMessages reads until the connection closes, and fails unless the payloads count from 0.
func (u user) countMessages() (n int) {
	for ; ; n++ {
		v, err := u.Receive()
		if err != nil {
			u.expectClosed()
			return n
		} else if !strings.HasPrefix(v.Items[2].Text, fmt.Sprint(n, ":")) {
			u.t.Fatalf("message %d is %.40s", n, v)
		}
	}
}

func TestPatternsMatchAsInRedis(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, publisher := connect(t, addr), connect(t, addr)
	for pattern, want := range map[string]string{
		"h?t": "hat het hot h*t", "h*t": "ht hat het hot h*t heat", "h[ae]t": "hat het", "h[^a]t": "het hot h*t", "h[a-e]t": "hat het", `h\*t`: "h*t",
	} {
		u.do("PSUBSCRIBE " + pattern)
		for channel := range strings.FieldsSeq("ht hat het hot h*t heat") {
			publisher.do("PUBLISH " + channel + " m")
		}
		u.send("PUNSUBSCRIBE")
		for channel := range strings.FieldsSeq(want) {
			u.expect(fmt.Sprintf(`["pmessage", %q, %q, "m"]`, pattern, channel))
		}
		u.expect(`["punsubscribe", …`)
	}
	u.check("PSUBSCRIBE a "+strings.Repeat("*", 2000), "(error) ERR pattern is longer than the limit of 1024 bytes")
	u.check("PUBSUB NUMPAT", "0")
}

func TestCountsCoverAllNodesFromTheMomentOfTheReply(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, other := c.Roles()
	publisher := connect(t, c.addrs[follower])
	var subscribers []user
	for i, addr := range c.addrs {
		subscribers = append(subscribers, subscribe(t, addr))
		publisher.check("PUBLISH c m", fmt.Sprint(i+1))
	}
	patterned := connect(t, c.addrs[other])
	patterned.send("PSUBSCRIBE * c")
	patterned.expect(`["psubscribe", "*", 1]`, `["psubscribe", "c", 2]`)
	publisher.send("PUBSUB CHANNELS", "PUBSUB NUMSUB c", "PUBSUB NUMPAT", "MULTI", "PUBLISH c m", "EXEC")
	publisher.expect(`["c"]`, `["c", 3]`, "2", "OK", "QUEUED", "[5]")

	must(t, subscribers[follower].Close())
	c.servers[other].Shutdown(t.Context())
	c.Stop(other)
	eventually(t, "one subscriber is left", func() bool { return publisher.do("PUBLISH c m").Int == 1 })
	c.Start(other)
	connect(t, serve(t, c.Nodes[other], server.Config{}).Addr().String()).check("PUBSUB NUMSUB c", `["c", 1]`)
}

func TestSubscribersHearOneOrderThroughALeadersDeath(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	a, b := subscribe(t, c.addrs[follower]), subscribe(t, c.addrs[other])
	publishers := []user{connect(t, c.addrs[follower]), connect(t, c.addrs[other])}
	const rounds, each = 4, 200
	for round := range rounds {
		for p, u := range publishers {
			for i := range each {
				u.send(fmt.Sprint("PUBLISH c ", p, ":", round*each+i))
			}
		}
		if round == 1 {
			c.Stop(leader)
		}
	}
	var next [2]int
	for range len(publishers) * rounds * each {
		message := a.receive()
		b.expect(message.String())
		p := message.Items[2].Text[0] - '0'
		if next[p]++; message.Items[2].Text != fmt.Sprint(p, ":", next[p]-1) {
			t.Fatalf("got %s after %v", message, next)
		}
		publishers[p].expect("2")
	}
	a.check("UNSUBSCRIBE", `["unsubscribe", "c", 0]`)
}

func TestALaggingNodeDrawsTheLineInTheRightPlace(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, _ := c.Roles()
	publisher, u := connect(t, c.addrs[leader]), connect(t, c.addrs[follower])
	behind := func(payload, change string) {
		c.Network.Set(leader, follower, proxy.Fault{Cut: true})
		publisher.do("PUBLISH c " + payload)
		u.send(change)
		c.Network.Heal()
	}
	subscribe(t, c.addrs[follower]) // so that the node has a use for every message
	for range 5 {
		behind("old", "SUBSCRIBE c")
		u.expect(`["subscribe", "c", 1]`)
		behind("new", "UNSUBSCRIBE")
		u.expect(message("new"), `["unsubscribe", "c", 0]`)
	}
}

func TestANodeThatWouldSkipMessagesDropsItsSubscribers(t *testing.T) {
	t.Parallel()
	c := startThree(t, func(config *cluster.Config) { config.SnapshotBytes = 64 << 10 })
	leader, follower, _ := c.Roles()
	publisher, u := connect(t, c.addrs[leader]), subscribe(t, c.addrs[follower])
	publisher.check("PUBLISH c 0:", "1")
	c.Isolate(follower)
	stored, sent := c.Nodes[follower].Report().LastIndex, 1
	eventually(t, "the log is compacted", func() bool {
		publisher.do(fmt.Sprint("PUBLISH c ", sent, ":", strings.Repeat("m", 8000)))
		sent++
		return c.Nodes[leader].Report().FirstIndex > stored+10
	})
	c.Network.Reset() // or the entries that the leader has sent into the cut would still arrive
	c.Network.Heal()
	c.Agree()
	publisher.do(fmt.Sprint("PUBLISH c ", sent, ":"))
	if n := u.countMessages(); n >= sent {
		t.Fatalf("it received %d of %d messages, so the node needed no snapshot", n, sent)
	}
}

func TestACutOffNodeSendsSubscribersAndSentinelClientsAway(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, _ := c.Roles()
	old, late, asker, lister := subscribe(t, c.addrs[follower]), connect(t, c.addrs[follower]), connect(t, c.addrs[follower]), connect(t, c.addrs[follower])
	c.Isolate(follower)
	late.send("SUBSCRIBE c")
	asker.send("SENTINEL GET-MASTER-ADDR-BY-NAME quorill")
	lister.send("SENTINEL MASTERS")
	late.expect("(error) CLUSTERDOWN …")
	asker.expect("(error) CLUSTERDOWN …")
	lister.expect("[]")
	for _, u := range []user{old, late, asker, lister} {
		u.expectClosed()
	}
}

func TestASlowSubscriberIsDroppedAndHoldsUpNobody(t *testing.T) {
	addr := startOne(t, server.Config{StallTimeout: 10 * clustertest.Timeout})
	slow, quick, publisher := subscribe(t, addr), subscribe(t, addr), connect(t, addr)
	filler, sent := strings.Repeat("m", 4<<20), 0
	for receivers := int64(2); receivers == 2; sent++ {
		reply, err := publisher.Do("PUBLISH", "c", fmt.Sprint(sent, ":", filler))
		if receivers = reply.Int; err != nil || sent > 40 || !strings.HasPrefix(quick.receive().Items[2].Text, fmt.Sprint(sent, ":")) {
			t.Fatalf("at message %d: %v", sent, err)
		}
	}
	if n := slow.countMessages(); n >= sent-1 {
		t.Fatalf("it received %d of %d messages", n, sent)
	}
	eventually(t, "it is counted", func() bool { return publisher.do("INFO stats").InfoField("pubsub_dropped_clients") == "1" })
}

func TestResp3ReceivesMessagesWhileItWaits(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, other := connect(t, addr), connect(t, addr)
	u.do("HELLO 3")
	u.check("SUBSCRIBE c", `>["subscribe", "c", 1]`)
	for wait, feed := range map[string]string{"BLPOP l 0": "RPUSH l x", "XREAD BLOCK 0 STREAMS s $": "XADD s * f v"} {
		block(u, other, wait)
		other.check("PUBLISH c m", "1")
		u.expect(">" + message("m"))
		if other.do(feed); u.receive().Items == nil {
			t.Fatalf("%s got nothing", wait)
		}
	}
	other.check("CLIENT KILL TYPE pubsub", "1")
	u.expectClosed()
}

func TestASubscriberMaySendAWholePipelineBeforeItReads(t *testing.T) {
	addr := startOne(t, server.Config{StallTimeout: 10 * clustertest.Timeout})
	u, publisher := connect(t, addr), connect(t, addr)
	u.do("HELLO 3")
	u.do("SUBSCRIBE c")
	const each = 12
	filler := strings.Repeat("m", 1<<20)
	for range each {
		_, err := publisher.Do("PUBLISH", "c", filler)
		must(t, err)
	}
	must(t, u.Send(slices.Repeat([][]string{{"SET", "k", filler}}, each)...))
	kinds := map[client.Kind]int{}
	for range 2 * each {
		kinds[u.receive().Kind]++
	}
	if kinds[client.Push] != each || kinds[client.Status] != each {
		t.Fatalf("got %v", kinds)
	}
}

func TestASubscriberThatStallsIsCounted(t *testing.T) {
	addr := startOne(t, server.Config{StallTimeout: 50 * time.Millisecond})
	publisher := connect(t, addr)
	subscribe(t, addr)
	_, err := publisher.Do("PUBLISH", "c", strings.Repeat("m", 12<<20))
	must(t, err)
	eventually(t, "it is counted", func() bool { return publisher.do("INFO stats").InfoField("pubsub_dropped_clients") == "1" })
}

func TestMatchingPatternsIsBounded(t *testing.T) {
	addr := startOne(t, server.Config{})
	subscriber, publisher := subscribe(t, addr), connect(t, addr)
	subscribeTo := func(i int) string {
		return subscriber.do(fmt.Sprintf("PSUBSCRIBE *[%s]%03d", strings.Repeat("b", 1018), i)).String()
	}
	for i := range 240 {
		subscribeTo(i)
	}
	if got := subscribeTo(240); !strings.Contains(got, "limit of 240 KiB") {
		t.Fatalf("one pattern too many got %.100s", got)
	}
	const refusal = "ERR matching against the subscribed patterns is more work…"
	publisher.check("PUBLISH "+strings.Repeat("a", 4096)+" x", "(error) "+refusal)
	ordinary := "PUBLISH " + strings.Repeat("a", 100) + " x"
	publisher.check(ordinary, "0")
	publisher.check("MULTI", "OK")
	for range 10 {
		publisher.check(ordinary, "QUEUED")
	}
	publisher.check("EXEC", "(error) EXECABORT Transaction discarded because of: "+refusal)
	publisher.check("PUBLISH c x", "1")
	subscriber.expect(message("x"))
}
