package main

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// A jobQueue is producers and competing consumers at work.
type jobQueue struct {
	t                    *testing.T
	producers, consumers sync.WaitGroup
	stopProducing        atomic.Bool

	mu sync.Mutex
	// Both map an entry's ID to its job.
	acknowledged, delivered map[string]string
	longestWrite            time.Duration
}

const lastJob = "stop"

func (q *jobQueue) produce(c *redis.Client, name string) {
	for n := 0; !q.stopProducing.Load(); n++ {
		job, began := fmt.Sprint(name, "/", n), time.Now()
		id, err := c.XAdd(q.t.Context(), &redis.XAddArgs{Stream: "jobs", Values: []string{"job", job}}).Result()
		if err != nil {
			q.t.Errorf("producer %s: %v", name, err)
			return
		}
		q.mu.Lock()
		q.acknowledged[id], q.longestWrite = job, max(q.longestWrite, time.Since(began))
		q.mu.Unlock()
	}
}

// consume leaves every tenth job pending.
func (q *jobQueue) consume(c *redis.Client, name string) error {
	for n := 0; ; n++ {
		streams, err := c.XReadGroup(q.t.Context(), &redis.XReadGroupArgs{Group: "g", Consumer: name, Streams: []string{"jobs", ">"}, Count: 1}).Result()
		if err != nil {
			return err
		}
		entry := streams[0].Messages[0]
		job := fmt.Sprint(entry.Values["job"])
		if job == lastJob {
			return nil
		}
		q.mu.Lock()
		_, again := q.delivered[entry.ID]
		q.delivered[entry.ID] = job
		q.mu.Unlock()
		if again {
			return errors.New("it was delivered twice: " + entry.ID)
		}
		if n%10 != 0 {
			if acked, err := c.XAck(q.t.Context(), "jobs", "g", entry.ID).Result(); acked != 1 {
				return errors.Join(err, errors.New("it was not pending: "+entry.ID))
			}
		}
	}
}

func (q *jobQueue) awaitMore(jobs int) {
	count := func() int {
		q.mu.Lock()
		defer q.mu.Unlock()
		return len(q.delivered)
	}
	want := count() + jobs
	eventually(q.t, "jobs are done", func() bool { return count() >= want })
}

// workThrough runs a job queue on the followers while the leader gets a signal.
func workThrough(t *testing.T, d dev, signal syscall.Signal) (leader int, longestWrite time.Duration) {
	const consumers = 6
	ctx, leader := t.Context(), d.leader()
	followers := []*redis.Client{d.client((leader + 1) % 3), d.client((leader + 2) % 3)}
	must(t, followers[0].XGroupCreateMkStream(ctx, "jobs", "g", "$").Err())
	q := &jobQueue{t: t, acknowledged: map[string]string{}, delivered: map[string]string{}}
	for i := range consumers {
		q.consumers.Go(func() {
			if err := q.consume(followers[i%2], fmt.Sprint("w", i)); err != nil {
				t.Errorf("consumer %d: %v", i, err)
			}
		})
	}
	for i := range 4 {
		q.producers.Go(func() { q.produce(followers[i%2], fmt.Sprint("p", i)) })
	}
	q.awaitMore(300)
	d.signal(leader, signal)
	d.await("has stopped", 1)
	q.awaitMore(300)
	q.stopProducing.Store(true)
	q.producers.Wait()

	stored := map[string]string{}
	entries, err := followers[1].XRange(ctx, "jobs", "-", "+").Result()
	must(t, err)
	for _, e := range entries {
		stored[e.ID] = fmt.Sprint(e.Values["job"])
	}
	for range consumers {
		must(t, followers[0].XAdd(ctx, &redis.XAddArgs{Stream: "jobs", Values: []string{"job", lastJob}}).Err())
	}
	q.consumers.Wait()
	if !maps.Equal(q.acknowledged, stored) || !maps.Equal(q.acknowledged, q.delivered) {
		t.Fatalf("%d jobs were acknowledged, %d stored and %d delivered, or they differ", len(q.acknowledged), len(stored), len(q.delivered))
	}
	t.Logf("%d jobs; the longest write took %s", len(stored), q.longestWrite)
	return leader, q.longestWrite
}

func TestAQueueOutlivesItsLeaderAndThenEveryNode(t *testing.T) {
	d := startDev(t)
	leader, longestWrite := workThrough(t, d, syscall.SIGKILL)
	if longestWrite > 2*time.Second {
		t.Errorf("writes paused for %s", longestWrite)
	}
	survivor := (leader + 1) % 3
	run(t, true, "unreachable", "status", "--addr", d.addr(survivor))
	run(t, false, "could not verify", "verify", "--addr", d.addr(survivor))
	before, err := d.client(survivor).XInfoStreamFull(t.Context(), "jobs", 1e6).Result()
	if must(t, err); len(before.Groups[0].Pending) < 60 {
		t.Fatalf("only %d entries are pending", len(before.Groups[0].Pending))
	}

	d.signal(survivor, syscall.SIGKILL)
	d.signal((leader+2)%3, syscall.SIGKILL)
	d.await("has stopped", 3)
	must(t, d.Process.Signal(syscall.SIGUSR1))
	d.await("msg=serving", 6)
	for node := range 3 {
		after, err := d.client(node).XInfoStreamFull(t.Context(), "jobs", 1e6).Result()
		if must(t, err); !reflect.DeepEqual(before, after) {
			t.Fatalf("node %d has other entries, cursors or pending lists than before", node)
		}
	}
	run(t, true, "All replicas agree", "verify", "--addr", d.addr(0))
	run(t, true, "n3 is the leader", "leader", "transfer", "--addr", d.addr(0), "n3")
	run(t, true, `"leader": "n3"`, "status", "--json", "--addr", d.addr(2))

	must(t, d.Process.Signal(syscall.SIGINT))
	must(t, d.Wait())
	for node := range 3 {
		run(t, false, "no answer from", "status", "--addr", d.addr(node))
	}
}

func TestSIGTERMHandsTheLeadershipOver(t *testing.T) {
	d := startDev(t)
	workThrough(t, d, syscall.SIGTERM)
	d.await("handed the leadership over", 1)
	d.await("has stopped (exit status 0)", 1)
}
