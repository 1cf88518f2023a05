package cluster_test

import (
	"strings"
	"testing"
	"time"

	"quorill/cluster/clustertest"
	"quorill/cluster/leader"
	"quorill/fsm/resp"
	"quorill/internal/proxy"
)

// The others elect a leader at once, so the old one still takes itself for the leader when it is asked.
func TestADeposedLeaderConfirmsNoRead(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	write(t, c.Nodes[0], "XADD s * f v")
	c.Agree() // so that either follower can win an election
	old, follower, other := c.Roles()
	expectLength(t, c.Nodes[old], 1)
	deposed := c.Nodes[old].Replica.Leadership()

	c.Isolate(old)
	successor, _ := c.Nodes[other].Replica.Members().Find(c.Nodes[follower].Report().ID)
	must(t, c.Nodes[other].Replica.SendTimeoutNow(successor))
	write(t, c.Nodes[follower], "XADD s * f v")

	ownReply := make(chan string, 1)
	go func() {
		var out resp.Writer
		_, _ = c.Nodes[old].Origin.Read(commands("XLEN s"), &out) // after an error there is no reply
		ownReply <- string(out.Take())
	}()
	asker := c.Nodes[other].Report()
	witness := leader.Witness{ID: asker.ID, Term: asker.Term}
	_, _, isConfirmedAtOnce := deposed.Reads.TryConfirmFor(witness)
	if _, _, err := deposed.Reads.ConfirmFor(t.Context(), witness); err == nil || isConfirmedAtOnce {
		t.Error("it confirmed a read for a follower that has voted for its successor")
	}
	c.Network.Heal()
	if got := <-ownReply; got != ":2\r\n" && got != "" {
		t.Errorf("it gave its own client the length %q", got)
	}
}

// Two round trips can never be that quick, and on a busy machine the test only tries again.
func TestAReadThroughAFollowerOfThreeTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	const roundTrip = 60 * time.Millisecond
	c := clustertest.Start(t, 3)
	for from := range c.Nodes {
		for to := range c.Nodes {
			c.Network.Set(from, to, proxy.Fault{Delay: roundTrip / 2})
		}
	}
	for _, value := range []string{"small", strings.Repeat("large", 60_000)} {
		eventually(t, "a read that follows a write takes one round trip", func() bool {
			_, follower, _ := c.Roles()
			write(t, c.Nodes[follower], "SET k "+value)
			var out resp.Writer
			began := time.Now()
			_, err := c.Nodes[follower].Origin.Read(commands("GET k"), &out)
			must(t, err)
			if out.Len() < len(value) {
				t.Fatalf("got %q", out.Take())
			}
			return time.Since(began) < 2*roundTrip
		})
	}
}

func TestAFollowerWhoseDiskHangsStillAnswersReads(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, hung, _ := c.Roles()
	expectLength(t, c.Nodes[hung], 0)
	c.Disks[hung].Hang()
	for length := 1; length <= 3; length++ {
		write(t, c.Nodes[leader], "XADD s * f v")
		expectLength(t, c.Nodes[hung], length)
	}
}
