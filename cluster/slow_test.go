package cluster_test

import (
	"strings"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/internal/proxy"
)

const slowSync = 150 * time.Millisecond

func startThreeWithJournals(t *testing.T) (*clustertest.Cluster, []*journal) {
	var journals []*journal
	c := clustertest.Start(t, 3, func(config *cluster.Config) { journals = append(journals, keepJournal(config)) })
	return c, journals
}

// writeUntil appends through a node until a condition holds, and returns how often. Any error fails the test.
func writeUntil(t *testing.T, n *cluster.Node, what string, holds func() bool) (written int) {
	t.Helper()
	eventually(t, what, func() bool {
		write(t, n, "XADD s * f v")
		written++
		return holds()
	})
	return written
}

func followsAnother(n, old *cluster.Node) func() bool {
	return func() bool {
		leader := n.Report().Leader.Name()
		return leader != "" && leader != old.Name()
	}
}

func problemOf(n *cluster.Node, name string) string {
	for _, reading := range n.Admin.Vitals() {
		if reading.ID.Name() == name {
			return reading.Vitals.Problem()
		}
	}
	return ""
}

func TestALeaderWhoseDiskHangsGivesWay(t *testing.T) {
	t.Parallel()
	c, journals := startThreeWithJournals(t)
	leader, follower, _ := c.Roles()
	hung, client := c.Nodes[leader], c.Nodes[follower]
	c.Disks[leader].Hang()
	written := writeUntil(t, client, "another node leads", followsAnother(client, hung))
	journals[leader].await(t, `"giving up the leadership" reason="a sync of its log has not returned`)
	expectLength(t, client, written)

	eventually(t, "the majority is healthy", func() bool { return client.Admin.Status(t.Context()).Healthy })
	if m := client.Admin.Status(t.Context()).Members[leader]; m.Role != "deposed" || !strings.Contains(m.Problem, "has not returned") {
		t.Errorf("the hung node's status is %+v", m)
	}
	if hung.Admin.Ready(t.Context()) == nil {
		t.Error("the hung node is ready")
	}
	eventually(t, "the hung node sends Sentinel clients elsewhere", func() bool {
		roster, err := hung.Rosters.Roster(t.Context())
		return err == nil && roster.AdvertisedMaster.Name() != hung.Name()
	})
	write(t, hung, "XADD s * f v")
	written++
	c.Disks[leader].Heal()
	c.Agree()
	expectLength(t, hung, written)
}

// Raft stores a change of members from its main loop, which then hangs too.
func TestALeaderGivesWayWhileRaftIsStuckInTheDisk(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 4)
	leader := c.Leader()
	hung, client, removed := c.Nodes[leader], c.Nodes[(leader+1)%4], c.Nodes[(leader+2)%4]
	c.Disks[leader].Hang()
	removal := make(chan error)
	go func() { removal <- hung.Members.RemoveMember(removed.Name()) }()
	defer func() {
		c.Disks[leader].Heal()
		<-removal
	}()
	eventually(t, "another node leads", followsAnother(client, hung))
	write(t, client, "XADD s * f v")
}

func TestALeaderWithASlowDiskGivesWayUntilItRecovers(t *testing.T) {
	t.Parallel()
	c, journals := startThreeWithJournals(t)
	leader, follower, _ := c.Roles()
	slow, client := c.Nodes[leader], c.Nodes[follower]
	c.Disks[leader].Slow(slowSync)
	written := writeUntil(t, client, "another node leads", followsAnother(client, slow))
	journals[leader].await(t, `"giving up the leadership" reason="slow disk`)
	expectLength(t, client, written)

	eventually(t, "Sentinel clients are sent elsewhere", func() bool {
		roster, err := client.Rosters.Roster(t.Context())
		return err == nil && roster.AdvertisedMaster.Name() != slow.Name()
	})
	successor := c.Nodes[c.Leader()]
	eventually(t, "the leader knows that it is slow", func() bool { return problemOf(successor, slow.Name()) != "" })
	if _, err := client.Admin.Transfer(t.Context(), slow.Name()); err == nil || !strings.Contains(err.Error(), "slow disk") {
		t.Fatalf("a transfer to the slow node gave %v", err)
	}
	c.Disks[leader].Heal()
	eventually(t, "it may lead again, although nothing is written", func() bool {
		_, err := client.Admin.Transfer(t.Context(), slow.Name())
		return err == nil
	})
}

