package system

import (
	"context"
	"errors"

	"quorill/cmd/quorill/load"
	"quorill/internal/proxy"
	"quorill/internal/rig"
)

// Quorill is three nodes of a binary, on default settings.
type Quorill struct {
	Program string
}

// A Cluster is a running Quorill.
type Cluster struct {
	*rig.Cluster
	Leader, Follower *rig.Node
}

// With implements System.
func (q Quorill) With(ctx context.Context, o Options, use func(Running) error) error {
	return q.WithCluster(ctx, o, func(c *Cluster) error { return use(c) })
}

// WithCluster is With for callers that need the nodes themselves.
func (q Quorill) WithCluster(ctx context.Context, o Options, use func(*Cluster) error) error {
	nodes, err := rig.New(rig.Options{Program: q.Program, Nodes: 3, Logs: o.Logs, Proxies: o.Delay > 0, HTTP: true})
	if err != nil {
		return err
	}
	for _, from := range nodes.Nodes {
		for _, to := range nodes.Others(from) {
			nodes.Network.Set(from.Index, to.Index, proxy.Fault{Delay: o.Delay})
		}
	}
	c := &Cluster{Cluster: nodes}
	err = c.Start(ctx)
	if err == nil {
		err = use(c)
	}
	return errors.Join(err, nodes.Close(), ctx.Err())
}

// Start starts the nodes that are down, and waits until all vote and one leads.
func (c *Cluster) Start(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	return c.awaitLeader(ctx)
}

func (c *Cluster) awaitLeader(ctx context.Context) error {
	return retry(ctx, func() error {
		leader := c.Cluster.Leader(ctx)
		if leader == nil || !c.AllVoting(ctx) {
			return errors.New("the nodes are not a healthy cluster; see their logs")
		}
		c.Leader = leader
		c.Follower = c.Others(leader)[0]
		return nil
	})
}

// Target returns the leader.
func (c *Cluster) Target() load.Target { return load.Target{Addr: c.Leader.Addr} }

// URL implements Addressable.
func (c *Cluster) URL() string { return "redis://" + c.Leader.Addr }

// Run implements Running.
func (c *Cluster) Run(ctx context.Context, job Job) (load.Result, error) {
	if job.ThroughFollower {
		return runRESP(ctx, load.Target{Addr: c.Follower.Addr}, job)
	}
	return runRESP(ctx, c.Target(), job)
}

// Clear implements Running. It also finds the leader again, in case a job has caused an election.
func (c *Cluster) Clear(ctx context.Context) error {
	if err := clearRESP(ctx, c.Target()); err != nil {
		return err
	}
	return c.awaitLeader(ctx)
}

// Processes implements Running.
func (c *Cluster) Processes() (all Processes) {
	for _, n := range c.Nodes {
		all = append(all, int(n.PID()))
	}
	return all
}
