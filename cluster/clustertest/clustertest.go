// Package clustertest runs real nodes, on real sockets and disks, inside a test.
package clustertest

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// Timeout is how long a test waits for what should happen much sooner.
const Timeout = 30 * time.Second

// A node that does not answer an offer within 150 ms loses its clients' place in line. On a busy
// machine any node can be that late, so in tests the leader waits longer.
const lapseDelay = 10 * time.Second

// PromptLapses is an adjustment for Start, for a test of what happens when a node does not answer.
func PromptLapses(c *cluster.Config) { c.LapseDelay = 0 }

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Cluster is numbered nodes, which are stopped when the test ends.
type Cluster struct {
	// Configs may be changed before a node is started.
	Configs []cluster.Config
	// Nodes holds nil for one that is not running.
	Nodes   []*cluster.Node
	Network *proxy.Network
	Disks   []Disk

	t testing.TB
}

// Plan returns a cluster whose nodes have not been started.
func Plan(t testing.TB, size int) *Cluster {
	c := &Cluster{Nodes: make([]*cluster.Node, size), Network: proxy.New(), Disks: make([]Disk, size), t: t}
	var pool ports.Pool
	root := t.TempDir()
	for i := range size {
		port, err := pool.Reserve()
		Must(t, err)
		name := fmt.Sprint("n", i+1)
		c.Configs = append(c.Configs, cluster.Config{
			Name: name, Dir: filepath.Join(root, name), PeerListen: ports.Addr(port),
			Peers: map[string]string{}, ClaimWait: time.Millisecond, LapseDelay: lapseDelay,
			Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name), BeforeSync: c.Disks[i].beforeSync,
		})
	}
	for from, own := range c.Configs {
		for to, other := range c.Configs {
			port, err := pool.Reserve()
			Must(t, err)
			own.Peers[other.Name] = ports.Addr(port)
			Must(t, c.Network.Route(from, to, ports.Addr(port), other.PeerListen))
		}
	}
	t.Cleanup(func() {
		for i := range size {
			c.Stop(i)
		}
		Must(t, c.Network.Close())
		pool.Close()
	})
	return c
}

// Start returns a running cluster with a leader. Each node's config is adjusted first.
func Start(t testing.TB, size int, adjust ...func(*cluster.Config)) *Cluster {
	c := Plan(t, size)
	for i := range size {
		for _, change := range adjust {
			change(&c.Configs[i])
		}
		c.Start(i)
	}
	c.Agree() // which needs every node to hold the membership
	return c
}

// Start starts a node.
func (c *Cluster) Start(i int) {
	c.t.Helper()
	var err error
	c.Nodes[i], err = cluster.Start(c.Configs[i])
	Must(c.t, err)
}

// Stop stops a node with no handover, and fails the test if the node had failed.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	if n := c.Nodes[i]; n != nil {
		c.Nodes[i] = nil
		c.Disks[i].Heal() // closing waits for the disk
		failure := n.Err()
		err := n.Close()
		if failure != nil || err != nil {
			c.t.Errorf("%s failed: %v; closing it: %v", n.Name(), failure, err)
		}
	}
}

// Leader waits until all running nodes follow one leader, and returns its number.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	Eventually(c.t, "the nodes agree on a leader", func() bool {
		followed := map[string]bool{}
		leader = -1
		for i, n := range c.Nodes {
			if n != nil {
				report := n.Report()
				followed[report.Leader.Name()] = true
				if report.Role == "leader" {
					leader = i
				}
			}
		}
		return leader >= 0 && len(followed) == 1
	})
	return leader
}

// Roles returns the leader and the followers of a cluster of three.
func (c *Cluster) Roles() (leader, follower, other int) {
	c.t.Helper()
	leader = c.Leader()
	return leader, (leader + 1) % 3, (leader + 2) % 3
}

// Isolate cuts a node off from all others.
func (c *Cluster) Isolate(i int) {
	for other := range c.Nodes {
		c.Network.Set(i, other, proxy.Fault{Cut: true})
		c.Network.Set(other, i, proxy.Fault{Cut: true})
	}
}

// Agree fails the test unless all members have one digest, which it returns.
func (c *Cluster) Agree() string {
	c.t.Helper()
	digests, err := c.Nodes[c.Leader()].Admin.Verify(c.t.Context())
	Must(c.t, err)
	for _, d := range digests {
		if d.Error != "" || d.Digest != digests[0].Digest || d.Index != digests[0].Index {
			c.t.Fatalf("the replicas do not agree: %+v", digests)
		}
	}
	return digests[0].Digest
}
