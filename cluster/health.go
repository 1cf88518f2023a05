package cluster

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"quorill/cluster/vitals"
	"quorill/cluster/watch"
)

// Health is what is worth watching on a node, beside its Report.
type Health struct {
	Voters int
	// Behaviour is the behaviour version in force.
	Behaviour uint64
	// Behind counts the log entries that each follower has yet to store, if this node leads.
	Behind map[string]uint64

	LogBytes int64
	DiskUsage
}

// DiskUsage is the size of the state's files, and the room on their disk.
type DiskUsage struct{ StateBytes, FreeBytes, TotalBytes uint64 }

// Health asks no other node, and answers while the disk hangs.
func (n *Node) Health() Health {
	members, report := n.members(), n.Report()
	h := Health{Voters: len(members.Voters()), Behaviour: n.machine.Progress().Behaviour, Behind: map[string]uint64{}, LogBytes: n.log.BytesFrom(0)}
	h.DiskUsage = n.usage.get(n.measureUsage)
	if n.reign.Get() != nil {
		for _, m := range members {
			if m.ID != n.id {
				h.Behind[m.ID.Name()] = report.LastIndex - min(report.LastIndex, n.transport.Followers.Position(m.ID, report.Term).Stored)
			}
		}
	}
	return h
}

// Vitals returns the latest readings of this node, which comes first, and of the members that answer it.
func (n *Node) Vitals() []vitals.Reading { return n.monitor.All() }

// Service says whether writes are getting done, as far as this node knows.
func (n *Node) Service() vitals.Service {
	service := n.monitor.Service()
	nodes := n.monitor.All()
	own := nodes[0]
	led := own.Leader != ""
	if own.Vitals.Hung() {
		// Raft may be stuck in the disk, and then remembers a leader that has gone.
		led = slices.ContainsFunc(nodes, func(node vitals.Reading) bool { return node.Role == "leader" })
	}
	if service.Stopped == "" && !led {
		service.Stopped = "this node knows no leader"
		for _, node := range nodes {
			if node.Vitals.Hung() {
				service.Stopped += "; on " + node.ID.Name() + ", " + node.Vitals.Problem()
			}
		}
	}
	return service
}

func (n *Node) measureUsage() (usage DiskUsage) {
	usage.FreeBytes, usage.TotalBytes, _ = n.config.Space()
	if files, err := n.machine.Files(); err == nil {
		usage.StateBytes = files.DiskBytes()
		files.Close()
	}
	return usage
}

const usageTimeout = 250 * time.Millisecond

// A usageCache stands in for a measurement that is stuck. Pebble gives no figures while
// it writes its manifest, which on a hung disk is for ever.
type usageCache struct {
	last      watch.Value[DiskUsage]
	measuring atomic.Bool
}

// get returns a new measurement if that is quick, and otherwise the last one.
func (c *usageCache) get(measure func() DiskUsage) DiskUsage {
	if c.measuring.CompareAndSwap(false, true) {
		ctx, done := context.WithTimeout(context.Background(), usageTimeout)
		go func() {
			defer done()
			c.last.Set(measure())
			c.measuring.Store(false)
		}()
		<-ctx.Done()
	}
	return c.last.Get()
}
