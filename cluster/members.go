package cluster

import (
	"context"
	"errors"
	"fmt"

	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

const (
	addRPC     peer.RPC[member.Member, struct{}] = "member-add"
	removeRPC  peer.RPC[string, struct{}]        = "member-remove"
	dismissRPC peer.RPC[struct{}, struct{}]      = "dismiss"

	// changeTimeout allows for a transfer of the leadership, and then the change.
	changeTimeout = 2 * forward.CommandTimeout
)

// NotAnswering starts the error of AddMember for a node that may yet start.
const NotAnswering = "no new node answers"

// askLeader makes a call on whichever node leads, which may be this one.
func askLeader[Request, Response any](ctx context.Context, n *Node, rpc peer.RPC[Request, Response],
	here func(context.Context, Request) (Response, error), request Request,
) (response Response, err error) {
	for {
		current, err := n.awaitLeader(ctx)
		if err != nil {
			return response, err
		}
		if current.ID == n.id {
			response, err = here(ctx, request)
		} else {
			response, err = rpc.Call(ctx, n.network, current, request)
		}
		if !errors.Is(err, errNotLeader) || !watch.Pause(ctx, formationPause) {
			return response, err
		}
	}
}

// AddMember admits the empty node that runs at a peer address. It votes once it has caught up.
func (n *Node) AddMember(name, addr string) error {
	if err := member.CheckName(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.ctx, changeTimeout)
	defer cancel()
	_, err := askLeader(ctx, n, addRPC, n.addHere, member.Member{ID: member.ID(name), Addr: addr})
	return err
}

func (n *Node) addHere(ctx context.Context, newcomer member.Member) (none struct{}, err error) {
	reign, name := n.reign.Get(), newcomer.ID.Name()
	if reign == nil {
		return none, errNotLeader
	} else if self, _ := n.members().Find(n.id); n.config.PeerListen == "" && n.network.Address(self) == "" {
		return none, fmt.Errorf("%s has no address for other nodes: restart it with itself and the new nodes in --peers", n.Name())
	}
	ctx, cancel := context.WithTimeout(ctx, formationTimeout)
	defer cancel()
	met, err := discovery.Call(ctx, n.network, newcomer, greeting{})
	_, listed := n.members().Find(met.ID)
	switch {
	case listed:
		return none, nil
	case len(n.members().Named(name)) > 0:
		return none, fmt.Errorf("the cluster already has a member named %s: choose another --id, or remove that one first", name)
	case peer.IsRefusal(err):
		return none, fmt.Errorf("%s cannot be added: %w", newcomer.Addr, err)
	case err != nil:
		return none, fmt.Errorf("%s at %s (%w): start %s with an empty --dir, and itself and the members in --peers, and give its port for peers", NotAnswering, newcomer.Addr, err, name)
	case met.Cluster != "" || met.Seeded:
		return none, fmt.Errorf("%s holds data, or has founded a cluster of its own: start it with an empty --dir, and itself and the members in --peers", name)
	case met.Behaviour < n.machine.Progress().Behaviour:
		return none, fmt.Errorf("%s runs an older release than the cluster needs: upgrade it", name)
	}
	return none, reign.Members.Add(member.Member{ID: met.ID, Addr: newcomer.Addr})
}

// RemoveMember takes a member out of the cluster, and tells it so if it is up.
func (n *Node) RemoveMember(name string) error {
	ctx, cancel := context.WithTimeout(n.ctx, changeTimeout)
	defer cancel()
	_, err := askLeader(ctx, n, removeRPC, n.removeHere, name)
	return err
}

func (n *Node) removeHere(ctx context.Context, name string) (none struct{}, err error) {
	reign := n.reign.Get()
	if reign == nil {
		return none, errNotLeader
	}
	removed, err := reign.Members.Remove(ctx, name)
	if err == nil && removed == nil {
		return none, errNotLeader // it has handed over
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	askAll(removed, func(m member.Member) (struct{}, error) { return dismissRPC.Call(ctx, n.network, m, none) })
	return none, err
}

// Dismissed is closed once the leader has said that this node is no longer a member.
func (n *Node) Dismissed() <-chan struct{} { return n.dismissed.Done() }

// Ready returns why this node should not be counted on yet, or nil if it votes, its disk
// answers, writes are not stuck, and it has applied all that was acknowledged before the call.
func (n *Node) Ready(ctx context.Context) error {
	self, listed := n.members().Find(n.id)
	own, service := n.monitor.Own().Vitals, n.monitor.Service()
	switch {
	case n.draining.Load():
		return errors.New("it is stopping")
	case !listed:
		return errors.New("it is not a member of a cluster")
	case !self.Voter:
		return errors.New("it has no vote yet")
	case service.Stopped != "":
		return errors.New(service.Stopped)
	case own.Hung():
		return errors.New(n.Name() + ": " + own.Problem())
	case !n.CatchUp(ctx):
		return errors.New("it has no leader, or has not caught up")
	}
	return nil
}
