package peer

import (
	"maps"
	"slices"
	"time"

	"quorill/cluster/member"
)

// claimLife is how long a claim is remembered. It is longer than the pause between a cluster's
// calls to a member, with or without a leader.
const claimLife = 3 * time.Second

// A claim is a call that was meant for another incarnation of this node. It shows that a cluster is
// running which counts this name as a member, so this node must not found a new one.
type claim struct {
	addr string
	at   time.Time
}

func (n *Network) forgetOldClaims() {
	maps.DeleteFunc(n.claims, func(_ member.ID, c claim) bool { return time.Since(c.at) > claimLife })
}

// noteClaim is called with n.mu held.
func (n *Network) noteClaim(h hello) {
	n.forgetOldClaims()
	if _, known := n.claims[h.From]; !known && n.cluster != "" && h.Cluster != n.cluster {
		n.log.Error("another cluster counts a node with this name and address as its member; "+
			"if this one was founded by mistake, stop it, and start it with an empty directory and all members in --peers",
			"caller", h.From.Name(), "its_cluster", h.Cluster)
	}
	n.claims[h.From] = claim{h.Addr, time.Now()}
}

// Claimants returns the nodes that have lately made a claim on this one. Each has only its name as
// its ID, so that it is dialled at the address that it gave.
func (n *Network) Claimants() (callers member.List) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.forgetOldClaims()
	for _, id := range slices.Sorted(maps.Keys(n.claims)) {
		callers = append(callers, member.Member{ID: member.ID(id.Name()), Addr: n.claims[id].addr})
	}
	return callers
}
