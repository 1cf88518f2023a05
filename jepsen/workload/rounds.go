package workload

import (
	"context"
	"sync"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// A round is a short scene with clients and a key of its own. A lost reply excuses the loss
// of any earlier job on its key, so on a shared key each hang-up would excuse the one before.
type round struct {
	*Load
	key history.Key
}

const (
	// longBlock outlasts most freezes.
	longBlock = 3 * time.Second
	// There are more waiters than jobs, so that some still wait whenever a fault comes.
	waitersPerNode, jobsPerNode = 6, 5
)

// playRounds starts rounds until ctx ends. They overlap, so one that is stuck on a node
// holds up no other.
func (l *Load) playRounds(ctx context.Context, w Workload) {
	var rounds sync.WaitGroup
	for n := 0; ctx.Err() == nil && (w.interval > 0 || n < len(l.Addrs)); n++ {
		r := round{l, l.newKey(w)}
		rounds.Go(func() { w.play(r, ctx, n%len(l.Addrs)) })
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
	return r.key.Use == history.List || s.call(r.key, &history.Op{Kind: history.Create})
}

// take returns one of the blocking calls that the key has.
func (r round) take(s *session) *history.Op {
	if r.key.Use != history.List {
		return &history.Op{Kind: history.Deliver, Consumer: s.consumer(), Count: 1 + s.IntN(2), Block: longBlock}
	}
	if s.IntN(4) == 0 {
		return &history.Op{Kind: history.Move, Block: longBlock}
	}
	return &history.Op{Kind: history.Pop, Count: s.IntN(2), Block: longBlock}
}

// add returns a call that adds a job. A queue gets poison, whose dead letter shows how
// many deliveries it had.
func (r round) add(s *session) *history.Op {
	switch r.key.Use {
	case history.List:
		return &history.Op{Kind: history.Push, Job: s.job()}
	case history.Queue:
		return &history.Op{Kind: history.Append, Job: s.job() + poison, Poison: true}
	default:
		return s.append()
	}
}

// hangUp has a client block and hang up, and another add a job at once.
func (r round) hangUp(ctx context.Context, node int) {
	r.withClient(ctx, node, func(waiter *session) {
		r.withClient(ctx, waiter.IntN(len(r.Addrs)), func(producer *session) {
			if !r.prepare(producer) {
				return
			}
			waiter.blockUntil(ctx, r.key, r.take(waiter), blocked)
			if producer.call(r.key, r.add(producer)) && r.key.Use == history.Queue {
				// A job takes several timeouts to die, too long to leave them all until the end.
				rig.Await(ctx, longBlock, func() bool { return producer.conn == nil || finishQueue(producer, r.key) })
			}
		})
	})
}

// crowd has clients block on every node, while jobs trickle in through every node.
func (r round) crowd(ctx context.Context, first int) {
	ready := false
	r.withClient(ctx, first, func(s *session) { ready = r.prepare(s) })
	if !ready {
		return
	}
	var clients sync.WaitGroup
	// The nodes take turns, so that each has waiters near the front of the line.
	for i := range waitersPerNode * len(r.Addrs) {
		clients.Go(func() { r.withClient(ctx, i%len(r.Addrs), func(s *session) { r.wait(ctx, s) }) })
	}
	for node := range r.Addrs {
		clients.Go(func() { r.withClient(ctx, node, func(s *session) { r.trickle(ctx, s) }) })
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

func (r round) trickle(ctx context.Context, s *session) {
	for range jobsPerNode {
		pause := time.Duration(s.Int64N(int64(time.Second)))
		if !rig.Sleep(ctx, pause) || !s.call(r.key, r.add(s)) {
			return
		}
	}
}
