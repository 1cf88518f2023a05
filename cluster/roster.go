package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/pubsub"
	"quorill/cluster/replica"
	"quorill/cluster/watch"
)

const (
	rosterRPC peer.RPC[struct{}, member.Roster] = "roster"

	// The leader is polled every rosterInterval while this node has subscribers, since they may be
	// listening for a change of master. Otherwise quietRosterInterval is enough.
	rosterInterval      = 250 * time.Millisecond
	quietRosterInterval = 3 * time.Second
	rosterRetryPause    = 20 * time.Millisecond
	rosterTimeout       = time.Second
)

// A RosterCache holds what the leader last said about where clients can connect. One goroutine
// polls the leader for it, however many Sentinel clients ask.
type RosterCache struct {
	self    member.ID
	network *peer.Network
	replica *replica.Replica
	report  func() member.Report
	// These have the subscribers on the client port, and on the Sentinel port.
	hub, sentinelHub *pubsub.Hub

	latest watch.Value[*polledRoster]
	// polls counts the polls that have begun.
	polls atomic.Uint64
	// pollNow cuts short the pause between two polls.
	pollNow watch.Signal
}

// A polledRoster is a roster, with the number of the poll that brought it.
type polledRoster struct {
	member.Roster
	poll uint64
}

func newRosterCache(self member.ID, network *peer.Network, r *replica.Replica, hub, sentinelHub *pubsub.Hub,
	report func() member.Report,
) *RosterCache {
	c := &RosterCache{
		self: self, network: network, replica: r, report: report,
		hub: hub, sentinelHub: sentinelHub, pollNow: watch.NewSignal(),
	}
	rosterRPC.Serve(network, c.answerAsLeader)
	return c
}

// KnownRoster returns the last roster, which is empty at first, and a channel that is
// closed when there is a newer one.
func (c *RosterCache) KnownRoster() (member.Roster, <-chan struct{}) {
	latest, changed := c.latest.Watch()
	if latest == nil {
		return member.Roster{}, changed
	}
	return latest.Roster, changed
}

// Roster returns a roster that the leader was asked for after the call began. An error is
// forward.ErrClusterDown.
func (c *RosterCache) Roster(ctx context.Context) (member.Roster, error) {
	before := c.polls.Load()
	c.pollNow.Notify()
	latest, err := c.latest.Await(ctx, func(r *polledRoster) bool { return r != nil && r.poll > before })
	if err != nil {
		return member.Roster{}, forward.ErrClusterDown
	}
	return latest.Roster, nil
}

func (c *RosterCache) answerAsLeader(ctx context.Context, _ struct{}) (member.Roster, error) {
	leadership := c.replica.Leadership()
	if leadership == nil {
		return member.Roster{}, replica.ErrNotLeader
	}
	known, _ := c.KnownRoster()
	return leadership.Sentinel.Roster(ctx, c.report(), known)
}

// run polls whoever leads, until ctx ends.
func (c *RosterCache) run(ctx context.Context) {
	for ctx.Err() == nil {
		current := c.replica.Leader().Get()
		whileItLeads, cancel := c.replica.Leader().While(ctx, current)
		c.follow(whileItLeads, current.Member)
		cancel()
		watch.Pause(ctx, rosterRetryPause)
	}
}

// follow polls one leader, until that fails or ctx ends.
func (c *RosterCache) follow(ctx context.Context, leader member.Member) {
	switch leader.ID {
	case "":
		<-ctx.Done()
	case c.self:
		c.poll(ctx, c.answerAsLeader)
	default:
		conn, err := c.network.Dial(ctx, leader, peer.Channel(rosterRPC))
		if err != nil {
			watch.Pause(ctx, rosterInterval)
			return
		}
		c.poll(ctx, func(ctx context.Context, request struct{}) (member.Roster, error) {
			return rosterRPC.CallOn(ctx, conn, request)
		})
		_ = conn.Close()
	}
}

func (c *RosterCache) poll(ctx context.Context, ask func(context.Context, struct{}) (member.Roster, error)) {
	for {
		number := c.polls.Add(1)
		asking, cancel := context.WithTimeout(ctx, rosterTimeout)
		roster, err := ask(asking, struct{}{})
		cancel()
		if err != nil {
			return
		}
		c.latest.Set(&polledRoster{roster, number})
		if !c.awaitNextPoll(ctx) {
			return
		}
	}
}

// awaitNextPoll reports whether ctx is still live.
func (c *RosterCache) awaitNextPoll(ctx context.Context) bool {
	interval := quietRosterInterval
	if c.hub.Active() || c.sentinelHub.Active() {
		interval = rosterInterval
	}
	select {
	case <-c.pollNow:
	case <-c.hub.Activated:
	case <-c.sentinelHub.Activated:
	case <-time.After(interval):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
