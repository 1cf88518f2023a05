package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

// isolationInterval is longer than an election takes.
const isolationInterval = 2 * time.Second

// explainIsolation logs why this node stays without a leader, whenever that changes.
func (n *Node) explainIsolation() {
	var lastReason string
	for leaderless := false; watch.Pause(n.ctx, isolationInterval); {
		wasLeaderless := leaderless
		if leaderless = n.leadership.Get().Member.ID == ""; !leaderless || !wasLeaderless {
			lastReason = ""
		} else if reason := n.whyIsolated(); reason != nil && reason.Error() != lastReason && n.ctx.Err() == nil {
			lastReason = reason.Error()
			n.config.Log.Warn("still no leader", "reason", reason)
		}
	}
}

// watchForRivals logs each node in --peers that turns out to run another cluster, as after
// a backup was restored onto two nodes that could not reach each other.
func (n *Node) watchForRivals() {
	for logged := map[string]bool{}; watch.Pause(n.ctx, isolationInterval); {
		var strangers member.List
		for _, name := range n.peerNames() {
			if members := n.members(); len(members) > 0 && len(members.Named(name)) == 0 {
				strangers = append(strangers, member.Member{ID: member.ID(name)})
			}
		}
		met, _ := n.meet(nil, strangers)
		for _, other := range met {
			if other.Cluster != "" && other.Cluster != n.network.Cluster() && !logged[other.Cluster] {
				logged[other.Cluster] = true
				n.config.Log.Error("a node in --peers runs ANOTHER cluster, whose clients see other data; keep one of the two, and add the other's nodes empty",
					"name", other.ID.Name(), "its_cluster", other.Cluster)
			}
		}
	}
}

func (n *Node) whyIsolated() error {
	ctx, cancel := context.WithTimeout(n.ctx, statusTimeout)
	defer cancel()
	_, reasons := askAll(n.membersByName(), func(m member.Member) (struct{}, error) {
		if m.ID == n.id {
			return struct{}{}, nil
		}
		other, err := discovery.Call(ctx, n.network, m, greeting{})
		switch _, listed := other.Members.Find(n.id); {
		case err != nil:
		case other.ID != m.ID:
			err = errors.New("it has lost or changed its data directory")
		case len(other.Members) > 0 && !listed:
			err = errors.New("it does not count this node as a member, so this directory may have been replaced by a newer one, or the node removed; to join again it needs an empty one")
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", m.ID.Name(), err)
		}
		return struct{}{}, err
	})
	return errors.Join(reasons...)
}
