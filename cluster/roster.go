package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

const (
	rosterRPC peer.RPC[struct{}, member.Roster] = "roster"

	rosterInterval      = 250 * time.Millisecond
	quietRosterInterval = 3 * time.Second
	rosterRetryPause    = 20 * time.Millisecond
	rosterTimeout       = time.Second
)

// rosters holds what the leader last said about where clients can connect.
type rosters struct {
	latest watch.Value[*answeredRoster]
	// asked counts the questions put to the leader. One goroutine puts them all.
	asked atomic.Uint64
	wake  watch.Signal
}

type answeredRoster struct {
	member.Roster
	question uint64
}

// KnownRoster returns the last roster, which is empty at first, and a channel that is
// closed when there is a newer one.
func (n *Node) KnownRoster() (member.Roster, <-chan struct{}) {
	latest, changed := n.rosters.latest.Watch()
	if latest == nil {
		return member.Roster{}, changed
	}
	return latest.Roster, changed
}

// Roster asks the leader afresh. An error is forward.ErrClusterDown.
func (n *Node) Roster(ctx context.Context) (member.Roster, error) {
	before := n.rosters.asked.Load()
	n.rosters.wake.Notify()
	latest, err := n.rosters.latest.Await(ctx, func(r *answeredRoster) bool { return r != nil && r.question > before })
	if err != nil {
		return member.Roster{}, forward.ErrClusterDown
	}
	return latest.Roster, nil
}

func (n *Node) rosterHere(ctx context.Context, _ struct{}) (member.Roster, error) {
	reign := n.reign.Get()
	if reign == nil {
		return member.Roster{}, errNotLeader
	}
	known, _ := n.KnownRoster()
	return reign.Sentinel.Roster(ctx, n.Report(), known)
}

func (n *Node) followRoster() {
	for ; n.ctx.Err() == nil; watch.Pause(n.ctx, rosterRetryPause) {
		leadership := n.leadership.Get()
		ctx, cancel := n.leadership.While(n.ctx, leadership)
		switch leadership.Member.ID {
		case "":
			<-ctx.Done()
		case n.id:
			n.pollRoster(ctx, n.rosterHere)
		default:
			conn, err := n.network.Dial(ctx, leadership.Member, peer.Channel(rosterRPC))
			if err != nil {
				watch.Pause(ctx, rosterInterval)
				break
			}
			n.pollRoster(ctx, func(ctx context.Context, _ struct{}) (member.Roster, error) {
				return rosterRPC.CallOn(ctx, conn, struct{}{})
			})
			_ = conn.Close()
		}
		cancel()
	}
}

func (n *Node) pollRoster(ctx context.Context, ask func(context.Context, struct{}) (member.Roster, error)) {
	for {
		question := n.rosters.asked.Add(1)
		timed, cancel := context.WithTimeout(ctx, rosterTimeout)
		roster, err := ask(timed, struct{}{})
		if cancel(); err != nil {
			return
		}
		n.rosters.latest.Set(&answeredRoster{roster, question})
		if !n.rosterIsDue(ctx) {
			return
		}
	}
}

// rosterIsDue waits less if there are subscribers, who may be listening for a switch.
func (n *Node) rosterIsDue(ctx context.Context) bool {
	interval := quietRosterInterval
	if n.Hub.Active() {
		interval = rosterInterval
	}
	select {
	case <-n.rosters.wake:
	case <-n.Hub.Activated:
	case <-time.After(interval):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
