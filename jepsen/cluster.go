package main

import (
	"context"
	"errors"
	"os"

	"quorill/internal/binary"
	"quorill/internal/rig"
	"quorill/jepsen/history"
	"quorill/jepsen/nemesis"
)

// withProgram builds a variant, and removes it after use.
func withProgram(ctx context.Context, variant binary.Variant, use func(program string) error) error {
	dir, err := os.MkdirTemp("", "quorill-jepsen")
	if err != nil {
		return err
	}
	printLine("Building the program.")
	program, err := variant.Build(ctx, dir)
	if err == nil {
		err = use(program)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// withCluster prepares a cluster, and removes it after use.
func withCluster(options rig.Options, use func(*rig.Cluster) error) error {
	if err := os.RemoveAll(options.Logs); err != nil {
		return err
	}
	c, err := rig.New(options)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.Close())
}

// withRunningCluster is withCluster for nodes that have started, and formed a cluster.
func withRunningCluster(ctx context.Context, options rig.Options, use func(*rig.Cluster) error) error {
	return withCluster(options, func(c *rig.Cluster) error {
		if err := startAll(ctx, c); err != nil {
			return err
		}
		return use(c)
	})
}

// startAll starts the nodes that are down, and waits until all vote.
func startAll(ctx context.Context, c *rig.Cluster) error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	if !rig.Await(ctx, nemesis.RecoveryTimeout, func() bool { return c.AllVoting(ctx) }) {
		return errors.New("the nodes did not form a cluster; their logs are in " + reportsDir)
	}
	return nil
}

// firstUnexpectedExit returns an error if a node has exited by itself.
func firstUnexpectedExit(c *rig.Cluster) error {
	for _, n := range c.Nodes {
		if exits := n.UnexpectedExits(); exits != nil {
			return errors.New(n.Name + " died: " + exits[0])
		}
	}
	return nil
}

// recordDowntimes tells the checkers when each node was frozen or dead.
func recordDowntimes(h *history.History, c *rig.Cluster) {
	for _, n := range c.Nodes {
		for _, d := range n.Downtimes() {
			down := history.Downtime{Node: n.Index, Start: d.Start.Sub(h.Began), End: h.Now()}
			if !d.End.IsZero() {
				down.End = d.End.Sub(h.Began)
			}
			h.Downtimes = append(h.Downtimes, down)
		}
	}
}
