package cluster_test

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/cluster/watch"
	"quorill/fsm/resp"
	"quorill/internal/proxy"
)

func tryWrite(n *cluster.Node, line string) error {
	written, err := n.Origin.Write(commands(line))
	written.Reply.Close()
	return err
}

func tryRead(n *cluster.Node, line string) error {
	_, err := n.Origin.Read(commands(line), resp.NewStream(resp.RESP2, io.Discard))
	return err
}

// The entry takes longer than a command's timeout to reach the leader, and as long again to
// reach the followers.
func TestALargeEntryOnSlowLinksCausesNoErrorOrElection(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, sender, _ := c.Roles()
	term := c.Nodes[sender].Report().Term
	for from := range c.Nodes {
		for to := range c.Nodes {
			c.Network.Set(from, to, proxy.Fault{BytesPerSecond: 1 << 20})
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	keepTrying := func(try func(*cluster.Node, string) error, n *cluster.Node, line string) {
		for watch.Pause(ctx, 20*time.Millisecond) {
			if err := try(n, line); err != nil {
				t.Errorf("%s on %s: %v", line, n.Name(), err)
			}
		}
	}
	for _, n := range c.Nodes {
		clients.Go(func() { keepTrying(tryWrite, n, "XADD other * f v") })
		clients.Go(func() { keepTrying(tryRead, n, "XLEN other") })
	}
	err := tryWrite(c.Nodes[sender], "XADD s * f "+strings.Repeat("v", 5<<20))
	cancel()
	clients.Wait()
	must(t, err)
	expectLength(t, c.Nodes[sender], 1)
	if now := c.Nodes[sender].Report().Term; now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func TestAReceiptThatIsLostWithItsLinkIsRepeated(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, lagging, _ := c.Roles()
	c.Network.Set(leader, lagging, proxy.Fault{BytesPerSecond: 256 << 10, Delay: 100 * time.Millisecond})
	write(t, c.Nodes[leader], "XADD large * f "+strings.Repeat("v", 4<<20))
	large := c.Nodes[leader].Report().AppliedIndex

	outcome := make(chan error, 1)
	go func() { outcome <- tryWrite(c.Nodes[lagging], "XADD s * f v") }()
	eventually(t, "the leader applies the write", func() bool { return c.Nodes[leader].Report().AppliedIndex > large })
	c.Network.Reset()
	must(t, <-outcome)
	if c.Nodes[lagging].Report().AppliedIndex >= large {
		t.Fatal("the outcome had to wait for the node's own log")
	}
	expectLength(t, c.Nodes[leader], 1)
}

func TestAFollowerCatchesUpBetweenResets(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, lagging, _ := c.Roles()
	c.Stop(lagging)
	for range 16 {
		write(t, c.Nodes[leader], "XADD s * f "+strings.Repeat("v", 128<<10))
	}
	target := c.Nodes[leader].Report().AppliedIndex
	// The backlog takes a second to send, and no connection lasts that long.
	c.Network.Set(leader, lagging, proxy.Fault{BytesPerSecond: 2 << 20})
	c.Start(lagging)
	resets := time.NewTicker(400 * time.Millisecond)
	defer resets.Stop()
	eventually(t, "the follower catches up", func() bool {
		<-resets.C
		c.Network.Reset()
		return c.Nodes[lagging].Report().AppliedIndex >= target
	})
}
