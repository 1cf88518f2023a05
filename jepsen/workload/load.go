// Package workload is the clients of a run. They record what they ask and are told in the history, and report only
// replies that are malformed or never come. All other judging is left to package check.
//
// A workload has one of two forms. In the first, long-lived clients repeat a step on a few shared keys. In the second,
// each round has new clients and a key of its own (rounds.go). Either way a client is a session, which turns each
// history.Op into commands and fills in its result from the reply (wire.go).
//
// Each session draws its choices from the run's seed. Take care not to change the order in which it draws them.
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
	// Each workload has these clients on each node. When a node is frozen or cut off, its busy clients are soon all
	// waiting for it. The occasional ones are not, so they go on sending it new reads, which is where a stale answer
	// would show.
	busyClients       = 2
	occasionalClients = 6
	// A client pauses for up to this long before each step.
	busyPause       = 8 * time.Millisecond
	occasionalPause = 3 * time.Second

	// Beside one key for the whole run, a workload has shortKeys at a time. Each is replaced after stepsPerKey steps,
	// or after a call that cost its client the connection. That keeps each search for a linearization small.
	shortKeys   = 3
	stepsPerKey = 80
)

// A Load runs workloads on a cluster, and remembers the keys that they have used.
type Load struct {
	History *history.History
	Addrs   []string
	Seed    uint64

	mu       sync.Mutex
	sessions int
	keys     []history.Key
}

// A keySlot holds one of the keys that a workload is using, and how many steps have been taken on it.
type keySlot struct {
	key   history.Key
	steps int
}

func (l *Load) newSession(node int) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sessions++
	return &session{
		Rand: rand.New(rand.NewPCG(l.Seed, uint64(l.sessions))), history: l.History, number: l.sessions,
		node: node, addrs: l.Addrs, others: map[int]*session{}, seen: map[string]history.ID{},
		grouped: map[string]bool{},
	}
}

// keyIn returns the key for one more step in a slot, after replacing it if it is used up.
func (l *Load) keyIn(w Workload, s *keySlot) history.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.steps++
	if s.key.Name == "" || !s.key.Long && s.steps > stepsPerKey {
		key := w.key
		key.Name = fmt.Sprint(w.Name, ":", len(l.keys))
		key.Long = s.key.Long
		*s = keySlot{key: key}
		l.keys = append(l.keys, key)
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

// retire has a short key replaced at the slot's next step, unless that has already happened.
func (l *Load) retire(s *keySlot, key history.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.key == key {
		s.steps = stepsPerKey
	}
}

// Run runs the workloads until ctx ends, and then waits for their calls in flight.
func (l *Load) Run(ctx context.Context, workloads []Workload) {
	var clients sync.WaitGroup
	for _, w := range workloads {
		if w.runRound != nil {
			clients.Go(func() { l.runRounds(ctx, w) })
			continue
		}
		slots := slotsFor(w.key.Type)
		prepare := sync.OnceFunc(func() {
			if w.prepare != nil {
				w.prepare(l, ctx)
			}
		})
		for i := range len(l.Addrs) * (busyClients + occasionalClients) {
			s := l.newSession(i % len(l.Addrs))
			busy := i < len(l.Addrs)*busyClients
			clients.Go(func() {
				prepare()
				l.runClient(ctx, s, w, slots, busy)
			})
		}
	}
	clients.Wait()
}

// slotsFor returns the slots of a workload with this type of key.
func slotsFor(keyType history.KeyType) []keySlot {
	slots := make([]keySlot, 1+shortKeys)
	slots[0].key.Long = true
	switch keyType {
	case history.Channel, history.Queue:
		return slots[:1]
	case history.ScriptedQueue:
		return slots[1:] // An audit reads all the jobs that a key has had.
	default:
		return slots
	}
}

// runClient takes steps on random slots until ctx ends.
func (l *Load) runClient(ctx context.Context, s *session, w Workload, slots []keySlot, busy bool) {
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
		key := l.keyIn(w, slot)
		if !busy {
			occasionalStep(s, key)
			continue
		}
		ok := w.step(s, key)
		if !ok && s.conn == nil {
			l.retire(slot, key)
		}
	}
}

// Finish drains and reads every key that was used, spreading the reads over the nodes. The cluster must be healthy.
func (l *Load) Finish(ctx context.Context, timeout time.Duration) {
	var finishing sync.WaitGroup
	const perNode = 4
	readers := perNode * len(l.Addrs)
	for reader := range readers {
		s := l.newSession(reader % len(l.Addrs))
		finishing.Go(func() {
			defer s.close()
			for i := reader; i < len(l.keys); i += readers {
				served := rig.Await(ctx, timeout, func() bool { return s.connect(ctx) && finish(s, l.keys[i]) })
				if !served {
					l.History.Report("no recovery", "n%d did not serve %s after the faults had healed",
						s.node+1, l.keys[i].Name)
					return
				}
			}
		})
	}
	finishing.Wait()
}