// It is not parallel, because slow links are not judged while the process is busy.
func TestALeaderWithSlowLinksGivesWay(t *testing.T) {
	c, journals := startThreeWithJournals(t)
	leader, follower, other := c.Roles()
	for _, i := range []int{follower, other} {
		c.Network.Set(leader, i, proxy.Fault{Delay: 100 * time.Millisecond})
	}
	writeUntil(t, c.Nodes[follower], "another node leads", followsAnother(c.Nodes[follower], c.Nodes[leader]))
	journals[leader].await(t, `"giving up the leadership" reason="slow links`)
}

// slowAFollower returns the roles once one follower knows that it is slow.
func slowAFollower(t *testing.T, c *clustertest.Cluster) (leader, slow, healthy int) {
	leader, follower, other := c.Roles()
	slow, healthy = min(follower, other), max(follower, other) // other things being equal, the lower name wins
	c.Disks[slow].Slow(slowSync)
	writeUntil(t, c.Nodes[leader], "the follower is slow", func() bool { return problemOf(c.Nodes[slow], c.Nodes[slow].Name()) != "" })
	return leader, slow, healthy
}

func TestASlowNodeLetsAnotherWinTheElection(t *testing.T) {
	t.Parallel()
	c, journals := startThreeWithJournals(t)
	leader, slow, healthy := slowAFollower(t, c)
	c.Agree()
	c.Stop(leader)
	if now := c.Leader(); now != healthy {
		t.Fatalf("node %d leads, want node %d", now, healthy)
	}
	journals[slow].mu.Lock()
	defer journals[slow].mu.Unlock()
	if strings.Contains(journals[slow].text.String(), "standing for election") {
		t.Fatal("the slow node stood for election")
	}
}

func TestASlowNodeLeadsIfNoOtherCan(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, slow, behind := slowAFollower(t, c)
	c.Network.Set(leader, behind, proxy.Fault{Cut: true})
	write(t, c.Nodes[leader], "XADD only * f v")
	c.Stop(leader)
	if now := c.Leader(); now != slow {
		t.Fatalf("node %d leads, want node %d", now, slow)
	}
	write(t, c.Nodes[behind], "XADD only * f v")
}

