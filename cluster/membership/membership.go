// Package membership decides which cluster a node belongs to, and who else is in it.
//
//	Join                 founds or joins a cluster, for a node that has none
//	ServeDiscovery       answers the nodes that are doing that
//	Manager              adds and removes members for an operator
//	Restore, Recover     make a directory into the seed of a new cluster
//	Announce             tells the other members where this node is
//	ExplainIsolation, WatchForOtherClusters, CheckPeersFlag
//	                     log what is wrong with a node's place in its cluster
//
// It checks and requests changes. Raft's configuration itself is changed only by the leader's
// leader.Membership. Nothing here is on the path of a client's command.
package membership

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"quorill/cluster/datadir"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/replica"
	"quorill/cluster/watch"
)

// Config is what this package needs of a running node.
type Config struct {
	Self member.ID
	// Peers and PeerListen are the node's --peers and --peer-listen.
	Peers      map[string]string
	PeerListen string
	// ClaimWait is how long Join listens for another cluster before it founds one alone. Zero
	// means the default.
	ClaimWait time.Duration

	Dir     *datadir.Dir
	Network *peer.Network
	Replica *replica.Replica
	Log     *slog.Logger
	// OnDismissed is called when the leader says that this node has been removed.
	OnDismissed func()
}

func (c Config) peerNames() []string { return slices.Sorted(maps.Keys(c.Peers)) }

// byName returns a member of which only the name is known. It is dialled at its address in --peers.
func byName(name string) member.Member { return member.Member{ID: member.ID(name)} }

const announceInterval = time.Second

// Announce dials each member once, including those that join later, until ctx ends. The handshake
// tells the member this node's address, which may have changed.
func Announce(ctx context.Context, config Config) {
	told := map[member.ID]bool{config.Self: true}
	for {
		untold := slices.DeleteFunc(config.Replica.Members(), func(m member.Member) bool { return told[m.ID] })
		reached, _ := peer.AskAll(untold, func(m member.Member) (bool, error) {
			conn, err := config.Network.Dial(ctx, m, peer.Channel(leader.Probe))
			if err != nil {
				return false, err
			}
			return true, conn.Close()
		})
		for i, m := range untold {
			told[m.ID] = reached[i]
		}
		if !watch.Pause(ctx, announceInterval) {
			return
		}
	}
}
