package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/pubsub"
	"quorill/fsm/command"
)

// Every node acts as a Sentinel for one master: the roster's entrance. It has no
// replicas, since clients would expect those to refuse writes and to call themselves so.
const (
	// DefaultMasterName is the name that Sentinel clients ask for.
	DefaultMasterName = "quorill"

	// rosterPatience covers an election. After it a client is better off asking another node.
	rosterPatience = 2500 * time.Millisecond

	errNoSuchMaster command.Error = "ERR No such master with that name"
)

// isSentinelEvent reports whether some client library acts on a channel's messages.
func isSentinelEvent(channel []byte) bool {
	switch string(channel) {
	case "+switch-master", "+sentinel", "+slave", "+reboot", "+sdown", "-sdown", "+odown", "-odown":
		return true
	}
	return false
}

// announceSwitches tells this node's subscribers when the entrance changes.
func (s *Server) announceSwitches() {
	// A pattern with a star may be an application's, which expects only its own messages.
	wants := func(to *pubsub.Subscriber, pattern string) bool {
		return to.Operator.Load() || !strings.Contains(pattern, "*")
	}
	for before := (member.Listing{}); ; {
		roster, changed := s.node.Rosters.KnownRoster()
		if now, found := roster.Find(roster.AdvertisedMaster); found {
			if name := s.config.MasterName; before.ID != "" && (now.ID != before.ID || now.Addr != before.Addr) {
				s.config.Log.Info("sending Sentinel clients to another node", "to", now.ID.Name(), "addr", now.Addr)
				s.node.Hub.Notify("+sdown", fmt.Sprint("master ", name, " ", spaced(before.Addr)), wants)
				s.node.Hub.Notify("+switch-master", fmt.Sprint(name, " ", spaced(before.Addr), " ", spaced(now.Addr)), wants)
			}
			before = now
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			return
		}
	}
}

func spaced(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	return host + " " + port
}

func (c *conn) roster() (member.Roster, error) {
	if c.asksSentinel = true; c.subscription.Load() != nil {
		c.subscription.Load().Operator.Store(true)
	}
	ctx, cancel := context.WithTimeout(c.ctx, rosterPatience)
	defer cancel()
	roster, err := c.server.node.Rosters.Roster(ctx)
	if err != nil {
		c.failedAt = time.Now()
	}
	return roster, err
}

// namedRoster is roster for a subcommand that names the master.
func (c *conn) namedRoster(args [][]byte) (member.Roster, error) {
	if string(args[2]) != c.server.config.MasterName {
		return member.Roster{}, errNoSuchMaster
	}
	return c.roster()
}

// hostAndPort returns where this client finds a member. A node alone on a wildcard
// address is wherever the client reached it.
func (c *conn) hostAndPort(l member.Listing) (host, port string) {
	if host, port, _ = net.SplitHostPort(l.Addr); net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(c.socket.LocalAddr().String())
	}
	return host, port
}

// sentinelID has the 40 hexadecimal digits of Redis's.
func sentinelID(id member.ID) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:20])
}

func (c *conn) writeInstance(name, role string, l member.Listing, more ...field) {
	host, port := c.hostAndPort(l)
	flags := role
	if !l.Up {
		flags = "s_down," + role + ",disconnected"
	}
	fields := append([]field{{"name", name}, {"ip", host}, {"port", port}, {"runid", sentinelID(l.ID)}, {"flags", flags}}, more...)
	c.out.Map(len(fields))
	for _, f := range fields {
		c.out.Field(f.name).String(f.value)
	}
}

func (c *conn) writeMaster(roster member.Roster) {
	entrance, _ := roster.Find(roster.AdvertisedMaster)
	c.writeInstance(c.server.config.MasterName, "master", entrance, field{"role-reported", "master"}, number("num-slaves", 0),
		number("num-other-sentinels", max(0, len(roster.Members)-1)), number("quorum", len(roster.Members)/2+1))
}

// sentinelMasters answers a cut-off node's client with no master, not an error, on
// which redis-py would not try the next Sentinel.
func (c *conn) sentinelMasters([][]byte) error {
	if roster, err := c.roster(); err != nil {
		c.out.Array(0)
	} else {
		c.out.Array(1)
		c.writeMaster(roster)
	}
	return nil
}

func (c *conn) sentinelMaster(args [][]byte) error {
	roster, err := c.namedRoster(args)
	if err == nil {
		c.writeMaster(roster)
	}
	return err
}

func (c *conn) sentinelMasterAddr(args [][]byte) error {
	if string(args[2]) != c.server.config.MasterName {
		c.out.NullArray()
		return nil
	}
	roster, err := c.roster()
	if err == nil {
		entrance, _ := roster.Find(roster.AdvertisedMaster)
		c.out.Strings(c.hostAndPort(entrance))
	}
	return err
}

func (c *conn) sentinelSentinels(args [][]byte) error {
	roster, err := c.namedRoster(args)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(roster.Members), func(l member.Listing) bool { return l.ID.Name() == c.server.node.Name() })
	c.out.Array(len(others))
	for _, l := range others {
		c.writeInstance(sentinelID(l.ID), "sentinel", l)
	}
	return nil
}

func (c *conn) sentinelReplicas(args [][]byte) error {
	_, err := c.namedRoster(args)
	if err == nil {
		c.out.Array(0)
	}
	return err
}

func (c *conn) sentinelCheckQuorum(args [][]byte) error {
	roster, err := c.namedRoster(args)
	if err != nil {
		return err
	}
	up := slices.DeleteFunc(slices.Clone(roster.Members), func(l member.Listing) bool { return !l.Up })
	if stopped := c.server.node.Admin.Service().Stopped; stopped != "" {
		return command.Errorf("NOQUORUM %d usable Sentinels. Writes have stopped: %s", len(up), stopped)
	}
	c.out.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", len(up)))
	return nil
}

func (c *conn) sentinelMyID([][]byte) error {
	c.out.String(sentinelID(c.server.node.Report().ID))
	return nil
}

func (c *conn) role([][]byte) error {
	c.out.Array(3)
	c.out.Field("master").Int(int64(c.server.node.Report().AppliedIndex))
	c.out.Array(0)
	return nil
}

func (s *Server) replicationInfo() []field {
	// Every node takes writes, which is what clients mean by a master.
	return []field{{"role", "master"}, number("connected_slaves", 0), number("master_repl_offset", s.node.Report().AppliedIndex)}
}

func (s *Server) sentinelInfo() []field {
	roster, _ := s.node.Rosters.KnownRoster()
	entrance, _ := roster.Find(roster.AdvertisedMaster)
	status := "ok"
	if !entrance.Up || s.node.Admin.Service().Stopped != "" {
		status = "sdown"
	}
	return []field{
		number("sentinel_masters", 1),
		{"master0", fmt.Sprintf("name=%s,status=%s,address=%s,slaves=0,sentinels=%d", s.config.MasterName, status, entrance.Addr, len(roster.Members))},
	}
}
