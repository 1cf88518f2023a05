package workload

import (
	"context"
	"sync"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// A round is a short script, with new clients and a key of its own. It cannot share a key, because a lost reply excuses
// the loss of any earlier job on its key, so each hang-up would excuse a job that the one before had wrongly lost.
type round struct {
	*Load
	key history.Key
}

const (
	// longBlock outlasts most freezes.
	longBlock = 3 * time.Second
	// There are more waiters than jobs, so that some still wait whenever a fault comes.
	waitersPerNode = 6
	jobsPerNode    = 5
)

// runRounds starts rounds until ctx ends. They overlap, so one that is stuck on a node
// holds up no other.
func (l *Load) runRounds(ctx context.Context, w Workload) {
	var rounds sync.WaitGroup
	for n := 0; ctx.Err() == nil && (w.interval > 0 || n < len(l.Addrs)); n++ {
		r := round{l, l.newKey(w)}
		rounds.Go(func() { w.runRound(r, ctx, n%len(l.Addrs)) })
		rig.Sleep(ctx, w.interval)
	}
	rounds.Wait()
}

// withClient runs a new client of a node, unless that cannot be reached.
func (r round) withClient(ctx context.Context, node int, run func(*session)) {
	s := r.newSession(node)
	defer s.close()
	if s.connect(ctx) {
		run(s)
	}
}

// prepare reports whether the key is ready for waiters.
func (r round) prepare(s *session) bool {
	if r.key.Type == history.List || r.key.Type == history.Schedule {
		return true
	}
	return s.call(r.key, &history.Op{Kind: history.Create})
}

// take returns one of the blocking calls that the key has.
func (r round) take(s *session) *history.Op {
	if r.key.Type != history.List && r.key.Type != history.Schedule {
		return &history.Op{Kind: history.Deliver, Consumer: s.consumer(), Count: 1 + s.IntN(2), Block: longBlock}
	}
	if r.key.Type == history.List && s.IntN(4) == 0 {
		return &history.Op{Kind: history.Move, Block: longBlock}
	}
	return &history.Op{Kind: history.Pop, Count: s.IntN(2), Block: longBlock}
}

// add returns a call that adds a job. A queue gets poison, whose dead letter shows how
// many deliveries it had.
func (r round) add(s *session) *history.Op {
	switch r.key.Type {
	case history.List:
		return &history.Op{Kind: history.Push, Job: s.job()}
	case history.Schedule:
		return s.schedule()
	case history.Queue:
		return &history.Op{Kind: history.Append, Job: s.job() + poison, Poison: true}
	default:
		return s.append()
	}
}

// hangUp is a round in which a client blocks and hangs up, and another adds a job at once. The job must not be lost.
func (r round) hangUp(ctx context.Context, node int) {
	r.withClient(ctx, node, func(waiter *session) {
		r.withClient(ctx, waiter.IntN(len(r.Addrs)), func(producer *session) {
			if !r.prepare(producer) {
				return
			}
			waiter.blockUntil(ctx, r.key, r.take(waiter), blocked)
			added := producer.call(r.key, r.add(producer))
			if added && r.key.Type == history.Queue {
				// A job takes several timeouts to become a dead letter, which is too long to leave all for the end.
				rig.Await(ctx, longBlock, func() bool { return producer.conn == nil || finishQueue(producer, r.key) })
			}
		})
	})
}

// blockOnAllNodes is a round in which clients block on every node, while a few jobs are added through every node.
func (r round) blockOnAllNodes(ctx context.Context, first int) {
	ready := false
	r.withClient(ctx, first, func(s *session) { ready = r.prepare(s) })
	if !ready {
		return
	}
	var clients sync.WaitGroup
	// The waiters alternate between the nodes, so that each has waiters near the front of the line.
	for i := range waitersPerNode * len(r.Addrs) {
		clients.Go(func() { r.withClient(ctx, i%len(r.Addrs), func(s *session) { r.wait(ctx, s) }) })
	}
	for node := range r.Addrs {
		clients.Go(func() { r.withClient(ctx, node, func(s *session) { r.addJobsSlowly(ctx, s) }) })
	}
	clients.Wait()
}

// wait blocks once. Half of the clients give up on a node that falls silent.
func (r round) wait(ctx context.Context, s *session) {
	if s.IntN(2) == 0 {
		s.blockUntil(ctx, r.key, r.take(s), nodeSilent)
	} else {
		s.call(r.key, r.take(s))
	}
}

func (r round) addJobsSlowly(ctx context.Context, s *session) {
	for range jobsPerNode {
		pause := time.Duration(s.Int64N(int64(time.Second)))
		if !rig.Sleep(ctx, pause) {
			return
		}
		added := s.call(r.key, r.add(s))
		if !added {
			return
		}
	}
}
