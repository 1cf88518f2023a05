package cluster_test

import (
	"strings"
	"testing"
	"time"

	"quorill/cluster/clustertest"
	"quorill/fsm/resp"
	"quorill/internal/proxy"
)

// Raft's VerifyLeader would count the answers that were held up on their way.
func TestOldAnswersDoNotConfirmARead(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, other := c.Roles()
	write(t, c.Nodes[leader], "XADD s * f v")
	for _, i := range []int{follower, other} {
		c.Network.Set(i, leader, proxy.Fault{Delay: 200 * time.Millisecond})
	}
	expectLength(t, c.Nodes[leader], 1)
	for _, i := range []int{follower, other} {
		c.Network.Set(leader, i, proxy.Fault{Cut: true})
	}
	var out resp.Writer
	if _, err := c.Nodes[leader].Origin.Read(commands("XLEN s"), &out); err == nil {
		t.Fatalf("a leader that could ask nobody answered %q", out.Take())
	}
}

func TestARetiringLeaderPassesOverADeadVoter(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, dead, successor := c.Roles()
	c.Agree()
	c.Stop(dead)
	term := c.Nodes[leader].Report().Term
	c.Nodes[leader].Retire(t.Context())
	if now := c.Leader(); now != successor || c.Nodes[successor].Report().Term != term+1 {
		t.Fatalf("node %d leads in term %d, want node %d in term %d", now, c.Nodes[now].Report().Term, successor, term+1)
	}
}

func TestAReturningFollowerCausesNoElection(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, away, _ := c.Roles()
	term := c.Nodes[leader].Report().Term
	c.Isolate(away)
	eventually(t, "it stands for election", func() bool { return c.Nodes[away].Report().Role == "candidate" })
	write(t, c.Nodes[leader], "XADD s * f v")
	c.Network.Heal()
	c.Agree()
	if now := c.Nodes[away].Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func TestARetiringLeaderPassesOverAVoterThatIsBehind(t *testing.T) {
	t.Parallel()
	for lagging := range 2 {
		c := clustertest.Start(t, 3)
		leader := c.Leader()
		slow, successor := (leader+1+lagging)%3, (leader+2-lagging)%3
		c.Network.Set(leader, slow, proxy.Fault{BytesPerSecond: 1 << 20})
		write(t, c.Nodes[leader], "XADD s * f "+strings.Repeat("v", 2<<20))
		c.Nodes[leader].Retire(t.Context())
		c.Network.Heal()
		if now := c.Leader(); now != successor {
			t.Fatalf("node %d leads, want node %d", now, successor)
		}
	}
}
