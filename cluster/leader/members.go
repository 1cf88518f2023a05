package leader

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const tendInterval = 400 * time.Millisecond

// Replace admits a wiped node in place of the member with its name. It joins
// without a vote; tendMembers does the rest, under this leader or a later one.
func (r *Reign) Replace(ctx context.Context, newcomer member.Member) error {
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
		r.noteAwake()
		r.followMembers()
		if change := r.nextChange(target); change != nil {
			if err := change.Error(); err != nil {
				r.Log.Warn("a change of members failed, and will be tried again", "error", err)
			}
		}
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
