package leader

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const (
	tendInterval = 400 * time.Millisecond
	// maxMembers is above what is useful: each slows every write.
	maxMembers = 9
)

// Add admits a node with a new name. It joins without a vote; tendMembers does the rest.
func (r *Reign) Add(newcomer member.Member) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	if members := member.Of(r.Raft); len(members.Named(newcomer.ID.Name())) > 0 {
		return fmt.Errorf("the cluster already has a member named %s", newcomer.ID.Name())
	} else if len(members) >= maxMembers {
		return fmt.Errorf("a cluster can have at most %d members: remove one first", maxMembers)
	}
	r.Log.Info("admitting a new member, without a vote until it has caught up", "member", newcomer.ID)
	return outcomeOf(r.Raft.AddNonvoter(raft.ServerID(newcomer.ID), newcomer.RaftAddress(), 0, probeTimeout))
}

func outcomeOf(change raft.Future) error {
	if err := change.Error(); err != nil {
		return fmt.Errorf("the change may or may not take effect (%w): look at `quorill member list`, and try again", err)
	}
	return nil
}

// Remove takes out the members with a name, and returns them. If that is this node, it
// instead hands over to one that can, and returns none.
func (r *Reign) Remove(ctx context.Context, name string) (removed member.List, err error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	members := member.Of(r.Raft)
	rest := slices.DeleteFunc(members.Voters(), func(m member.Member) bool { return m.ID.Name() == name })
	var down []string
	for _, m := range rest {
		if m.ID != r.Self && (!r.reached(m, 0) || !r.answers(ctx, m)) {
			down = append(down, m.ID.Name())
		}
	}
	switch {
	case len(members.Named(name)) == 0:
		return nil, fmt.Errorf("the cluster has no member named %q: see `quorill member list`", name)
	case len(rest) == 0:
		return nil, fmt.Errorf("%s is the only voter, and cannot be removed", name)
	case len(rest)-len(down) < rest.Quorum():
		return nil, fmt.Errorf("without %s the cluster would have no quorum, as %s is down: start or remove that first", name, strings.Join(down, " and "))
	case name == r.Self.Name():
		_, err := r.Transfer(ctx, "")
		return nil, err
	}
	for _, m := range members.Named(name) {
		r.Log.Info("removing a member", "member", m.ID)
		if err := outcomeOf(r.Raft.RemoveServer(raft.ServerID(m.ID), 0, probeTimeout)); err != nil {
			return removed, err
		}
		removed = append(removed, m)
	}
	return removed, nil
}

// Replace admits a wiped node in place of the member with its name. It joins
// without a vote; tendMembers does the rest, under this leader or a later one.
func (r *Reign) Replace(ctx context.Context, newcomer member.Member) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	name := newcomer.ID.Name()
	namesakes := member.Of(r.Raft).Named(name)
	if len(namesakes) == 0 {
		return fmt.Errorf("the cluster has no member named %s", name)
	}
	for _, old := range namesakes {
		if old.ID != newcomer.ID && r.answers(ctx, old) {
			return fmt.Errorf("another node named %s is still running at %s: stop it, or check --id", name, r.Network.Address(old))
		}
	}
	r.Log.Info("admitting a replacement, without a vote until it has caught up", "member", newcomer.ID)
	return r.Raft.AddNonvoter(raft.ServerID(newcomer.ID), newcomer.RaftAddress(), 0, probeTimeout).Error()
}

func (r *Reign) answers(ctx context.Context, m member.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := Probe.Call(ctx, r.Network, m, struct{}{})
	return err == nil || m.ID == r.Self
}

// tendMembers removes members that have been replaced, and gives newcomers the vote.
func (r *Reign) tendMembers() {
	for {
		target := r.Raft.CommitIndex()
		if !watch.Pause(r.ctx, tendInterval) {
			return
		}
		r.followMembers()
		r.forgetEndedOrigins()
		if !r.changing.TryLock() {
			continue
		}
		if change := r.nextChange(target); change != nil {
			if err := change.Error(); err != nil {
				r.Log.Warn("a change of members failed, and will be tried again", "error", err)
			}
		}
		r.changing.Unlock()
	}
}

func (r *Reign) nextChange(target uint64) raft.Future {
	members := member.Of(r.Raft)
	for _, m := range members {
		if namesakes := members.Named(m.ID.Name()); namesakes[len(namesakes)-1] != m && m.ID != r.Self {
			r.Log.Info("removing a member that has been replaced", "member", m.ID)
			return r.Raft.RemoveServer(raft.ServerID(m.ID), 0, probeTimeout)
		}
	}
	// A voter that missed a promotion would refuse the new voter's election, and
	// might be unable to win its own. So all must be level first.
	for _, m := range members.Voters() {
		if !r.reached(m, target) {
			return nil
		}
	}
	for _, m := range members {
		if !m.Voter && r.reached(m, target) {
			r.Log.Info("a member has caught up, and now votes", "member", m.ID)
			return r.Raft.AddVoter(raft.ServerID(m.ID), m.RaftAddress(), 0, probeTimeout)
		}
	}
	return nil
}

func (r *Reign) reached(m member.Member, index uint64) bool {
	p := r.Followers.Position(m.ID, r.term)
	return m.ID == r.Self || p.Live() && p.Stored >= index
}

// LowestNeeded returns the lowest log index that a follower in touch still needs.
func (r *Reign) LowestNeeded() uint64 {
	lowest := r.Raft.LastIndex()
	for _, m := range member.Of(r.Raft) {
		if p := r.Followers.Position(m.ID, r.term); p.Receiving > 0 {
			lowest = min(lowest, p.Receiving)
		} else if p.Live() && p.Stored > 0 {
			lowest = min(lowest, p.Stored)
		}
	}
	return lowest
}
