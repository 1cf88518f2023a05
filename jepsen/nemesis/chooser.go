package nemesis

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"quorill/internal/rig"
)

// A chooser makes the random choices of one injection.
type chooser struct {
	*rand.Rand
	ctx     context.Context
	cluster *rig.Cluster
}

func (c chooser) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.Int64N(int64(most-least)))
}

func (c chooser) oneOf(nodes []*rig.Node) *rig.Node { return nodes[c.IntN(len(nodes))] }

// leader returns the leader, or any node if there is none for a while.
func (c chooser) leader() (leader *rig.Node) {
	// This is drawn even if it is not needed, so that later draws do not depend on timing.
	fallback := c.oneOf(c.cluster.Nodes)
	found := rig.Await(c.ctx, 3*time.Second, func() bool {
		leader = c.cluster.Leader(c.ctx)
		return leader != nil
	})
	if found {
		return leader
	}
	return fallback
}

// leaderOrAny returns the leader half of the time, and otherwise any node.
func (c chooser) leaderOrAny() *rig.Node {
	if c.IntN(2) == 0 {
		return c.leader()
	}
	return c.oneOf(c.cluster.Nodes)
}

func (c chooser) shuffled(nodes []*rig.Node) []*rig.Node {
	nodes = slices.Clone(nodes)
	c.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// minority returns as many nodes as may fail, starting with first.
func (c chooser) minority(first *rig.Node) []*rig.Node {
	nodes := append([]*rig.Node{first}, c.shuffled(c.cluster.Others(first))...)
	return nodes[:len(c.cluster.Nodes)/2]
}
