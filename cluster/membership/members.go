package membership

import (
	"context"
	"fmt"
	"time"

	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/replica"
)

const (
	addRPC    peer.RPC[member.Member, struct{}] = "member-add"
	removeRPC peer.RPC[string, struct{}]        = "member-remove"
	// dismissRPC tells a node that it has been removed.
	dismissRPC peer.RPC[struct{}, struct{}] = "dismiss"

	// changeTimeout allows for a transfer of the leadership, and then the change.
	changeTimeout  = 2 * forward.CommandTimeout
	dismissTimeout = time.Second
)

// NotAnswering starts the error of AddMember for a node that may yet start.
const NotAnswering = "no new node answers"

// A Manager adds and removes members. It can be called on any node, and passes the request to
// the leader's Manager.
type Manager struct {
	ctx    context.Context
	config Config
}

// NewManager returns a manager that serves the other nodes' managers, and works until ctx ends.
func NewManager(ctx context.Context, config Config) *Manager {
	m := &Manager{ctx: ctx, config: config}
	addRPC.Serve(config.Network, m.addAsLeader)
	removeRPC.Serve(config.Network, m.removeAsLeader)
	dismissRPC.Serve(config.Network, func(context.Context, struct{}) (none struct{}, err error) {
		config.OnDismissed()
		return none, nil
	})
	return m
}

// AddMember admits the empty node that runs at a peer address. It votes once it has caught up.
func (m *Manager) AddMember(name, addr string) error {
	if err := member.CheckName(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(m.ctx, changeTimeout)
	defer cancel()
	newcomer := member.Member{ID: member.ID(name), Addr: addr}
	_, err := replica.CallLeader(ctx, m.config.Replica, addRPC, m.addAsLeader, newcomer)
	return err
}

// addAsLeader checks that the newcomer is running and fit to join, and learns its full ID.
func (m *Manager) addAsLeader(ctx context.Context, newcomer member.Member) (none struct{}, err error) {
	group := m.config.Replica
	leadership := group.Leadership()
	if leadership == nil {
		return none, replica.ErrNotLeader
	}
	self, _ := group.Members().Find(m.config.Self)
	if m.config.PeerListen == "" && m.config.Network.Address(self) == "" {
		return none, fmt.Errorf("%s has no address for other nodes: restart it with itself and the new nodes in --peers",
			m.config.Self.Name())
	}

	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	found, err := discoveryRPC.Call(ctx, m.config.Network, newcomer, discoveryRequest{})
	_, isListed := group.Members().Find(found.ID)
	switch name := newcomer.ID.Name(); {
	case isListed:
		return none, nil
	case len(group.Members().Named(name)) > 0:
		return none, fmt.Errorf("the cluster already has a member named %s: choose another --id, or remove that one first", name)
	case peer.IsRefusal(err):
		return none, fmt.Errorf("%s cannot be added: %w", newcomer.Addr, err)
	case err != nil:
		return none, fmt.Errorf("%s: %s %s. Start it with an empty --dir, and itself and the members in --peers, "+
			"and give its port for peers", NotAnswering, name, peer.Explain(err, newcomer.Addr, discoveryTimeout))
	case found.Cluster != "" || found.Seeded:
		return none, fmt.Errorf("%s holds data, or has founded a cluster of its own: start it with an empty --dir, "+
			"and itself and the members in --peers", name)
	case found.Behaviour < group.Behaviour():
		return none, fmt.Errorf("%s runs an older release than the cluster needs: upgrade it", name)
	}
	return none, leadership.Members.Add(member.Member{ID: found.ID, Addr: newcomer.Addr})
}

// RemoveMember takes a member out of the cluster, and tells it so if it is up.
func (m *Manager) RemoveMember(name string) error {
	ctx, cancel := context.WithTimeout(m.ctx, changeTimeout)
	defer cancel()
	_, err := replica.CallLeader(ctx, m.config.Replica, removeRPC, m.removeAsLeader, name)
	return err
}

func (m *Manager) removeAsLeader(ctx context.Context, name string) (none struct{}, err error) {
	leadership := m.config.Replica.Leadership()
	if leadership == nil {
		return none, replica.ErrNotLeader
	}
	removed, err := leadership.Members.Remove(ctx, name)
	if err == nil && removed == nil {
		// This node is the one to be removed, and has handed over. The next leader must be asked.
		return none, replica.ErrNotLeader
	}
	ctx, cancel := context.WithTimeout(ctx, dismissTimeout)
	defer cancel()
	peer.AskAll(removed, func(former member.Member) (struct{}, error) {
		return dismissRPC.Call(ctx, m.config.Network, former, none)
	})
	return none, err
}
