package leader

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
)

// maxMembers is already more than is useful, since each member slows every write.
const maxMembers = 9

// Membership changes Raft's configuration, one change at a time. A new member always joins
// without a vote. What remains to be done can be told from the configuration alone, so a later
// leader finishes what this one began.
type Membership struct {
	scope     *scope
	followers *Followers
	handover  *Handover
	network   *peer.Network
	log       *slog.Logger

	// changing is held from a look at the members until the change that it led to has ended.
	changing sync.Mutex
}

// Add admits a node with a new name. It gets its vote once it has caught up.
func (ms *Membership) Add(newcomer member.Member) error {
	ms.changing.Lock()
	defer ms.changing.Unlock()
	members := ms.scope.members()
	if len(members.Named(newcomer.ID.Name())) > 0 {
		return fmt.Errorf("the cluster already has a member named %s", newcomer.ID.Name())
	}
	if len(members) >= maxMembers {
		return fmt.Errorf("a cluster can have at most %d members: remove one first", maxMembers)
	}
	ms.log.Info("admitting a new member, without a vote until it has caught up", "member", newcomer.ID)
	return awaitChange(ms.addNonvoter(newcomer))
}

func (ms *Membership) addNonvoter(m member.Member) raft.Future {
	return ms.scope.raft.AddNonvoter(raft.ServerID(m.ID), m.RaftAddress(), 0, probeTimeout)
}

func (ms *Membership) removeServer(m member.Member) raft.Future {
	return ms.scope.raft.RemoveServer(raft.ServerID(m.ID), 0, probeTimeout)
}

// awaitChange waits for a change that an operator asked for, and words its failure for them.
func awaitChange(change raft.Future) error {
	if err := change.Error(); err != nil {
		return fmt.Errorf("the change may or may not take effect (%w): look at `quorill member list`, and try again", err)
	}
	return nil
}

// Remove takes out the members with a name, and returns them. If the name is this node's, it
// only hands the leadership over and returns none; the caller must then ask the next leader.
func (ms *Membership) Remove(ctx context.Context, name string) (removed member.List, err error) {
	ms.changing.Lock()
	defer ms.changing.Unlock()
	members := ms.scope.members()
	rest := slices.DeleteFunc(members.Voters(), func(m member.Member) bool { return m.ID.Name() == name })
	var down []string
	for _, m := range rest {
		if m.ID != ms.scope.self && (!ms.followers.hasStored(m.ID, 0) || !ms.answers(ctx, m)) {
			down = append(down, m.ID.Name())
		}
	}
	switch {
	case len(members.Named(name)) == 0:
		return nil, fmt.Errorf("the cluster has no member named %q: see `quorill member list`", name)
	case len(rest) == 0:
		return nil, fmt.Errorf("%s is the only voter, and cannot be removed", name)
	case len(rest)-len(down) < rest.Quorum():
		return nil, fmt.Errorf("without %s the cluster would have no quorum, as %s is down: start or remove that first",
			name, strings.Join(down, " and "))
	case name == ms.scope.self.Name():
		_, err := ms.handover.Transfer(ctx, "")
		return nil, err
	}
	for _, m := range members.Named(name) {
		ms.log.Info("removing a member", "member", m.ID)
		if err := awaitChange(ms.removeServer(m)); err != nil {
			return removed, err
		}
		removed = append(removed, m)
	}
	return removed, nil
}

// Replace admits a node that has lost its data, in place of the member with its name. The old
// member is removed later, and the new one gets its vote once it has caught up.
func (ms *Membership) Replace(ctx context.Context, newcomer member.Member) error {
	ms.changing.Lock()
	defer ms.changing.Unlock()
	name := newcomer.ID.Name()
	sameName := ms.scope.members().Named(name)
	if len(sameName) == 0 {
		return fmt.Errorf("the cluster has no member named %s", name)
	}
	for _, old := range sameName {
		if old.ID != newcomer.ID && ms.answers(ctx, old) {
			return fmt.Errorf("another node named %s is still running at %s: stop it, or check --id",
				name, ms.network.Address(old))
		}
	}
	ms.log.Info("admitting a replacement, without a vote until it has caught up", "member", newcomer.ID)
	return ms.addNonvoter(newcomer).Error()
}

// answers reports whether a member is running now.
func (ms *Membership) answers(ctx context.Context, m member.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := Probe.Call(ctx, ms.network, m, struct{}{})
	return err == nil || m.ID == ms.scope.self
}

// advance takes the next step, if any, that Add or Replace left for later. A member that has
// the log up to caughtUpIndex counts as caught up.
func (ms *Membership) advance(caughtUpIndex uint64) {
	if !ms.changing.TryLock() {
		return
	}
	defer ms.changing.Unlock()
	change := ms.beginNextChange(caughtUpIndex)
	if change == nil {
		return
	}
	if err := change.Error(); err != nil {
		ms.log.Warn("a change of members failed, and will be tried again", "error", err)
	}
}

// beginNextChange removes a member that has been replaced, or else gives a newcomer the vote.
// It returns nil if there is nothing to do yet.
func (ms *Membership) beginNextChange(caughtUpIndex uint64) raft.Future {
	members := ms.scope.members()
	for _, m := range members {
		sameName := members.Named(m.ID.Name())
		isReplaced := sameName[len(sameName)-1] != m
		if isReplaced && m.ID != ms.scope.self {
			ms.log.Info("removing a member that has been replaced", "member", m.ID)
			return ms.removeServer(m)
		}
	}
	// A voter that missed a promotion would refuse the new voter's election, and might be unable
	// to win its own. So all voters must have caught up first.
	for _, m := range members.Voters() {
		if !ms.followers.hasStored(m.ID, caughtUpIndex) {
			return nil
		}
	}
	for _, m := range members {
		if !m.Voter && ms.followers.hasStored(m.ID, caughtUpIndex) {
			ms.log.Info("a member has caught up, and now votes", "member", m.ID)
			return ms.scope.raft.AddVoter(raft.ServerID(m.ID), m.RaftAddress(), 0, probeTimeout)
		}
	}
	return nil
}
