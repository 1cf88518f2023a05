package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm"
)

const (
	formationPause   = 100 * time.Millisecond
	formationTimeout = 3 * time.Second
	// Nodes that are started together are not each reported as missing.
	quietFormation = time.Second
	// In this time a cluster calls each of its members twice, with or without a leader.
	defaultClaimWait = 2200 * time.Millisecond
)

// An introduction is what a node tells one that has no cluster yet.
type introduction struct {
	ID      member.ID   `json:"id"`
	Cluster string      `json:"cluster"`
	Members member.List `json:"members"`
	// Peers holds the names in its --peers.
	Peers []string `json:"peers"`
	// Behaviour is the newest behaviour version that it can apply.
	Behaviour uint64 `json:"behaviour"`
	// Seeded is set if it has restored data, and no cluster yet.
	Seeded bool      `json:"seeded,omitempty"`
	Book   peer.Book `json:"book,omitempty"`

	// via is how it was dialled.
	via member.Member
}

// A greeting asks for an introduction and, if Replace is set, for admission.
type greeting struct {
	Replace *member.Member `json:"replace"`
}

const discovery = peer.RPC[greeting, introduction](peer.Discovery)

func (n *Node) peerNames() []string { return slices.Sorted(maps.Keys(n.config.Peers)) }

func (n *Node) introduce(ctx context.Context, g greeting) (introduction, error) {
	if g.Replace != nil {
		reign := n.reign.Get()
		if reign == nil {
			return introduction{}, errNotLeader
		}
		if err := reign.Members.Replace(ctx, *g.Replace); err != nil {
			return introduction{}, err
		}
	}
	cluster := n.network.Cluster()
	return introduction{
		ID: n.id, Cluster: cluster, Members: n.members(), Peers: n.peerNames(), Behaviour: fsm.BehaviourVersion,
		Seeded: n.dir.Identity.Seeded && cluster == "", Book: n.network.Book(),
	}, nil
}

// findCluster founds or joins a cluster, for a node with no data.
func (n *Node) findCluster() {
	// One that would found a cluster alone first listens for another, which may have it as a member.
	alone := len(n.config.Peers) <= 1 || n.dir.Identity.Seeded
	if listens := n.config.PeerListen != "" || len(n.config.Peers) > 0; alone && listens && !watch.Pause(n.ctx, cmp.Or(n.config.ClaimWait, defaultClaimWait)) {
		return
	}
	var lastReason string
	for began := time.Now(); ; {
		cluster, founders, reason := n.survey()
		if reason == nil {
			if err := n.enter(cluster, founders); err != nil {
				n.Fail(err)
			}
			return
		}
		if reason.Error() != lastReason && time.Since(began) > quietFormation && n.ctx.Err() == nil {
			lastReason = reason.Error()
			n.config.Log.Warn("waiting to join a cluster", "reason", reason)
		}
		if !watch.Pause(n.ctx, formationPause) {
			return
		}
	}
}

// survey returns the cluster to enter, with its members if this node is to found
// it, or else the reason to wait.
func (n *Node) survey() (cluster string, founders member.List, reason error) {
	self := member.Member{ID: n.id, Addr: n.config.Peers[n.config.Name], Voter: true}
	if len(n.config.Peers) == 0 {
		self.Addr = n.config.PeerListen
	}
	var others member.List
	for _, name := range n.peerNames() {
		others = append(others, member.Member{ID: member.ID(name)})
	}
	met, unreachable := n.meet(nil, others)
	claimants := n.network.Claimants()
	met, _ = n.meet(met, claimants)
	if n.dir.Identity.Seeded && len(claimants) > 0 {
		return "", nil, fmt.Errorf("%s counts this node as a member of another cluster: to rejoin that, start with an empty directory; to found a new one on this data, stop all of its nodes", claimants[0].ID.Name())
	} else if n.dir.Identity.Seeded {
		return datadir.RandomID(), nil, n.checkSoleSeed(met)
	}
	if at := slices.IndexFunc(met, func(i introduction) bool { return i.Cluster != "" }); at >= 0 {
		// The leader may have joined or moved since --peers was written.
		n.network.Learn(met[at].Book)
		met, unreachable = n.meet(met, met[at].Members)
		for _, other := range met {
			n.network.Learn(other.Book)
		}
		cluster, reason = n.seekAdmission(self, met, unreachable)
		return cluster, nil, reason
	}
	// A peer that does not answer may hold the data of an existing cluster.
	if unreachable != nil {
		return "", nil, fmt.Errorf("a new cluster needs every peer to be up: %w", unreachable)
	} else if len(claimants) > 0 {
		return "", nil, fmt.Errorf("%s counts this node as a member of its cluster: list the members in --peers", claimants[0].ID.Name())
	}
	founders, reason = n.gatherFounders(self, met)
	return datadir.RandomID(), founders, reason
}

