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
	// probePatience is well above the longest pause that the checks allow.
	probePatience = 20 * time.Second
	readyPatience = 2 * time.Second
)

// Run watches the nodes until ctx ends, and its probes in flight have.
func Run(ctx context.Context, h *history.History, nodes []*rig.Node) {
	var running sync.WaitGroup
	for _, n := range nodes {
		running.Go(func() { probe(ctx, h, n) })
		running.Go(func() { sample(ctx, h, n, history.Status, func() bool { return n.Status(ctx).Healthy }) })
		running.Go(func() { sample(ctx, h, n, history.Readyz, func() bool { return n.Ready(ctx, readyPatience) }) })
	}
	running.Wait()
}

// probe dials for each write, so that no failure is left over from an earlier fault.
func probe(ctx context.Context, h *history.History, n *rig.Node) {
	for ctx.Err() == nil {
		p := history.Probe{Node: n.Index, Start: h.Now()}
		reply, err := n.Ask(context.WithoutCancel(ctx), probePatience, "XADD", "probe", "MAXLEN", "1", "*", "f", "v")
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

func sample(ctx context.Context, h *history.History, n *rig.Node, check history.HealthCheck, passes func() bool) {
	for rig.Sleep(ctx, healthInterval) {
		s := history.HealthSample{Check: check, Node: n.Index, Start: h.Now()}
		s.Healthy = passes()
		s.End = h.Now()
		h.AddHealth(s)
	}
}
