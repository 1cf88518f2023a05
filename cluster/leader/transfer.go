package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
)

// Transfer hands the leadership to the named voter or, if name is empty, to the
// one that is furthest on. Writes wait meanwhile.
func (r *Reign) Transfer(ctx context.Context, name string) (member.ID, error) {
	if name == r.Self.Name() {
		return r.Self, nil
	}
	heir, err := r.chooseHeir(ctx, name)
	if err != nil {
		return "", err
	}
	r.transferring.Lock()
	defer r.transferring.Unlock()
	for range maxEntriesInFlight {
		select {
		case r.proposer.inFlight <- struct{}{}:
			defer func() { <-r.proposer.inFlight }()
		case <-ctx.Done():
			return "", ctx.Err()
		case <-r.ctx.Done():
			return "", ErrDeposed
		}
	}
	if err := r.Raft.LeadershipTransferToServer(raft.ServerID(heir.ID), heir.RaftAddress()).Error(); err != nil {
		return "", fmt.Errorf("%s did not take over: %w", heir.ID.Name(), err)
	}
	return heir.ID, nil
}

// chooseHeir asks the candidates afresh. Raft's own choice can be a dead voter.
func (r *Reign) chooseHeir(ctx context.Context, name string) (member.Member, error) {
	candidates := slices.DeleteFunc(member.Of(r.Raft), func(m member.Member) bool { return m.ID == r.Self })
	if name != "" {
		if candidates = candidates.Named(name); len(candidates) == 0 {
			return member.Member{}, fmt.Errorf("the cluster has no member named %q", name)
		}
	}
	candidates = candidates.Voters()
	slices.SortStableFunc(candidates, func(a, b member.Member) int {
		return cmp.Compare(r.Followers.Position(b.ID, r.term).Stored, r.Followers.Position(a.ID, r.term).Stored)
	})
	for _, m := range candidates {
		if !r.Followers.Position(m.ID, r.term).Live() {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, probeInterval)
		report, err := Probe.Call(ctx, r.Network, m, struct{}{})
		if cancel(); err == nil && !report.Draining {
			return m, nil
		}
	}
	if name != "" {
		return member.Member{}, fmt.Errorf("%s cannot lead: it is down, stopping or has no vote yet", name)
	}
	return member.Member{}, errors.New("no other voter is up to take over")
}