func TestNobodyMovesIfAllDisksAreSlow(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader := c.Nodes[c.Leader()]
	term := leader.Report().Term
	for i := range c.Disks {
		c.Disks[i].Slow(slowSync)
	}
	// That takes longer than a slow leader is given.
	for range 30 {
		write(t, leader, "XADD s * f v")
	}
	if now := leader.Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func TestNobodyMovesIfEverySyncOutlastsTheElectionTimeout(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader := c.Nodes[c.Leader()]
	write(t, leader, "XADD s * f v")
	term := leader.Report().Term
	for i := range c.Disks {
		c.Disks[i].Slow(750 * time.Millisecond)
	}
	for range 4 {
		write(t, leader, "XADD s * f v")
	}
	if now := leader.Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func TestNobodyMovesIfASharedDiskKeepsStalling(t *testing.T) {
	t.Parallel()
	const stall, period = 200 * time.Millisecond, 300 * time.Millisecond
	began := time.Now()
	c := clustertest.Start(t, 3, func(config *cluster.Config) {
		config.BeforeSync = func() { time.Sleep(stall - time.Since(began)%period) }
	})
	leader, follower, _ := c.Roles()
	term := c.Nodes[leader].Report().Term
	until := time.Now().Add(4 * time.Second) // longer than a slow leader is given
	writeUntil(t, c.Nodes[follower], "the time is up", func() bool { return time.Now().After(until) })
	if now := c.Nodes[leader].Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

// hangAllDisks has the leader hang on an entry that its followers have already stored, so they have no sync pending.
func hangAllDisks(t *testing.T, c *clustertest.Cluster) {
	leader, follower, other := c.Roles()
	before := c.Nodes[leader].Report()
	c.Disks[leader].Hang()
	c.Nodes[leader].Origin.Mark(0)
	for _, i := range []int{follower, other} {
		eventually(t, "the follower has the entry", func() bool { return c.Nodes[i].Report().LastIndex > before.CommitIndex })
		c.Disks[i].Hang()
	}
}

func TestAHungLeaderStaysIfItsFollowersShareTheDisk(t *testing.T) {
	t.Parallel()
	c, journals := startThreeWithJournals(t)
	leader, follower, _ := c.Roles()
	before := c.Nodes[leader].Report()
	hangAllDisks(t, c)
	journals[follower].await(t, "writes have stopped")
	for i := range c.Disks {
		c.Disks[(leader+i)%3].Heal()
	}
	write(t, c.Nodes[follower], "XADD s * f v")
	if now := c.Nodes[follower].Report().Term; now != before.Term {
		t.Fatalf("the term went from %d to %d", before.Term, now)
	}
}

func TestStatusSeesAHungLeaderAsSoonAsItReachesIt(t *testing.T) {
	t.Parallel()
	c, journals := startThreeWithJournals(t)
	leader, follower, _ := c.Roles()
	hangAllDisks(t, c)
	defer func() {
		for i := range c.Disks {
			c.Disks[(leader+i)%3].Heal()
		}
	}()
	journals[follower].await(t, "writes have stopped")
	c.Isolate(follower)
	journals[follower].await(t, "or no longer leads")
	c.Network.Heal()
	if status := c.Nodes[follower].Admin.Status(t.Context()); status.Healthy {
		t.Fatalf("the status is %+v", status)
	}
}

func TestHungFollowersDoNotClaimToServe(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, other := c.Roles()
	c.Disks[follower].Hang()
	c.Disks[other].Hang()
	c.Nodes[leader].Origin.Mark(0)
	eventually(t, "the leader steps down", func() bool { return c.Nodes[leader].Report().Role != "leader" })
	for _, n := range c.Nodes {
		eventually(t, n.Name()+" says that service has stopped", func() bool { return n.Admin.Service().Stopped != "" })
	}
}

// Storing the new term takes the old leader longer than Raft gives a transfer.
func TestATransferFromASlowLeaderReportsTheNewLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, successor, other := c.Roles()
	c.Disks[leader].Slow(700 * time.Millisecond)
	name, err := c.Nodes[other].Admin.Transfer(t.Context(), c.Nodes[successor].Name())
	if err != nil || name != c.Nodes[successor].Name() || c.Leader() != successor {
		t.Fatalf("the transfer gave %q and %v, and node %d leads", name, err, c.Leader())
	}
}

func TestATransferAskedOfAHungLeaderReportsTheNewLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, _ := c.Roles()
	c.Disks[leader].Hang()
	name, err := c.Nodes[leader].Admin.Transfer(t.Context(), "")
	must(t, err)
	if name == c.Nodes[leader].Name() {
		t.Fatal("the transfer names the old leader")
	}
	eventually(t, name+" leads", func() bool { return c.Nodes[follower].Report().Leader.Name() == name })
}

func TestHealthAnswersWhileTheDiskCannotBeMeasured(t *testing.T) {
	t.Parallel()
	answering := make(chan struct{})
	c := clustertest.Start(t, 1, func(config *cluster.Config) {
		started := false
		config.Space = func() (free, total uint64, err error) {
			if started {
				<-answering
			} else {
				started = true
			}
			return 1 << 40, 1 << 40, nil
		}
	})
	defer close(answering)
	if voters := c.Nodes[0].Admin.Health().Voters; voters != 1 {
		t.Fatalf("there are %d voters", voters)
	}
}
