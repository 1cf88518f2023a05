// Package sentinel lets clients find a live node by the protocol of Redis Sentinel, which most
// client libraries already speak.
//
// Every node acts as a Sentinel that watches one master. That master is the advertised master: the
// node that the leader has chosen for clients to connect to. Any node would serve them, so it need
// not be the leader. The master has no replicas, because clients would expect those to refuse
// writes and to call themselves replicas.
//
// A node answers on its client port, and on its Sentinel port if it has one. Each names the same kind
// of port of the other nodes, because some clients accept as a Sentinel only what is nothing else.
//
// The package only reports the leader's choice, and has no part in making it. It reaches the cluster
// only through Cluster, and touches no socket.
package sentinel

import (
	"context"
	"fmt"
	"log/slog"

	"quorill/cluster/member"
	"quorill/cluster/pubsub"
	"quorill/cluster/vitals"
)

// A Port is one of the two kinds of port on which a node answers Sentinel's commands.
type Port int

// The kinds of port.
const (
	// ClientPort also serves the data. Every node has one.
	ClientPort Port = iota
	// SentinelPort is only a Sentinel.
	SentinelPort
)

// Cluster is what a Sentinel needs of its node.
type Cluster struct {
	NodeName  string
	Discovery Discovery
	Health    Health
	// These reach the subscribers on each of the two ports.
	ClientSubscribers, SentinelSubscribers Notifier
}

// Discovery lists the members' addresses for clients, and names the advertised master.
type Discovery interface {
	// Roster asks the leader. An error is the reply for the client.
	Roster(ctx context.Context) (member.Roster, error)
	// KnownRoster returns the last answer, and a channel that is closed when there is a newer one.
	KnownRoster() (member.Roster, <-chan struct{})
}

// Health describes this node, and says whether the cluster is completing writes.
type Health interface {
	Report() member.Report
	// LastProfile returns how a member was set up when it last answered.
	LastProfile(id member.ID) member.Profile
	Service() vitals.Service
}

// A Notifier sends a message to this node's own subscribers. Of the patterns that match the
// channel, the message goes to those that wants accepts, or to all if wants is nil.
type Notifier interface {
	Notify(channel, payload string, wants func(s *pubsub.Subscriber, pattern string) bool)
}

// A Sentinel is one node's Sentinel. Any goroutine may use it.
type Sentinel struct {
	masterName string
	cluster    Cluster
	log        *slog.Logger
}

// New returns a Sentinel whose master goes by masterName.
func New(masterName string, cluster Cluster, log *slog.Logger) *Sentinel {
	return &Sentinel{masterName: masterName, cluster: cluster, log: log}
}

// sentinels returns the members that a client of this kind of port may use as Sentinels, this node too.
func (s *Sentinel) sentinels(view member.Roster, port Port) []member.Listing {
	if port == SentinelPort {
		return s.sentinelPorts(view)
	}
	return view.Members
}

// sentinelPorts returns the members that have a Sentinel port, each with that port as its address. The
// members report those themselves, so they are known even under a leader whose release has no such port.
// One that is down keeps the address that it last reported, as it would in a real Sentinel.
func (s *Sentinel) sentinelPorts(view member.Roster) (listings []member.Listing) {
	for _, listing := range view.Members {
		listing.Addr = s.cluster.Health.LastProfile(listing.ID).SentinelAddr
		if listing.Addr != "" {
			listings = append(listings, listing)
		}
	}
	return listings
}

func (s *Sentinel) otherSentinels(view member.Roster, port Port) (others []member.Listing) {
	for _, m := range s.sentinels(view, port) {
		if m.ID.Name() != s.cluster.NodeName {
			others = append(others, m)
		}
	}
	return others
}

// MasterSummary describes the master for the Sentinel section of INFO. It does not ask the leader.
func (s *Sentinel) MasterSummary(port Port) string {
	view, _ := s.cluster.Discovery.KnownRoster()
	master := advertisedMaster(view)
	status := "ok"
	if !master.Up || s.cluster.Health.Service().Stopped != "" {
		status = "sdown"
	}
	return fmt.Sprintf("name=%s,status=%s,address=%s,slaves=0,sentinels=%d",
		s.masterName, status, master.Addr, len(s.sentinels(view, port)))
}

// advertisedMaster returns the zero Listing if none has been chosen yet.
func advertisedMaster(view member.Roster) member.Listing {
	master, _ := view.Find(view.AdvertisedMaster)
	return master
}
