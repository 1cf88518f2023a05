package server

import (
	"context"
	"slices"
	"sync"

	"quorill/fsm/command"
)

// A clientDirectory finds the connections of the whole cluster, by asking each node for its own.
// It keeps nothing, and needs no leader. Any goroutine may use it.
//
// To act on clients is a second request, which names them by ID. A node that was frozen may get
// that request late, and must not then apply a filter to clients that have come since.
type clientDirectory struct {
	local localClients
	relay serverRelay
}

// newClientDirectory also starts to answer the other nodes.
func newClientDirectory(ctx context.Context, local localClients, relay serverRelay) *clientDirectory {
	relay.Serve(func(request []byte) ([]byte, error) { return answerRemote(ctx, local, request) })
	return &clientDirectory{local: local, relay: relay}
}

// A clientGroup is some of the connections of one node.
type clientGroup struct {
	host    clientHost
	clients []clientRecord
}

// search returns the connections that match, in a group for each node that has any. It leaves out
// the nodes that do not answer in time. An error is the reply for the client.
func (d *clientDirectory) search(ctx context.Context, filter clientFilter) ([]clientGroup, error) {
	hosts, err := d.hostsFor(filter)
	if err != nil {
		return nil, err
	}
	groups := make([]clientGroup, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() {
			clients, err := host.describe(ctx, filter.ids)
			if err == nil {
				groups[i] = clientGroup{host, slices.DeleteFunc(clients, filter.rejects)}
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(groups, func(g clientGroup) bool { return len(g.clients) == 0 }), nil
}

// hostsFor returns the nodes that may have connections which match, with this one first.
func (d *clientDirectory) hostsFor(filter clientFilter) ([]clientHost, error) {
	hosts := []clientHost{d.local}
	if filter.node == nil && len(filter.ids) > 0 && d.local.registry.hasIssued(filter.ids) {
		return hosts, nil
	}
	for _, other := range d.relay.Others().ByName() {
		hosts = append(hosts, remoteClients{relay: d.relay, node: other})
	}
	if filter.node == nil {
		return hosts, nil
	}
	hosts = slices.DeleteFunc(hosts, func(h clientHost) bool { return h.nodeName() != string(filter.node) })
	if len(hosts) == 0 {
		return nil, command.Errorf("ERR No such node '%s'", command.Name(filter.node))
	}
	return hosts, nil
}

// searchTargets is search for a command that acts on what it finds. An ID or an address is meant
// to name one client, so it is refused if several nodes have it. That is not rare for an address:
// one port of a machine can be connected to each node, and every machine has a 127.0.0.1.
func (d *clientDirectory) searchTargets(ctx context.Context, filter clientFilter) ([]clientGroup, error) {
	groups, err := d.search(ctx, filter)
	if len(groups) > 1 && (len(filter.ids) > 0 || filter.addr != nil) {
		return nil, command.Errorf("ERR that matches a client of %s and another of %s; use CLIENT KILL with ID or NODE",
			groups[0].host.nodeName(), groups[1].host.nodeName())
	}
	return groups, err
}

// disconnectGroups closes the connections, on all their nodes at once, and counts them. An error is the
// reply for the client.
func disconnectGroups(ctx context.Context, groups []clientGroup) (total int64, err error) {
	closed := make([]int64, len(groups))
	errs := make([]error, len(groups))
	var asking sync.WaitGroup
	for i, group := range groups {
		var ids []int64
		for _, client := range group.clients {
			ids = append(ids, client.id)
		}
		asking.Go(func() { closed[i], errs[i] = group.host.disconnect(ctx, ids) })
	}
	asking.Wait()
	for i, group := range groups {
		if errs[i] != nil {
			return 0, unconfirmedError(group.host)
		}
		total += closed[i]
	}
	return total, nil
}

func unconfirmedError(host clientHost) error {
	return command.Errorf("ERR node %s stopped answering, so this may or may not take effect there", host.nodeName())
}
