package main

import (
	"quorill/internal/rig"
	"quorill/jepsen/history"
)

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
