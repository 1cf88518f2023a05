package main

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"quorill/internal/rig"
)

// An outage takes a node out of service at once, until heal.
type outage func(*rig.Node) (heal func() error, err error)

var errNoLeader = errors.New("the cluster lost its leader by itself")

func killLeader(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	return measureOutage(ctx, c, c.Leader(ctx), func(n *rig.Node) (func() error, error) {
		// The wait for its exit comes later, or that would be measured too.
		n.Signal(syscall.SIGKILL)
		return func() error {
			n.Reap()
			return nil
		}, nil
	})
}

func terminate(n *rig.Node) (heal func() error, err error) {
	rig.Stop(syscall.SIGTERM, n)
	return func() error { return nil }, nil
}

func terminateLeader(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	return measureOutage(ctx, c, c.Leader(ctx), terminate)
}

func restartNextNode(ctx context.Context, c *rig.Cluster, round int) (measurements, error) {
	return measureOutage(ctx, c, c.Nodes[round%len(c.Nodes)], terminate)
}

func freezeLeader(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	return measureOutage(ctx, c, c.Leader(ctx), func(n *rig.Node) (func() error, error) {
		n.Freeze()
		return func() error {
			n.Thaw()
			return nil
		}, nil
	})
}

func blackHoleLeader(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
	return measureOutage(ctx, c, c.Leader(ctx), (*rig.Node).BlackHole)
}

// warmUp lets writers get going. Its length varies, so that failures fall anywhere between heartbeats.
func warmUp(ctx context.Context) { rig.Sleep(ctx, 200*time.Millisecond+rand.N(200*time.Millisecond)) }

// measureOutage takes a node away and brings it back, while clients of the others write.
func measureOutage(ctx context.Context, c *rig.Cluster, victim *rig.Node, begin outage) (m measurements, err error) {
	if victim == nil {
		return m, errNoLeader
	}
	w := startWriters(ctx, c.Others(victim))
	warmUp(ctx)
	began := time.Now()
	heal, err := begin(victim)
	if err == nil {
		// It stays away until writes go on, so that its return does not shorten the pause.
		m.nextWrite = w.awaitNext(ctx, time.Now()).Sub(began)
		rig.Sleep(ctx, 200*time.Millisecond)
		err = heal()
	}
	if err == nil {
		err = startAll(ctx, c)
	}
	longest, writeErr := w.stop()
	m.longestWrite = longest
	return m, cmp.Or(firstUnexpectedExit(c), writeErr, err)
}
