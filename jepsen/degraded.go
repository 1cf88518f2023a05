package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"quorill/jepsen/nemesis"
	"quorill/jepsen/rig"
)

const (
	// handoverPatience is how long a slow leader may keep the leadership.
	handoverPatience = 10 * time.Second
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
func degradeLeader(degrade degradation) func(context.Context, *rig.Cluster, int) (figures, error) {
	return func(ctx context.Context, c *rig.Cluster, _ int) (figures, error) {
		victim := c.Leader(ctx)
		if victim == nil {
			return figures{}, errNoLeader
		}
		w := startWriters(ctx, c.Others(victim))
		warmUp(ctx)
		heal := degrade(victim)
		f, err := measureHandover(ctx, c.Others(victim), w)
		rig.Stop(syscall.SIGKILL, victim)
		heal()
		if err == nil {
			f.twoNodeRate = w.rate(ctx, rateWindow)
		}
		longest, writeErr := w.stop()
		f.longestWrite = longest
		return f, cmp.Or(firstDeath(c), errors.Join(writeErr, err))
	}
}

func measureHandover(ctx context.Context, healthy []*rig.Node, w *writers) (f figures, err error) {
	began := time.Now()
	oneLeads := func() bool {
		return slices.ContainsFunc(healthy, func(n *rig.Node) bool { return n.Raft(ctx).Role == "leader" })
	}
	if !rig.Await(ctx, handoverPatience, oneLeads) {
		return f, fmt.Errorf("the leader did not give way in %s; there were %.0f writes a second", handoverPatience, w.rate(ctx, rateWindow))
	}
	f.handover = time.Since(began)
	w.awaitNext(ctx, time.Now())

	rate := make(chan float64)
	go func() { rate <- w.rate(ctx, rateWindow) }()
	// The healthy nodes are asked, as the other may not answer.
	ledAgain := rig.Await(ctx, rateWindow, func() bool {
		leader := healthy[0].Raft(ctx).Leader
		return leader != "" && !slices.ContainsFunc(healthy, func(n *rig.Node) bool { return n.Name == leader }) && !oneLeads()
	})
	f.degradedRate = <-rate
	if ledAgain {
		return f, errors.New("it led again while it was slow")
	}
	return f, nil
}
