package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

// heirPatience leaves time for the handover itself within a command's patience.
const heirPatience, heirPoll = 3 * time.Second, 20 * time.Millisecond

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
			defer r.proposer.release()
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
	// One that is catching up would hold up all writes until it had. So the handover
	// waits a while for one that is ready.
	target, patience := r.Applied.Get(), time.Now().Add(heirPatience)
	for {
		heir, applied := r.furthestOn(ctx, candidates.Voters())
		switch {
		case heir.ID == "" && name != "":
			return heir, fmt.Errorf("%s cannot lead: it is down, stopping or has no vote yet", name)
		case heir.ID == "":
			return heir, errors.New("no other voter is up to take over")
		case applied >= target || time.Now().After(patience) || !watch.Pause(ctx, heirPoll):
			return heir, ctx.Err()
		}
	}
}

// furthestOn returns the candidate that has applied the most, of those that can lead.
func (r *Reign) furthestOn(ctx context.Context, candidates member.List) (best member.Member, applied uint64) {
	for _, m := range candidates {
		if !r.Followers.Position(m.ID, r.term).Live() {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, probeInterval)
		report, err := Probe.Call(ctx, r.Network, m, struct{}{})
		if cancel(); err == nil && !report.Draining && report.AppliedIndex >= applied {
			best, applied = m, report.AppliedIndex
		}
	}
	return best, applied
}
