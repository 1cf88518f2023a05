// Package workload is the clients of a run. They record what they ask and are
// told, and leave the judging to the checkers.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

const (
	// Each workload has these clients on each node. Busy ones are all stuck when
	// their node is. Occasional ones are not, so they put fresh questions to a node
	// that is frozen or cut off, where a stale answer would come from.
	busyClients, occasionalClients = 2, 6
	busyPause, occasionalPause     = 8 * time.Millisecond, 3 * time.Second

	// Short keys are replaced after this many steps, or any doubtful call. That
	// keeps each one's search for a linearization small.
	shortKeys, stepsPerKey = 3, 80
)

// A Load is workloads on a cluster.
type Load struct {
	History *history.History
	Addrs   []string
	Seed    uint64

	mu       sync.Mutex
	sessions int
	keys     []history.Key
}

type slot struct {
	key   history.Key
	steps int
}

func (l *Load) newSession(node int) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sessions++
	return &session{
		Rand: rand.New(rand.NewPCG(l.Seed, uint64(l.sessions))), history: l.History, number: l.sessions,
		node: node, addrs: l.Addrs, others: map[int]*session{}, seen: map[string]history.ID{}, grouped: map[string]bool{},
	}
}

// use returns the key in a slot, after replacing it if it is used up.
func (l *Load) use(w Workload, s *slot) history.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.steps++; s.key.Name == "" || !s.key.Long && s.steps > stepsPerKey {
		key := w.key
		key.Name, key.Long = fmt.Sprint(w.Name, ":", len(l.keys)), s.key.Long
		*s, l.keys = slot{key: key}, append(l.keys, key)
	}
	return s.key
}

// newKey returns a key for one round.
func (l *Load) newKey(w Workload) history.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := w.key
	key.Name = fmt.Sprint(w.Name, ":", len(l.keys))
	l.keys = append(l.keys, key)
	return key
}

func (l *Load) retire(s *slot, key history.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.key == key {
		s.steps = stepsPerKey
	}
}

// Run runs the workloads until ctx ends, and their calls in flight have.
func (l *Load) Run(ctx context.Context, workloads []Workload) {
	var clients sync.WaitGroup
	for _, w := range workloads {
		if w.play != nil {
			clients.Go(func() { l.playRounds(ctx, w) })
			continue
		}
		slots := make([]slot, 1+shortKeys)
		if w.key.Use == history.Channel || w.key.Use == history.Queue {
			slots = slots[:1]
		}
		slots[0].key.Long = true
		for i := range len(l.Addrs) * (busyClients + occasionalClients) {
			s, busy := l.newSession(i%len(l.Addrs)), i < len(l.Addrs)*busyClients
			clients.Go(func() { l.work(ctx, s, w, slots, busy) })
		}
	}
	clients.Wait()
}

func (l *Load) work(ctx context.Context, s *session, w Workload, slots []slot, busy bool) {
	defer func() {
		for _, other := range s.others {
			other.close()
		}
		s.close()
	}()
	pause := occasionalPause
	if busy {
		pause = busyPause
	}
	for ctx.Err() == nil {
		if !s.connect(ctx) {
			rig.Sleep(ctx, 50*time.Millisecond)
			continue
		}
		rig.Sleep(ctx, time.Duration(s.Int64N(int64(pause))))
		slot := &slots[s.IntN(len(slots))]
		if key := l.use(w, slot); !busy {
			glance(s, key)
		} else if !w.step(s, key) && s.conn == nil {
			l.retire(slot, key)
		}
	}
}

// Finish drains and reads every key, through each node in turn, on a healed cluster.
func (l *Load) Finish(ctx context.Context, patience time.Duration) {
	var finishing sync.WaitGroup
	const perNode = 4
	readers := perNode * len(l.Addrs)
	for reader := range readers {
		s := l.newSession(reader % len(l.Addrs))
		finishing.Go(func() {
			defer s.close()
			for i := reader; i < len(l.keys); i += readers {
				if !rig.Await(ctx, patience, func() bool { return s.connect(ctx) && finish(s, l.keys[i]) }) {
					l.History.Report("no recovery", "n%d did not serve %s after the faults had healed", s.node+1, l.keys[i].Name)
					return
				}
			}
		})
	}
	finishing.Wait()
}
