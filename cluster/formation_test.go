package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
)

func awaitVoters(t *testing.T, n *cluster.Node) {
	t.Helper()
	eventually(t, "three members vote", func() bool {
		members := n.Admin.Status(t.Context()).Members
		return len(members) == 3 && !slices.ContainsFunc(members, func(m cluster.MemberStatus) bool { return !m.Voter || m.Error != "" })
	})
}

func TestANewClusterWaitsForEveryPeer(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 3)
	journal := keepJournal(&c.Configs[0])
	must(t, os.MkdirAll(filepath.Join(c.Configs[0].Dir, "lost+found"), 0o700))
	c.Start(1)
	c.Start(0)
	journal.await(t, "needs every peer to be up")
	c.Start(2)
	write(t, c.Nodes[c.Leader()], "XADD s * f v")
	c.Agree()
}

func TestPeersNeedTheSameSecret(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 3)
	journal := keepJournal(&c.Configs[0])
	for i, secret := range []string{"the right secret", "the right secret", "another secret"} {
		c.Configs[i].Secret = secret
		c.Start(i)
	}
	journal.await(t, "different secrets")
	c.Stop(2)
	c.Configs[2].Secret = c.Configs[0].Secret
	c.Start(2)
	c.Agree()
}

func TestAWipedNodeIsReplaced(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, oftenSnapshot)
	length := outrunLog(t, c, 1)
	for i := range 3 {
		old := c.Nodes[i].Report().ID
		c.Stop(i)
		must(t, os.RemoveAll(c.Configs[i].Dir))
		c.Start(i)
		awaitVoters(t, c.Nodes[i])
		if c.Nodes[i].Report().ID == old {
			t.Fatal("the node kept its identity")
		}
		expectLength(t, c.Nodes[i], length)
	}
	c.Agree()
}

// Under its old ID, the wiped node would help the stale one to win an election.
func TestAWipedNodeCannotVoteAWriteAway(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, wiped, stale := c.Roles()
	c.Agree()
	c.Stop(stale)
	write(t, c.Nodes[leader], "XADD s * f v")
	c.Stop(leader)
	c.Stop(wiped)
	must(t, os.RemoveAll(c.Configs[wiped].Dir))
	journal := keepJournal(&c.Configs[wiped])
	c.Start(wiped)
	c.Start(stale)
	journal.await(t, "only by a leader with a majority")
	if _, err := c.Nodes[stale].Origin.Write(commands("XADD s * f v")); err == nil {
		t.Fatal("the two formed a majority")
	}
	c.Start(leader)
	awaitVoters(t, c.Nodes[leader])
	expectLength(t, c.Nodes[wiped], 1)
}

func TestARunningNodeIsNotReplaced(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, follower, _ := c.Roles()
	twin := c.Configs[follower]
	twin.Dir, twin.PeerListen = t.TempDir(), "127.0.0.1:0"
	journal := keepJournal(&twin)
	n, err := cluster.Start(twin)
	must(t, err)
	defer func() { must(t, n.Close()) }()
	journal.await(t, "is still running")
	c.Agree()
}

func TestANodeThatCannotRejoinSaysWhy(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, follower, _ := c.Roles()
	config := &c.Configs[follower]
	journal, oldDir := keepJournal(config), config.Dir
	restart := func(dir, secret string) {
		c.Stop(follower)
		config.Dir, config.Secret = dir, secret
		c.Start(follower)
	}
	restart(oldDir, "another secret")
	journal.await(t, "different secrets")
	restart(oldDir+"-new", "")
	awaitVoters(t, c.Nodes[follower])
	restart(oldDir, "")
	journal.await(t, "may have been replaced")
}
