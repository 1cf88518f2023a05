package cluster_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/cluster/watch"
	"quorill/internal/ports"
)

func expectError(t *testing.T, err error, cause string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), cause) {
		t.Fatalf("got %v, want an error with %q", err, cause)
	}
}

func add(t *testing.T, c *clustertest.Cluster, via, newcomer int) {
	t.Helper()
	c.Start(newcomer)
	must(t, c.Nodes[via].Members.AddMember(c.Configs[newcomer].Name, c.Configs[newcomer].PeerListen))
	eventually(t, "the newcomer is ready", func() bool { return c.Nodes[newcomer].Admin.Ready(t.Context()) == nil })
}

func TestAClusterGrowsFromOneToFiveAndShrinksUnderLoad(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 5)
	c.Configs[0].Peers = nil
	oftenSnapshot(&c.Configs[0])
	c.Start(0)
	length := outrunLog(t, c, 1)
	add(t, c, 0, 1)
	steady, stop, stopped := c.Nodes[1], make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			written, err := steady.Origin.Write(commands("XADD s * f v"))
			if written.Reply.Close(); err != nil {
				stopped <- err
				return
			}
			length++
		}
	}()
	for i := 2; i < 5; i++ {
		add(t, c, i-1, i)
	}
	c.Agree()
	for _, i := range []int{0, 4, 3, 2} {
		eventually(t, "the member is removed", func() bool { return c.Nodes[i].Members.RemoveMember(c.Configs[i].Name) == nil })
		<-c.Nodes[i].Dismissed()
		c.Stop(i)
	}
	close(stop)
	must(t, <-stopped)
	expectLength(t, steady, length)
	expectError(t, steady.Members.RemoveMember("n2"), "only voter")
}

func TestAChangeThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, dead := c.Roles()
	n, stranger := c.Nodes[follower], clustertest.Start(t, 1, func(c *cluster.Config) { c.Name, c.Peers = "other", nil })
	c.Stop(dead)
	expectError(t, n.Members.RemoveMember(c.Configs[follower].Name), "no quorum")
	expectError(t, n.Members.RemoveMember(c.Configs[leader].Name), "no quorum")
	expectError(t, n.Members.RemoveMember("n9"), "no member named")
	expectError(t, n.Members.AddMember("n9", c.Configs[dead].PeerListen), cluster.NotAnswering)
	expectError(t, n.Members.AddMember("n9", c.Configs[leader].PeerListen), "that address is")
	expectError(t, n.Members.AddMember(c.Configs[dead].Name, c.Configs[dead].PeerListen), "already has a member")
	expectError(t, n.Members.AddMember("other", stranger.Configs[0].PeerListen), "holds data")
	must(t, n.Members.RemoveMember(c.Configs[dead].Name))

	journal := keepJournal(&c.Configs[dead])
	c.Start(dead)
	journal.await(t, "does not count this node as a member")
	c.Stop(dead)
	must(t, os.RemoveAll(c.Configs[dead].Dir))
	add(t, c, follower, dead)
	c.Agree()
}

func TestANodeComesBackAtANewAddress(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 3)
	for i, own := range c.Configs {
		for _, other := range c.Configs {
			own.Peers[other.Name] = other.PeerListen // with no proxy
		}
		c.Start(i)
	}
	c.Agree()
	write(t, c.Nodes[0], "XADD s * f v")
	var pool ports.Pool
	defer pool.Close()
	move := func(i int) {
		// Each node has told the others where it is, before it moves.
		for _, other := range c.Configs {
			eventually(t, "the address is known", func() bool {
				book, _ := os.ReadFile(other.Dir + "/addresses")
				return other.Name == c.Configs[i].Name || strings.Contains(string(book), string(c.Nodes[i].Report().ID))
			})
		}
		port, err := pool.Reserve()
		must(t, err)
		c.Stop(i)
		c.Configs[i].PeerListen, c.Configs[i].Peers[c.Configs[i].Name] = ports.Addr(port), ports.Addr(port)
	}
	move(0)
	c.Start(0)
	awaitVoters(t, c.Nodes[1])
	move(1)
	c.Stop(2)
	c.Start(2)
	c.Start(1)
	for i := range 3 {
		awaitVoters(t, c.Nodes[i])
	}
	expectLength(t, c.Nodes[0], 1)

	// A replacement finds a leader that is no longer where --peers has it.
	eventually(t, "n1 leads", func() bool { _, err := c.Nodes[0].Admin.Transfer(t.Context(), "n1"); return err == nil })
	c.Stop(2)
	must(t, os.RemoveAll(c.Configs[2].Dir))
	c.Start(2)
	awaitVoters(t, c.Nodes[2])
	c.Agree()
}

func TestOneSurvivorBecomesANewCluster(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, oftenSnapshot)
	length := outrunLog(t, c, 1)
	_, survivor, other := c.Roles()
	digest, old, dir := c.Agree(), c.Nodes[0].Report().Cluster, c.Configs[survivor].Dir
	agree := func(cluster.Survivor) error { return nil }
	expectError(t, cluster.Recover(dir, nil, agree), "in use")
	for i := range 3 {
		c.Stop(i)
	}
	expectError(t, cluster.Recover(dir, nil, func(s cluster.Survivor) error { return errors.New(fmt.Sprint("no to ", len(s.Members))) }), "no to 3")
	must(t, cluster.Recover(dir, nil, agree))
	c.Start(survivor)
	if expectLength(t, c.Nodes[survivor], length); c.Agree() != digest || c.Nodes[survivor].Report().Cluster == old {
		t.Fatal("the data differs, or the cluster is the old one")
	}
	write(t, c.Nodes[survivor], "XADD s * f v")
	c.Stop(survivor)
	c.Start(survivor)
	c.Start(other)
	expectError(t, c.Nodes[survivor].Members.AddMember(c.Configs[other].Name, c.Configs[other].PeerListen), "holds data")
	c.Stop(other)
	must(t, os.RemoveAll(c.Configs[other].Dir))
	add(t, c, survivor, other)
	expectLength(t, c.Nodes[other], length+1)
}

func TestAWipedFirstNodeRejoinsThoughItNamesNoOther(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 3)
	c.Configs[0].Peers = nil
	c.Start(0)
	write(t, c.Nodes[0], "XADD s * f v")
	add(t, c, 0, 1)
	add(t, c, 0, 2)
	c.Agree()
	c.Stop(0)
	c.Leader()
	must(t, os.RemoveAll(c.Configs[0].Dir))
	c.Configs[0].ClaimWait = 0 // the default
	c.Start(0)
	awaitVoters(t, c.Nodes[0])
	expectLength(t, c.Nodes[0], 1)
}

func TestARecoveredNodeWaitsWhileItsOldClusterCallsIt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, survivor, other := c.Roles()
	write(t, c.Nodes[leader], "XADD s * f v")
	c.Agree()
	c.Stop(survivor)
	must(t, cluster.Recover(c.Configs[survivor].Dir, nil, func(cluster.Survivor) error { return nil }))
	waits := watch.NewSignal()
	config := &c.Configs[survivor]
	config.Peers, config.ClaimWait = nil, 0
	config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if strings.Contains(a.Value.String(), "as a member of another cluster") {
			waits.Notify()
		}
		return a
	}}))
	c.Start(survivor)
	clustertest.Eventually(t, "the node says why it waits", func() bool { return len(waits) > 0 })
	c.Stop(leader)
	c.Stop(other)
	expectLength(t, c.Nodes[c.Leader()], 1)
}
