package leader

import (
	"context"
	"slices"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const (
	// entranceCheck is how long a question waits for the entrance to show that it is up.
	entranceCheck = 250 * time.Millisecond
	stuckAfter    = 4 * time.Second
	entrancePoll  = 2 * time.Millisecond
)

// Roster lists the members for clients, given this node's report and the roster that
// it knew before. The entrance stays for as long as it is up and sound, whoever leads.
func (r *Reign) Roster(ctx context.Context, own member.Report, before member.Roster) (member.Roster, error) {
	ctx, cancel := watch.Both(ctx, r.ctx)
	defer cancel()
	roster, present := r.list(ctx, own, before)
	// To a leader that was frozen, all others seem to have been silent.
	if err := r.confirmTerm(ctx); err != nil {
		return roster, err
	}
	if roster.AdvertisedMaster = chooseEntrance(roster, present, r.Self, r.sound); roster.AdvertisedMaster != present {
		roster, present = r.list(ctx, own, before)
		r.probes.mu.Lock()
		defer r.probes.mu.Unlock()
		if r.probes.entrance == present && ctx.Err() == nil {
			r.probes.entrance = chooseEntrance(roster, present, r.Self, r.sound)
		}
		roster.AdvertisedMaster = r.probes.entrance
	}
	return roster, ctx.Err()
}

// list returns the members, and the entrance so far.
func (r *Reign) list(ctx context.Context, own member.Report, before member.Roster) (roster member.Roster, entrance member.ID) {
	ps, asked := &r.probes, time.Now()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.entrance == "" {
		ps.entrance = before.AdvertisedMaster
	}
	for _, p := range ps.probers {
		if ps.entrance == "" {
			ps.entrance = p.last.AdvertisedMaster // this node has just started
		}
	}
	// Asking afresh means that no client is sent to a node that has just died.
	if p := ps.probers[ps.entrance]; p != nil {
		for p.wake.Notify(); !p.last.askedAt.After(asked) && !p.refuses && time.Since(asked) < entranceCheck && ctx.Err() == nil; {
			ps.mu.Unlock()
			time.Sleep(entrancePoll)
			ps.mu.Lock()
		}
	}

	for _, m := range member.Of(r.Raft) {
		known, _ := before.Find(m.ID)
		listing := member.Listing{ID: m.ID, Addr: known.Addr}
		if p := ps.probers[m.ID]; m.ID == r.Self {
			listing.Addr, listing.Up = own.ClientAddr, !own.Draining
		} else if p != nil && p.last.ID != "" {
			listing.Addr, listing.Up = p.last.ClientAddr, p.last.fresh() && !p.refuses && !p.last.Draining && !r.stuck(m.ID)
		} else if p != nil {
			listing.Up = known.Up && !p.refuses && time.Since(r.began) < probeTimeout
		}
		if listing.Addr != "" {
			roster.Members = append(roster.Members, listing)
		}
	}
	return roster, ps.entrance
}

// stuck reports whether a member has stopped taking the log, as with a hung disk. It
// would still answer probes.
func (r *Reign) stuck(id member.ID) bool {
	if r.Vitals(id).Hung() {
		return true
	}
	return time.Since(r.began) > stuckAfter && time.Since(r.Followers.Position(id, r.term).LastContact) > stuckAfter
}

// sound reports whether a member is neither slow nor hung.
func (r *Reign) sound(id member.ID) bool { return r.Vitals(id).Problem() == "" }

// chooseEntrance prefers the present one, and then the leader, which saves a hop. It takes
// one that is not sound only if no other is up.
func chooseEntrance(roster member.Roster, present, leader member.ID, sound func(member.ID) bool) member.ID {
	candidates := []member.ID{present, leader}
	for _, listing := range roster.Members {
		candidates = append(candidates, listing.ID)
	}
	candidates = slices.DeleteFunc(candidates, func(id member.ID) bool {
		listing, _ := roster.Find(id)
		return !listing.Up
	})
	if len(candidates) == 0 {
		return leader
	}
	if at := slices.IndexFunc(candidates, sound); at >= 0 {
		return candidates[at]
	}
	return candidates[0]
}
