package leader

import (
	"context"
	"slices"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
)

const (
	// masterCheckTimeout is how long Roster waits for the advertised master to show that it is up.
	masterCheckTimeout  = 250 * time.Millisecond
	masterCheckInterval = 2 * time.Millisecond
	// stuckAfter is how long a member may go without answering Raft before it is listed as down.
	stuckAfter = 4 * time.Second
)

// A MasterChooser chooses the advertised master, which is the node that Sentinel clients are
// sent to. Any node can serve them, and a change makes them all reconnect. So the choice stands
// for as long as that node is up and healthy, whoever leads.
type MasterChooser struct {
	scope     *scope
	probes    *probes
	followers *Followers
	vitals    func(member.ID) vitals.Vitals

	// master is the present choice, or empty. probes.mu guards it.
	master member.ID
}

// Roster lists the members for clients, with the advertised master. own is this node's report,
// and previous is the last roster that it knew, which may be an earlier leader's.
func (c *MasterChooser) Roster(ctx context.Context, own member.Report, previous member.Roster) (member.Roster, error) {
	ctx, cancel := watch.Both(ctx, c.scope.ctx)
	defer cancel()
	roster, current := c.list(ctx, own, previous)
	// To a leader that was frozen, all others seem to have been silent, so it checks that it leads.
	if err := c.probes.probeMajority(ctx); err != nil {
		return roster, err
	}
	roster.AdvertisedMaster = c.choose(roster, current)
	if roster.AdvertisedMaster == current {
		return roster, ctx.Err()
	}

	// The master changes only if a second look, taken after that check, calls for it too.
	roster, current = c.list(ctx, own, previous)
	c.probes.mu.Lock()
	defer c.probes.mu.Unlock()
	if c.master == current && ctx.Err() == nil {
		c.master = c.choose(roster, current)
	}
	roster.AdvertisedMaster = c.master
	return roster, ctx.Err()
}

// list returns the members that have an address for clients, and the advertised master so far.
func (c *MasterChooser) list(ctx context.Context, own member.Report, previous member.Roster) (member.Roster, member.ID) {
	began := time.Now()
	c.probes.mu.Lock()
	defer c.probes.mu.Unlock()
	c.inheritMaster(previous)
	c.probeMaster(ctx, began)

	var roster member.Roster
	for _, m := range c.scope.members() {
		known, _ := previous.Find(m.ID)
		if listing := c.describe(m.ID, own, known); listing.Addr != "" {
			roster.Members = append(roster.Members, listing)
		}
	}
	return roster, c.master
}

// inheritMaster starts from the last leader's choice. If this node has just started and does not
// know that, the other members do. The caller holds probes.mu.
func (c *MasterChooser) inheritMaster(previous member.Roster) {
	if c.master == "" {
		c.master = previous.AdvertisedMaster
	}
	for _, p := range c.probes.probers {
		if c.master == "" {
			c.master = p.last.AdvertisedMaster
		}
	}
}

// probeMaster waits for the master to answer a probe sent after since, so that no client is sent
// to a node that has just died. The caller holds probes.mu, which is released while it waits.
func (c *MasterChooser) probeMaster(ctx context.Context, since time.Time) {
	p := c.probes.probers[c.master]
	if p == nil {
		return
	}
	p.wake.Notify()
	for !p.last.askedAt.After(since) && !p.unreachable && time.Since(since) < masterCheckTimeout && ctx.Err() == nil {
		c.probes.mu.Unlock()
		time.Sleep(masterCheckInterval)
		c.probes.mu.Lock()
	}
}

// describe returns a member's listing, given its previous one. The caller holds probes.mu.
func (c *MasterChooser) describe(id member.ID, own member.Report, previous member.Listing) member.Listing {
	listing := member.Listing{ID: id, Addr: previous.Addr}
	switch p := c.probes.probers[id]; {
	case id == c.scope.self:
		listing.Addr = own.ClientAddr
		listing.Up = !own.Draining
	case p != nil && p.last.ID != "":
		listing.Addr = p.last.ClientAddr
		listing.Up = p.last.fresh() && !p.unreachable && !p.last.Draining && !c.stuck(id)
	case p != nil:
		// It has yet to answer this leader, so for a moment the previous listing stands.
		listing.Up = previous.Up && !p.unreachable && time.Since(c.scope.began) < probeTimeout
	}
	return listing
}

// stuck reports whether a member has stopped taking the log, as it does with a hung disk. Such
// a member still answers probes.
func (c *MasterChooser) stuck(id member.ID) bool {
	if c.vitals(id).Hung() {
		return true
	}
	return time.Since(c.scope.began) > stuckAfter && time.Since(c.followers.position(id).LastContact) > stuckAfter
}

// choose prefers the current master, and then the leader, which saves clients a hop. It takes
// a member that is slow or hung only if no other is up.
func (c *MasterChooser) choose(roster member.Roster, current member.ID) member.ID {
	candidates := []member.ID{current, c.scope.self}
	for _, listing := range roster.Members {
		candidates = append(candidates, listing.ID)
	}
	candidates = slices.DeleteFunc(candidates, func(id member.ID) bool {
		listing, _ := roster.Find(id)
		return !listing.Up
	})
	if len(candidates) == 0 {
		return c.scope.self
	}
	for _, id := range candidates {
		if c.vitals(id).Healthy() {
			return id
		}
	}
	return candidates[0]
}
