package nemesis

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"quorill/internal/client"
	"quorill/internal/proxy"
	"quorill/internal/rig"
	"quorill/jepsen/history"
)

const (
	throttledBytesPerSecond = 4_000_000
	largeAppendBytes        = 15_000_000
	// LargeAppendTime is how long the large append takes to cross a throttled link. Later
	// log entries cannot overtake it.
	LargeAppendTime = largeAppendBytes * time.Second / throttledBytesPerSecond
)

// Throttle slows every link of these nodes, until the network is healed.
func Throttle(c *rig.Cluster, nodes ...*rig.Node) {
	slow := proxy.Fault{BytesPerSecond: throttledBytesPerSecond}
	for _, n := range nodes {
		for _, other := range c.Others(n) {
			c.Network.Set(n.Index, other.Index, slow)
			c.Network.Set(other.Index, n.Index, slow)
		}
	}
}

// AppendLarge appends an entry close to the largest allowed, of bytes that do not compress.
func AppendLarge(ctx context.Context, via *rig.Node) error {
	value := make([]byte, largeAppendBytes)
	_, _ = rand.Read(value) // It never fails.
	reply, err := via.Ask(ctx, 4*LargeAppendTime, "XADD", "large", "MAXLEN", "0", "*", "f", string(value))
	if err == nil && reply.Kind != client.Bulk {
		err = fmt.Errorf("the large append through %s got %s", via.Name, reply)
	}
	return err
}

func throttle(in *injection) error {
	leader := in.leader()
	slowed := in.Nodes
	if in.IntN(2) == 0 {
		slowed = []*rig.Node{in.oneOf(in.Others(leader))}
	}
	in.addDetail("%s", names(slowed...))
	in.affect(slowed...)
	Throttle(in.Cluster, slowed...)
	defer in.Network.Heal()
	began := time.Now()
	err := AppendLarge(in.ctx, leader)
	took := time.Since(began)
	switch {
	case in.ctx.Err() != nil:
	case slices.ContainsFunc(in.Nodes, func(n *rig.Node) bool { return !n.Running() }):
		// Either earlier damage has stopped a node, or Recover will report its exit.
	case err != nil:
		in.History.Report("needless error", "with the links of %s throttled, at %s: %v",
			names(slowed...), in.History.Now(), err)
	case took >= LargeAppendTime+history.MaxPause:
		in.History.Report("long pause", "with the links of %s throttled, a large append took %s",
			names(slowed...), took)
	}
	rig.Sleep(in.ctx, LargeAppendTime-took)
	return nil
}
