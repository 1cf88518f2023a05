package peer_test

import (
	"context"
	"log/slog"
	"testing"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/internal/ports"
)

func TestGroupsInOneProcessHaveTheirOwnChannels(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	newNetwork := func(id member.ID) *peer.Network {
		network, err := peer.New(id, "", nil, slog.New(slog.DiscardHandler))
		must(err)
		t.Cleanup(network.Close)
		network.SetCluster("c")
		return network
	}
	var pool ports.Pool
	t.Cleanup(pool.Close)
	port, err := pool.Reserve()
	must(err)
	to := member.Member{ID: "n2/b", Addr: ports.Addr(port)}
	caller, callee := newNetwork("n1/a"), newNetwork(to.ID)
	const askName peer.RPC[struct{}, string] = "name"
	groups := []string{"", "second"}
	for _, group := range groups {
		askName.Serve(callee.ForGroup(group), func(context.Context, struct{}) (string, error) { return group, nil })
	}
	must(callee.Listen(to.Addr))
	for _, group := range groups {
		got, err := askName.Call(t.Context(), caller.ForGroup(group), to, struct{}{})
		if got != group || err != nil {
			t.Errorf("group %q was answered by %q (%v)", group, got, err)
		}
	}
}
