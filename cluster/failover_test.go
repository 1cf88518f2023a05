package cluster_test

import (
	"strings"
	"testing"
	"time"

	"quorill/cluster/clustertest"
	"quorill/cluster/watch"
	"quorill/internal/ports"
	"quorill/internal/proxy"
)

const earlyElection = "standing for election"

// startWithJournals starts a planned cluster, and returns each node's log messages.
func startWithJournals(c *clustertest.Cluster) (journals []*journal) {
	for i := range c.Configs {
		journals = append(journals, keepJournal(&c.Configs[i]))
		c.Start(i)
	}
	c.Agree()
	return journals
}

// followersOf returns the other nodes in the order of their IDs, in which they stand if their logs are equal.
func followersOf(c *clustertest.Cluster, leader int) (followers []int) {
	for i := range c.Nodes {
		if i != leader {
			followers = append(followers, i)
		}
	}
	return followers
}

// expectEarlyElection checks that one election, which did not wait for a timeout, ended term.
func expectEarlyElection(t *testing.T, c *clustertest.Cluster, journals []*journal, term uint64) (winner int) {
	t.Helper()
	winner = c.Leader()
	write(t, c.Nodes[winner], "XADD s * f v")
	if now := c.Nodes[winner].Report().Term; now != term+1 {
		t.Fatalf("the term went from %d to %d", term, now)
	}
	journals[winner].await(t, earlyElection)
	return winner
}

func TestAStoppedLeaderIsReplacedWithoutATimeout(t *testing.T) {
	c := clustertest.Plan(t, 3)
	journals := startWithJournals(c)
	leader := c.Leader()
	term := c.Nodes[leader].Report().Term
	c.Stop(leader)
	expectEarlyElection(t, c, journals, term)
}

func TestTheFollowerWithTheLongerLogStandsFirst(t *testing.T) {
	c := clustertest.Plan(t, 3)
	journals := startWithJournals(c)
	leader := c.Leader()
	term, followers := c.Nodes[leader].Report().Term, followersOf(c, leader)
	behind, ahead := followers[0], followers[1]
	// Heartbeats still reach it, but the entry does not.
	c.Network.Set(leader, behind, proxy.Fault{BytesPerSecond: 256 << 10})
	write(t, c.Nodes[leader], "XADD s * f "+strings.Repeat("v", 2<<20))
	c.Stop(leader)
	c.Network.Reset()
	if winner := expectEarlyElection(t, c, journals, term); winner != ahead {
		t.Fatalf("node %d leads, want node %d", winner, ahead)
	}
}

func TestAnEarlyElectionPassesOverTheFirstInLine(t *testing.T) {
	for _, fate := range []string{"dead", "silent"} {
		t.Run(fate, func(t *testing.T) {
			c := clustertest.Plan(t, 5)
			journals := startWithJournals(c)
			leader := c.Leader()
			term, first := c.Nodes[leader].Report().Term, followersOf(c, leader)[0]
			if fate == "silent" {
				c.Isolate(first)
			}
			c.Stop(first)
			c.Stop(leader)
			expectEarlyElection(t, c, journals, term)
		})
	}
}

// A route is the way by which one node dials another.
type route struct{ from, to int }

// addSidecars puts a further proxy on each route. Closing one resets its connections, and
// refuses new ones.
func addSidecars(t *testing.T, c *clustertest.Cluster) map[route]*proxy.Network {
	sidecars := map[route]*proxy.Network{}
	var pool ports.Pool
	t.Cleanup(pool.Close)
	for from, own := range c.Configs {
		for to, other := range c.Configs {
			sidecar := proxy.New()
			t.Cleanup(func() { must(t, sidecar.Close()) })
			port, err := pool.Reserve()
			must(t, err)
			must(t, sidecar.Route(from, to, ports.Addr(port), own.Peers[other.Name]))
			own.Peers[other.Name], sidecars[route{from, to}] = ports.Addr(port), sidecar
		}
	}
	return sidecars
}

func TestRefusalsDoNotDeposeALeaderThatAMajorityHears(t *testing.T) {
	t.Parallel()
	c := clustertest.Plan(t, 3)
	sidecars := addSidecars(t, c)
	startWithJournals(c)
	leader, cutOff, other := c.Roles()
	term := c.Nodes[leader].Report().Term
	// Neither follower can dial the leader, but one still gets its heartbeats.
	for _, r := range []route{{other, leader}, {cutOff, leader}, {leader, cutOff}} {
		must(t, sidecars[r].Close())
	}
	eventually(t, "it falls back on the timeout", func() bool {
		report := c.Nodes[cutOff].Report()
		return report.Role == "candidate" || report.Term != term
	})
	write(t, c.Nodes[leader], "XADD s * f v")
	if now := c.Nodes[other].Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

// It runs alone: each reset costs a dozen handshakes, which on a starved machine outlast the timeout.
func TestResetsDoNotDeposeALeader(t *testing.T) {
	c := clustertest.Start(t, 3)
	_, follower, _ := c.Roles()
	term := c.Nodes[follower].Report().Term
	for i := range 30 {
		// The second of each pair meets the dials that the first has caused.
		c.Network.Reset()
		watch.Pause(t.Context(), time.Duration(i)*100*time.Microsecond)
		c.Network.Reset()
		write(t, c.Nodes[follower], "XADD s * f v")
	}
	expectLength(t, c.Nodes[follower], 30)
	if now := c.Nodes[follower].Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}
