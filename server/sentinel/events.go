package sentinel

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"quorill/cluster/member"
	"quorill/cluster/pubsub"
)

// Announce tells this node's subscribers whenever the advertised master changes, or another node opens a
// Sentinel port, until ctx ends.
func (s *Sentinel) Announce(ctx context.Context) {
	var previousMaster member.Listing
	var previousSentinels []member.Listing
	for {
		view, changed := s.cluster.Discovery.KnownRoster()
		if master, found := view.Find(view.AdvertisedMaster); found {
			sentinels := s.otherSentinels(view, SentinelPort)
			if previousMaster.ID != "" {
				s.announceSwitch(previousMaster, master)
				s.announceNewSentinels(previousSentinels, sentinels, master)
			}
			previousMaster = master
			previousSentinels = sentinels
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// announceSwitch does nothing if the master is the same.
func (s *Sentinel) announceSwitch(from, to member.Listing) {
	if sameInstance(from, to) {
		return
	}
	s.log.Info("sending Sentinel clients to another node", "to", to.ID.Name(), "addr", to.Addr)
	oldAddr, newAddr := eventAddr(from.Addr), eventAddr(to.Addr)
	s.notifyBothPorts("+sdown", "master "+s.masterName+" "+oldAddr)
	s.notifyBothPorts("+switch-master", s.masterName+" "+oldAddr+" "+newAddr)
}

func (s *Sentinel) announceNewSentinels(before, now []member.Listing, master member.Listing) {
	for _, m := range now {
		if slices.ContainsFunc(before, func(old member.Listing) bool { return sameInstance(old, m) }) {
			continue
		}
		event := fmt.Sprintf("sentinel %s %s @ %s %s", runID(m.ID), eventAddr(m.Addr), s.masterName, eventAddr(master.Addr))
		s.cluster.SentinelSubscribers.Notify("+sentinel", event, nil)
	}
}

func sameInstance(a, b member.Listing) bool { return a.ID == b.ID && a.Addr == b.Addr }

func (s *Sentinel) notifyBothPorts(channel, payload string) {
	s.cluster.ClientSubscribers.Notify(channel, payload, wantsEvents)
	s.cluster.SentinelSubscribers.Notify(channel, payload, nil)
}

// wantsEvents reports whether events go to a subscriber on the client port through a pattern that matches
// them. A pattern with a star may be an application's, which expects only its own messages. So it gets
// events only on a connection that has asked a Sentinel question.
func wantsEvents(subscriber *pubsub.Subscriber, pattern string) bool {
	return subscriber.Operator.Load() || !strings.Contains(pattern, "*")
}

// eventAddr returns an address as events give it, with a space between the host and the port.
func eventAddr(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	return host + " " + port
}
