package sentinel

// This file describes members as Sentinel describes the instances that it watches.

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"slices"
	"strconv"

	"quorill/cluster/member"
)

// A field is one property of an instance.
type field struct {
	name, value string
	// isFiller marks a field about a real Sentinel's own links, timers and elections, which has no meaning
	// here. Only the Sentinel port gives those, for the clients and tools that expect them.
	isFiller bool
}

func filler(name string) field { return field{name: name, value: "0", isFiller: true} }

func (c Commands) writeMaster(view member.Roster) {
	otherSentinels := max(0, len(c.sentinel.sentinels(view, c.client.Port))-1)
	c.writeInstance(c.sentinel.masterName, "master", advertisedMaster(view),
		filler("info-refresh"),
		field{name: "role-reported", value: "master"},
		filler("role-reported-time"),
		filler("config-epoch"),
		field{name: "num-slaves", value: "0"},
		field{name: "num-other-sentinels", value: strconv.Itoa(otherSentinels)},
		field{name: "quorum", value: strconv.Itoa(len(view.Members)/2 + 1)},
		filler("failover-timeout"),
		filler("parallel-syncs"))
}

func (c Commands) writeSentinel(m member.Listing) {
	c.writeInstance(runID(m.ID), "sentinel", m,
		filler("last-hello-message"),
		field{name: "voted-leader", value: "?", isFiller: true},
		filler("voted-leader-epoch"))
}

// writeInstance describes a member in its role as the master or as a Sentinel.
func (c Commands) writeInstance(name, role string, m member.Listing, more ...field) {
	host, port := c.hostAndPort(m)
	flags := role
	if !m.Up {
		flags = "s_down," + role + ",disconnected"
	}
	fields := []field{
		{name: "name", value: name},
		{name: "ip", value: host},
		{name: "port", value: port},
		{name: "runid", value: runID(m.ID)},
		{name: "flags", value: flags},
		filler("link-pending-commands"),
		filler("link-refcount"),
		filler("last-ping-sent"),
		filler("last-ok-ping-reply"),
		filler("last-ping-reply"),
		filler("down-after-milliseconds"),
	}
	fields = append(fields, more...)
	if c.client.Port == ClientPort {
		fields = slices.DeleteFunc(fields, func(f field) bool { return f.isFiller })
	}
	c.client.Out.Map(len(fields))
	for _, f := range fields {
		c.client.Out.Field(f.name).String(f.value)
	}
}

// hostAndPort returns where this client finds a member. A lone node that listens on a wildcard
// address is given as wherever the client reached it.
func (c Commands) hostAndPort(m member.Listing) (host, port string) {
	host, port, _ = net.SplitHostPort(m.Addr)
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(c.client.LocalAddr.String())
	}
	return host, port
}

// runID returns a member's ID in the form of Redis's, which is 40 hexadecimal digits.
func runID(id member.ID) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:20])
}
