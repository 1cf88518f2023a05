// Package sentinel lets clients find a live node by the protocol of Redis Sentinel, which most
// client libraries already speak.
//
// Every node acts as a Sentinel that watches one master. That master is the advertised master: the
// node that the leader has chosen for clients to connect to. Any node would serve them, so it need
// not be the leader. The master has no replicas, because clients would expect those to refuse
// writes and to call themselves replicas.
//
// The package only reports that choice, and has no part in making it. It reaches the cluster only
// through Cluster, and touches no socket.
package sentinel

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"quorill/cluster/member"
	"quorill/cluster/pubsub"
	"quorill/cluster/vitals"
)

// Cluster is what a Sentinel needs of its node.
type Cluster struct {
	NodeName  string
	Discovery Discovery
	Health    Health
	Notifier  Notifier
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
	Service() vitals.Service
}

// A Notifier sends a message to this node's own subscribers. Of the patterns that match the
// channel, the message goes to those that wants accepts.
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

// AnnounceSwitches tells this node's subscribers whenever the advertised master changes, until ctx ends.
func (s *Sentinel) AnnounceSwitches(ctx context.Context) {
	var previous member.Listing
	for {
		view, changed := s.cluster.Discovery.KnownRoster()
		if master, found := view.Find(view.AdvertisedMaster); found {
			if previous.ID != "" && (master.ID != previous.ID || master.Addr != previous.Addr) {
				s.announceSwitch(previous, master)
			}
			previous = master
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Sentinel) announceSwitch(from, to member.Listing) {
	s.log.Info("sending Sentinel clients to another node", "to", to.ID.Name(), "addr", to.Addr)
	oldAddr, newAddr := eventAddr(from.Addr), eventAddr(to.Addr)
	s.cluster.Notifier.Notify("+sdown", "master "+s.masterName+" "+oldAddr, wantsEvents)
	s.cluster.Notifier.Notify("+switch-master", s.masterName+" "+oldAddr+" "+newAddr, wantsEvents)
}

// wantsEvents reports whether events go to a subscriber through a pattern that matches them. A
// pattern with a star may be an application's, which expects only its own messages. So it gets
// events only on a connection that has asked a Sentinel question.
func wantsEvents(subscriber *pubsub.Subscriber, pattern string) bool {
	return subscriber.Operator.Load() || !strings.Contains(pattern, "*")
}

// eventAddr returns an address as events give it, with a space between the host and the port.
func eventAddr(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	return host + " " + port
}

// MasterSummary describes the master for the Sentinel section of INFO. It does not ask the leader.
func (s *Sentinel) MasterSummary() string {
	view, _ := s.cluster.Discovery.KnownRoster()
	master := advertisedMaster(view)
	status := "ok"
	if !master.Up || s.cluster.Health.Service().Stopped != "" {
		status = "sdown"
	}
	return fmt.Sprintf("name=%s,status=%s,address=%s,slaves=0,sentinels=%d",
		s.masterName, status, master.Addr, len(view.Members))
}

// advertisedMaster returns the zero Listing if none has been chosen yet.
func advertisedMaster(view member.Roster) member.Listing {
	master, _ := view.Find(view.AdvertisedMaster)
	return master
}
