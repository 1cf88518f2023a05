package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
	"quorill/jepsen/nemesis"
)

func throttleFollower(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	leader := c.Leader(ctx)
	if leader == nil {
		return measurements{}, errNoLeader
	}
	slowed := c.Others(leader)[0]
	nemesis.Throttle(c, slowed)
	return measureLargeAppend(ctx, c, leader, c.Others(slowed))
}

func throttleAll(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	leader := c.Leader(ctx)
	if leader == nil {
		return measurements{}, errNoLeader
	}
	nemesis.Throttle(c, c.Nodes...)
	return measureLargeAppend(ctx, c, leader, c.Nodes)
}

// measureLargeAppend also requires that every node gets the entry while the links are slow.
func measureLargeAppend(
	ctx context.Context, c *rig.Cluster, leader *rig.Node, serving []*rig.Node,
) (m measurements, err error) {
	w := startWriters(ctx, serving)
	warmUp(ctx)
	err = nemesis.AppendLarge(ctx, leader)
	if err == nil {
		err = awaitReplication(ctx, c, leader.Raft(ctx).LastIndex)
	}
	longest, writeErr := w.stop()
	m.longestWrite = longest
	return m, cmp.Or(firstUnexpectedExit(c), errors.Join(writeErr, err))
}

func awaitReplication(ctx context.Context, c *rig.Cluster, index uint64) error {
	const timeout time.Duration = 2*nemesis.LargeAppendTime + history.MaxPause
	for _, n := range c.Nodes {
		if !rig.Await(ctx, timeout, func() bool { return n.Raft(ctx).LastIndex >= index }) {
			return fmt.Errorf("%s did not get the large entry in %s", n.Name, timeout)
		}
	}
	return nil
}
