package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
	"quorill/jepsen/nemesis"
)

const writerCount = 8

// A write is an acknowledged append.
type write struct{ start, end time.Time }

// writers are clients that each append one entry at a time, and stop at their first error.
type writers struct {
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// writes is in the order of ending.
	writes []write
	err    error
}

func startWriters(ctx context.Context, nodes []*rig.Node) *writers {
	w := new(writers)
	ctx, w.cancel = context.WithCancel(ctx)
	for i := range writerCount {
		w.running.Go(func() {
			err := appendUntil(ctx, nodes[i%len(nodes)].Addr, "s", 1, 100_000, w.record)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.err = cmp.Or(w.err, err)
		})
	}
	return w
}

func (w *writers) record(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.writes = append(w.writes, write{now.Add(-took), now})
}

// stop waits for the writes in flight. It returns how long the slowest write took, and the first error.
func (w *writers) stop() (longest time.Duration, err error) {
	w.cancel()
	w.running.Wait()
	for _, done := range w.writes {
		longest = max(longest, done.end.Sub(done.start))
	}
	return longest, w.err
}

// awaitNext returns when the first write that began after since was acknowledged. It
// gives up at an error.
func (w *writers) awaitNext(ctx context.Context, since time.Time) (acknowledged time.Time) {
	rig.Await(ctx, nemesis.RecoveryTimeout, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, done := range w.writes {
			if done.start.After(since) {
				acknowledged = done.end
				return true
			}
		}
		return w.err != nil
	})
	return acknowledged
}

// rate waits for d, and returns the writes per second in that time.
func (w *writers) rate(ctx context.Context, d time.Duration) float64 {
	before := w.count()
	began := time.Now()
	rig.Sleep(ctx, d)
	return float64(w.count()-before) / time.Since(began).Seconds()
}

func (w *writers) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.writes)
}

// appendUntil sends pipelines of 100-byte appends until ctx ends or one fails.
func appendUntil(ctx context.Context, addr, key string, depth, keep int, took func(time.Duration)) error {
	conn, err := client.Dial(ctx, addr, nemesis.RecoveryTimeout)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	value := make([]byte, 100)
	pipeline := make([][]string, depth)
	random := rand.NewChaCha8([32]byte{byte(rand.Int())})
	for ctx.Err() == nil {
		for i := range pipeline {
			_, _ = random.Read(value) // It never fails.
			pipeline[i] = []string{"XADD", key, "MAXLEN", fmt.Sprint(keep), "*", "f", string(value)}
		}
		began := time.Now()
		if err := conn.Send(pipeline...); err != nil {
			return err
		}
		for range pipeline {
			reply, err := conn.Receive()
			if err != nil {
				return err
			}
			if reply.Kind != client.Bulk {
				return fmt.Errorf("an append through %s got %s", addr, reply)
			}
		}
		took(time.Since(began))
	}
	return nil
}