func (n *Node) gatherFounders(self member.Member, met []introduction) (founders member.List, reason error) {
	founders = member.List{self}
	for _, other := range met {
		switch name := other.ID.Name(); {
		case other.Seeded:
			return nil, fmt.Errorf("%s has restored data, so it is to found the cluster", name)
		case !slices.Equal(other.Peers, n.peerNames()):
			return nil, fmt.Errorf("%s has %v in --peers, and this node has %v: give every node the same list", name, other.Peers, n.peerNames())
		case name < n.config.Name:
			return nil, fmt.Errorf("%s has the lowest name, so it is to found the cluster", n.peerNames()[0])
		default:
			founders = append(founders, member.Member{ID: other.ID, Addr: n.config.Peers[name], Voter: true})
		}
	}
	return founders, nil
}

// meet adds to met the introductions of those who are not in it.
func (n *Node) meet(met []introduction, others member.List) (all []introduction, unreachable error) {
	ctx, cancel := context.WithTimeout(n.ctx, formationTimeout)
	defer cancel()
	others = slices.DeleteFunc(slices.Clone(others), func(m member.Member) bool {
		return m.ID.Name() == n.config.Name || slices.ContainsFunc(met, func(i introduction) bool { return i.ID.Name() == m.ID.Name() })
	})
	more, errs := askAll(others, func(m member.Member) (introduction, error) {
		i, err := discovery.Call(ctx, n.network, m, greeting{})
		if i.via = m; err != nil {
			err = fmt.Errorf("%s: %w", m.ID.Name(), err)
		}
		return i, err
	})
	return slices.DeleteFunc(append(met, more...), func(i introduction) bool { return i.ID == "" }), errors.Join(errs...)
}

func (n *Node) seekAdmission(self member.Member, met []introduction, unreachable error) (cluster string, reason error) {
	for _, other := range met {
		if _, listed := other.Members.Find(n.id); listed {
			return other.Cluster, nil
		}
	}
	reason = fmt.Errorf("the cluster has no member named %s: run `quorill member add %[1]s=%s`, or check --id", n.config.Name, self.Addr)
	for _, other := range met {
		if len(other.Members.Named(n.config.Name)) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(n.ctx, formationTimeout)
		_, err := discovery.Call(ctx, n.network, other.via, greeting{Replace: &self})
		cancel()
		if err == nil {
			n.config.Log.Info("replacing the member that had this name; no vote until caught up")
			return other.Cluster, nil
		}
		if !errors.Is(err, errNotLeader) {
			return "", err
		}
		reason = fmt.Errorf("this node lost the data that %s had, and can be admitted again only by a leader with a majority of the others", n.config.Name)
		reason = errors.Join(reason, unreachable)
	}
	return "", reason
}

// enter makes the log durable before the identity names the cluster, so that a
// crash in between leaves a node that simply starts over.
func (n *Node) enter(cluster string, founders member.List) error {
	if founders != nil {
		var configuration raft.Configuration
		for _, m := range founders {
			configuration.Servers = append(configuration.Servers, m.Server())
		}
		if err := raft.BootstrapCluster(n.raftConfig(), n.log, n.log, n.snapshots, nil, configuration); err != nil {
			return err
		}
	}
	if err := n.dir.Join(cluster); err != nil {
		return err
	}
	n.config.Log.Info("joined the cluster", "cluster", cluster, "id", n.id)
	return n.startRaft(cluster)
}
