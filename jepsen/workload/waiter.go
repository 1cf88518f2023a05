package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// silenceTimeout is how long a node may take to answer before it counts as silent. It is
// well below the shortest freeze.
const silenceTimeout = 500 * time.Millisecond

// A waiterState is what a second connection to the same node learns about a blocked call.
type waiterState uint8

const (
	notBlocked waiterState = iota
	blocked
	disconnected
	nodeSilent
)

// A waiterProbe asks a node about one of its clients.
type waiterProbe struct {
	conn     *client.Conn
	clientID int64
}

func (s *session) newWaiterProbe(ctx context.Context, timeout time.Duration) (probe waiterProbe, ok bool) {
	id, err := s.conn.Do("CLIENT", "ID")
	if err != nil || id.Kind != client.Integer {
		return probe, false
	}
	conn, err := client.Dial(ctx, s.addrs[s.node], timeout)
	return waiterProbe{conn, id.Int}, err == nil
}

func (p waiterProbe) close() { _ = p.conn.Close() }

func (p waiterProbe) state() waiterState {
	reply, err := p.conn.Do("CLIENT", "LIST", "ID", fmt.Sprint(p.clientID))
	switch {
	case err != nil:
		return nodeSilent
	case strings.Contains(reply.Text, " flags=b"):
		return blocked
	case reply.Kind == client.Bulk && reply.Text == "":
		return disconnected
	default:
		return notBlocked
	}
}

// blockUntil makes one blocking call, and hangs up if the node's state for it becomes leaveAt.
// It never hangs up before it has seen the call blocked: a command that is still on its way
// may take a job after its client has left, as in Redis.
func (s *session) blockUntil(ctx context.Context, key history.Key, op *history.Op, leaveAt waiterState) {
	probe, ok := s.newWaiterProbe(ctx, silenceTimeout)
	if !ok {
		return
	}
	defer probe.close()
	err := s.send(key, op)
	if err != nil || !s.watch(probe, op, leaveAt) {
		s.collect(key, err, op)
		return
	}
	s.close()
	op.End = s.history.Now()
	op.Outcome = history.Unknown
	op.Cause = history.HungUp
	s.history.Add(op)
}

// watch polls until it is time to hang up, or to read the reply.
func (s *session) watch(probe waiterProbe, op *history.Op, leaveAt waiterState) (hangUp bool) {
	wasBlocked := false
	interval := 5 * time.Millisecond
	for !s.conn.AwaitReply(interval) && s.history.Now() < op.Start+replyTimeout {
		state := probe.state()
		wasBlocked = wasBlocked || state == blocked
		if state == leaveAt || state == nodeSilent {
			return wasBlocked
		}
		interval = min(2*interval, 200*time.Millisecond)
	}
	return false
}
