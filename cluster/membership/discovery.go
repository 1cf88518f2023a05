package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/replica"
	"quorill/fsm"
)

// discoveryRPC is the one call that works between nodes which are not in the same cluster.
const discoveryRPC = peer.RPC[discoveryRequest, introduction](peer.Discovery)

const discoveryTimeout = 3 * time.Second

// A discoveryRequest asks a node for its introduction.
type discoveryRequest struct {
	// Replace, if set, also asks the leader to admit this member in place of the one with its name.
	Replace *member.Member `json:"replace"`
}

// An introduction says who a node is, and what it knows of its cluster.
type introduction struct {
	ID member.ID `json:"id"`
	// Cluster is empty if it has none yet.
	Cluster string      `json:"cluster"`
	Members member.List `json:"members"`
	// Peers holds the names in its --peers.
	Peers []string `json:"peers"`
	// Behaviour is the newest behaviour version that it can apply.
	Behaviour uint64 `json:"behaviour"`
	// Seeded is set if it has restored data, and no cluster yet.
	Seeded bool             `json:"seeded,omitempty"`
	Book   peer.AddressBook `json:"book,omitempty"`

	// dialledAs is the member that was dialled to get this introduction.
	dialledAs member.Member
}

// ServeDiscovery has this node introduce itself to whoever asks.
func ServeDiscovery(config Config) { discoveryRPC.Serve(config.Network, config.introduce) }

func (c Config) introduce(ctx context.Context, request discoveryRequest) (introduction, error) {
	if request.Replace != nil {
		leadership := c.Replica.Leadership()
		if leadership == nil {
			return introduction{}, replica.ErrNotLeader
		}
		if err := leadership.Members.Replace(ctx, *request.Replace); err != nil {
			return introduction{}, err
		}
	}
	cluster := c.Network.Cluster()
	return introduction{
		ID: c.Self, Cluster: cluster, Members: c.Replica.Members(), Peers: c.peerNames(), Behaviour: fsm.BehaviourVersion,
		Seeded: c.Dir.Identity.Seeded && cluster == "", Book: c.Network.Book(),
	}, nil
}

// discover asks each of others for its introduction, unless it is this node or is already in
// known. It returns known with the new ones added, and the errors of those that gave none.
func (c Config) discover(ctx context.Context, known []introduction, others member.List) ([]introduction, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	others = slices.DeleteFunc(slices.Clone(others), func(m member.Member) bool {
		name := m.ID.Name()
		return name == c.Self.Name() || slices.ContainsFunc(known, func(i introduction) bool { return i.ID.Name() == name })
	})
	answers, errs := peer.AskAll(others, func(m member.Member) (introduction, error) {
		answer, err := discoveryRPC.Call(ctx, c.Network, m, discoveryRequest{})
		answer.dialledAs = m
		if err != nil {
			err = fmt.Errorf("%s: %w", m.ID.Name(), err)
		}
		return answer, err
	})
	all := slices.DeleteFunc(append(known, answers...), func(i introduction) bool { return i.ID == "" })
	return all, errors.Join(errs...)
}
