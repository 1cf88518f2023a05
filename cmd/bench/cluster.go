package main

import (
	"context"
	"errors"

	"quorill/internal/rig"
)

// threeNodes is a running cluster on default settings.
type threeNodes struct {
	*rig.Cluster
	leader, follower *rig.Node
}

// withThreeNodes starts a new cluster, and removes it after use.
func withThreeNodes(ctx context.Context, use func(*threeNodes) error) error {
	cluster, err := rig.New(rig.Options{Program: program, Nodes: 3, Logs: logsDir})
	if err != nil {
		return err
	}
	t := &threeNodes{Cluster: cluster}
	err = t.start(ctx)
	if err == nil {
		err = use(t)
	}
	return errors.Join(err, cluster.Close(), ctx.Err())
}

// start starts the nodes that are down, and waits until all vote and one leads.
func (t *threeNodes) start(ctx context.Context) error {
	for _, n := range t.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	formed := rig.Await(ctx, timeout, func() bool {
		t.leader = t.Leader(ctx)
		return t.leader != nil && t.AllVoting(ctx)
	})
	if !formed {
		return errors.New("the nodes did not form a cluster; their logs are in " + logsDir)
	}
	t.follower = t.Others(t.leader)[0]
	return nil
}
