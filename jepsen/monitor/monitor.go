// Package monitor records whether each node takes writes, and what its health checks say
// meanwhile. It leaves the judging to the checkers.
package monitor

import (
	"context"
	"sync"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
	"quorill/jepsen/history"
)

const (
	probeInterval  = 50 * time.Millisecond
	healthInterval = 400 * time.Millisecond
	// probeTimeout is well above the longest pause that the checks allow.
	probeTimeout = 20 * time.Second
	readyTimeout = 2 * time.Second
)

// Run watches the nodes until ctx ends, and then waits for its probes in flight.
func Run(ctx context.Context, h *history.History, nodes []*rig.Node) {
	var running sync.WaitGroup
	for _, n := range nodes {
		running.Go(func() { probe(ctx, h, n) })
		running.Go(func() { sampleHealth(ctx, h, n, history.Status, func() bool { return n.Status(ctx).Healthy }) })
		running.Go(func() {
			sampleHealth(ctx, h, n, history.Readyz, func() bool { return n.Ready(ctx, readyTimeout) })
		})
	}
	running.Wait()
}

// probe writes to a node again and again. It dials for each write, so that a connection that an earlier fault broke
// does not count as a failure now.
func probe(ctx context.Context, h *history.History, n *rig.Node) {
	for ctx.Err() == nil {
		p := history.Probe{Node: n.Index, Start: h.Now()}
		reply, err := n.Ask(context.WithoutCancel(ctx), probeTimeout, "XADD", "probe", "MAXLEN", "1", "*", "f", "v")
		p.End = h.Now()
		if err != nil {
			p.Failure = err.Error()
		} else if reply.Kind != client.Bulk && !reply.HasCode("OOM") {
			p.Failure = reply.String()
		}
		h.AddProbe(p)
		rig.Sleep(ctx, probeInterval)
	}
}

func sampleHealth(ctx context.Context, h *history.History, n *rig.Node, check history.HealthCheck, passes func() bool) {
	for rig.Sleep(ctx, healthInterval) {
		s := history.HealthSample{Check: check, Node: n.Index, Start: h.Now()}
		s.Healthy = passes()
		s.End = h.Now()
		h.AddHealth(s)
	}
}
