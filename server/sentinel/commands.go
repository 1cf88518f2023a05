package sentinel

import (
	"context"
	"fmt"
	"net"
	"time"

	"quorill/cluster/member"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// leaderTimeout is long enough for an election. After it a client is better off asking another node.
const leaderTimeout = 2500 * time.Millisecond

const (
	errNoSuchMaster command.Error = "ERR No such master with that name"
	// errNoLeader has the one error code after which Predis asks the next Sentinel.
	errNoLeader command.Error = "IDONTKNOW this node has no leader: ask another Sentinel"
)

// Client is what the commands need of the connection that sends them.
type Client struct {
	// Ctx ends when the connection is closed or the server shuts down.
	Ctx context.Context
	Out *resp.Writer
	// Port is the kind of port that the client connected to.
	Port Port
	// LocalAddr is the address at which the client reached this node.
	LocalAddr net.Addr
	// OnQuestion is called when the client asks where to connect, which shows that it wants events.
	OnQuestion func()
	// OnNoLeader is called if no leader answered, so that the connection can be closed.
	OnNoLeader func()
}

// Commands answers SENTINEL and ROLE for one client. The server has checked the number of
// arguments. A method returns an error, which becomes the reply, only before it has written anything.
type Commands struct {
	sentinel *Sentinel
	client   Client
}

// CommandsFor returns the commands as they answer client.
func (s *Sentinel) CommandsFor(client Client) Commands { return Commands{sentinel: s, client: client} }

// Masters answers SENTINEL MASTERS. Without a leader it gives an empty list and not an error,
// because redis-py would not try the next Sentinel after an error.
func (c Commands) Masters([][]byte) error {
	view, err := c.askLeader()
	if err != nil {
		c.client.Out.Array(0)
		return nil
	}
	c.client.Out.Array(1)
	c.writeMaster(view)
	return nil
}

// Master answers SENTINEL MASTER name.
func (c Commands) Master(args [][]byte) error {
	view, err := c.askLeaderAbout(args[2])
	if err != nil {
		return err
	}
	c.writeMaster(view)
	return nil
}

// MasterAddr answers SENTINEL GET-MASTER-ADDR-BY-NAME name.
func (c Commands) MasterAddr(args [][]byte) error {
	if string(args[2]) != c.sentinel.masterName {
		c.client.Out.NullArray()
		return nil
	}
	view, err := c.askLeader()
	if err != nil {
		return err
	}
	host, port := c.hostAndPort(advertisedMaster(view))
	c.client.Out.Strings(host, port)
	return nil
}

// Sentinels answers SENTINEL SENTINELS name, with the other members that have the client's kind of port.
func (c Commands) Sentinels(args [][]byte) error {
	view, err := c.askLeaderAbout(args[2])
	if err != nil {
		return err
	}
	others := c.sentinel.otherSentinels(view, c.client.Port)
	c.client.Out.Array(len(others))
	for _, m := range others {
		c.writeSentinel(m)
	}
	return nil
}

// Replicas answers SENTINEL REPLICAS name, with an empty list.
func (c Commands) Replicas(args [][]byte) error {
	if _, err := c.askLeaderAbout(args[2]); err != nil {
		return err
	}
	c.client.Out.Array(0)
	return nil
}

// CheckQuorum answers SENTINEL CKQUORUM name.
func (c Commands) CheckQuorum(args [][]byte) error {
	view, err := c.askLeaderAbout(args[2])
	if err != nil {
		return err
	}
	up := 0
	for _, m := range view.Members {
		if m.Up {
			up++
		}
	}
	if reason := c.sentinel.cluster.Health.Service().Stopped; reason != "" {
		return command.Errorf("NOQUORUM %d usable Sentinels. Writes have stopped: %s", up, reason)
	}
	c.client.Out.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", up))
	return nil
}

// MyID answers SENTINEL MYID.
func (c Commands) MyID([][]byte) error {
	c.client.Out.String(runID(c.sentinel.cluster.Health.Report().ID))
	return nil
}

// Role answers ROLE, with which a client checks the node that it was sent to. Every node calls
// itself a master, since every node takes writes.
func (c Commands) Role([][]byte) error {
	out := c.client.Out
	out.Array(3)
	out.Field("master").Int(int64(c.sentinel.cluster.Health.Report().AppliedIndex))
	out.Array(0)
	return nil
}

// SentinelRole answers ROLE on the Sentinel port.
func (c Commands) SentinelRole([][]byte) error {
	c.client.Out.Array(2)
	c.client.Out.Field("sentinel").Strings(c.sentinel.masterName)
	return nil
}

// askLeader returns the members and the advertised master, as the leader has them now.
func (c Commands) askLeader() (member.Roster, error) {
	c.client.OnQuestion()
	ctx, cancel := context.WithTimeout(c.client.Ctx, leaderTimeout)
	defer cancel()
	view, err := c.sentinel.cluster.Discovery.Roster(ctx)
	if err == nil {
		return view, nil
	}
	c.client.OnNoLeader()
	if c.client.Port == SentinelPort {
		return view, errNoLeader
	}
	return view, err
}

// askLeaderAbout is askLeader for a subcommand that names the master.
func (c Commands) askLeaderAbout(masterName []byte) (member.Roster, error) {
	if string(masterName) != c.sentinel.masterName {
		return member.Roster{}, errNoSuchMaster
	}
	return c.askLeader()
}
