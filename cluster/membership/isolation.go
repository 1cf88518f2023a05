package membership

import (
	"context"
	"errors"
	"fmt"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

const (
	// diagnosisInterval is longer than an election takes.
	diagnosisInterval = 2 * time.Second
	diagnosisTimeout  = time.Second
)

// ExplainIsolation logs why this node stays without a leader, whenever that reason changes.
// It returns when ctx ends.
func ExplainIsolation(ctx context.Context, config Config) {
	var lastReason string
	leaderless := false
	for watch.Pause(ctx, diagnosisInterval) {
		wasLeaderless := leaderless
		leaderless = config.Replica.Leader().Get().ID == ""
		if !leaderless || !wasLeaderless {
			lastReason = ""
			continue
		}
		reason := whyIsolated(ctx, config)
		if reason != nil && reason.Error() != lastReason && ctx.Err() == nil {
			lastReason = reason.Error()
			config.Log.Warn("still no leader", "reason", reason)
		}
	}
}

// whyIsolated returns what is wrong with each of the other members, as seen from this node.
func whyIsolated(ctx context.Context, config Config) error {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	_, reasons := peer.AskAll(config.Replica.Members().ByName(), func(m member.Member) (none struct{}, err error) {
		if m.ID == config.Self {
			return none, nil
		}
		if err := checkMember(ctx, config, m); err != nil {
			return none, fmt.Errorf("%s: %w", m.ID.Name(), err)
		}
		return none, nil
	})
	return errors.Join(reasons...)
}

func checkMember(ctx context.Context, config Config, m member.Member) error {
	other, err := discoveryRPC.Call(ctx, config.Network, m, discoveryRequest{})
	if err != nil {
		return err
	}
	if other.ID != m.ID {
		return errors.New("it has lost or changed its data directory")
	}
	if _, isListed := other.Members.Find(config.Self); len(other.Members) > 0 && !isListed {
		return errors.New("it does not count this node as a member, so this directory may have been replaced by a newer one, " +
			"or the node removed; to join again it needs an empty one")
	}
	return nil
}

// WatchForOtherClusters logs each node in --peers that turns out to run another cluster. That
// happens if a backup is restored onto two nodes that cannot reach each other. It returns when
// ctx ends.
func WatchForOtherClusters(ctx context.Context, config Config) {
	logged := map[string]bool{}
	for watch.Pause(ctx, diagnosisInterval) {
		found, _ := config.discover(ctx, nil, nonMemberPeers(config))
		for _, other := range found {
			if other.Cluster == "" || other.Cluster == config.Network.Cluster() || logged[other.Cluster] {
				continue
			}
			logged[other.Cluster] = true
			config.Log.Error("a node in --peers runs ANOTHER cluster, whose clients see other data; "+
				"keep one of the two, and add the other's nodes empty", "name", other.ID.Name(), "its_cluster", other.Cluster)
		}
	}
}

// CheckPeersFlag warns of each name in --peers that is not in the stored membership.
func CheckPeersFlag(config Config) {
	for _, m := range nonMemberPeers(config) {
		config.Log.Warn("--peers names a node that is not a member of this directory's cluster; the stored membership holds",
			"name", m.ID.Name())
	}
}

// nonMemberPeers returns the nodes in --peers that are not members, or none if this node has yet
// to learn who is.
func nonMemberPeers(config Config) (peers member.List) {
	members := config.Replica.Members()
	if len(members) == 0 {
		return nil
	}
	for _, name := range config.peerNames() {
		if len(members.Named(name)) == 0 {
			peers = append(peers, byName(name))
		}
	}
	return peers
}
