package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/nemesis"
)

const (
	// handoverTimeout is how long a slow leader may keep the leadership.
	handoverTimeout = 10 * time.Second
	// rateWindow is how long each throughput is measured.
	rateWindow = 1200 * time.Millisecond
)

// A degradation leaves a node running badly, until heal.
type degradation func(*rig.Node) (heal func())

func hangDisk(n *rig.Node) (heal func()) {
	n.Syncs.Hang()
	return n.Syncs.Heal
}

func slowDisk(n *rig.Node) (heal func()) {
	n.Syncs.Slow(nemesis.SlowSync)
	return n.Syncs.Heal
}

// degradeLeader returns a round in which the leader must give way. It ends by killing that
// node, to measure two healthy nodes under the same leader and at nearly the same time.
func degradeLeader(degrade degradation) func(context.Context, *rig.Cluster, int) (measurements, error) {
	return func(ctx context.Context, c *rig.Cluster, _ int) (measurements, error) {
		victim := c.Leader(ctx)
		if victim == nil {
			return measurements{}, errNoLeader
		}
		w := startWriters(ctx, c.Others(victim))
		warmUp(ctx)
		heal := degrade(victim)
		m, err := measureHandover(ctx, c.Others(victim), w)
		rig.Stop(syscall.SIGKILL, victim)
		heal()
		if err == nil {
			m.twoNodeRate, err = rateUnder(ctx, c.Others(victim), w)
		}
		longest, writeErr := w.stop()
		m.longestWrite = longest
		return m, cmp.Or(firstUnexpectedExit(c), errors.Join(writeErr, err))
	}
}

func oneLeads(ctx context.Context, nodes []*rig.Node) bool {
	return slices.ContainsFunc(nodes, func(n *rig.Node) bool { return n.Raft(ctx).Role == "leader" })
}

func measureHandover(ctx context.Context, healthy []*rig.Node, w *writers) (m measurements, err error) {
	began := time.Now()
	if !rig.Await(ctx, handoverTimeout, func() bool { return oneLeads(ctx, healthy) }) {
		return m, fmt.Errorf("the leader did not give way in %s; there were %.0f writes a second",
			handoverTimeout, w.rate(ctx, rateWindow))
	}
	m.handover = time.Since(began)
	w.awaitNext(ctx, time.Now())
	m.degradedRate, err = rateUnder(ctx, healthy, w)
	return m, err
}

// rateUnder measures the writes per second, and requires that no other node than these leads
// meanwhile. Both rates come from here, so that the cost of watching is in both.
func rateUnder(ctx context.Context, healthy []*rig.Node, w *writers) (float64, error) {
	rate := make(chan float64)
	go func() { rate <- w.rate(ctx, rateWindow) }()
	// The healthy nodes are asked, as the other may not answer.
	ledAgain := rig.Await(ctx, rateWindow, func() bool {
		leader := healthy[0].Raft(ctx).Leader
		isHealthy := slices.ContainsFunc(healthy, func(n *rig.Node) bool { return n.Name == leader })
		return leader != "" && !isHealthy && !oneLeads(ctx, healthy)
	})
	if ledAgain {
		return <-rate, errors.New("it led again while it was slow")
	}
	return <-rate, nil
}
