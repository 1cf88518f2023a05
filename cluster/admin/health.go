package admin

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
)

// Health is what is worth watching on a node, besides its member.Report.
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

// Health asks no other node, and answers even while the disk hangs.
func (a *Admin) Health() Health {
	group := a.config.Replica
	return Health{
		Voters:    len(group.Members().Voters()),
		Behaviour: group.Behaviour(),
		Behind:    group.FollowerLag(),
		LogBytes:  a.config.Storage.Log.BytesFrom(0),
		DiskUsage: a.usage.get(a.measureUsage),
	}
}

// Ready returns why this node should not be counted on yet. It returns nil if the node votes, its
// disk answers, writes are not stuck, and it has applied all that was acknowledged before the call.
func (a *Admin) Ready(ctx context.Context) error {
	self, isListed := a.config.Replica.Members().Find(a.config.Self)
	own := a.config.Monitor.Own().Vitals
	service := a.config.Monitor.Service()
	switch {
	case a.config.Draining():
		return errors.New("it is stopping")
	case !isListed:
		return errors.New("it is not a member of a cluster")
	case !self.Voter:
		return errors.New("it has no vote yet")
	case service.Stopped != "":
		return errors.New(service.Stopped)
	case own.Hung():
		return errors.New(a.config.Self.Name() + ": " + own.Problem())
	}
	if !a.config.Replica.Origin.CatchUp(ctx) {
		return errors.New("it has no leader, or has not caught up")
	}
	return nil
}

// Vitals returns the latest readings of this node, which comes first, and of the members that answer it.
func (a *Admin) Vitals() []vitals.Reading { return a.config.Monitor.All() }

// LastProfile returns how a member was set up when it last answered.
func (a *Admin) LastProfile(id member.ID) member.Profile { return a.config.Monitor.LastProfile(id) }

// Service says whether writes are getting done, as far as this node knows.
func (a *Admin) Service() vitals.Service {
	service := a.config.Monitor.Service()
	nodes := a.config.Monitor.All()
	own := nodes[0]
	hasLeader := own.Leader != ""
	if own.Vitals.Hung() {
		// Raft may be stuck in the disk, and then remembers a leader that has gone.
		hasLeader = slices.ContainsFunc(nodes, func(node vitals.Reading) bool { return node.Role == "leader" })
	}
	if service.Stopped == "" && !hasLeader {
		service.Stopped = "this node knows no leader"
		for _, node := range nodes {
			if node.Vitals.Hung() {
				service.Stopped += "; on " + node.ID.Name() + ", " + node.Vitals.Problem()
			}
		}
	}
	return service
}

func (a *Admin) measureUsage() (usage DiskUsage) {
	usage.FreeBytes, usage.TotalBytes, _ = a.config.Space()
	usage.StateBytes = a.config.Storage.StateBytes()
	return usage
}

const usageTimeout = 250 * time.Millisecond

// A usageCache keeps the last measurement, for use while a new one is stuck. Pebble gives no
// figures while it writes its manifest, which on a hung disk takes for ever.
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
