package frameworks

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"quorill/internal/rig"
)

var drainJobs = flag.Int("drain-jobs", 10_000, "how many jobs BullMQ drains at once")

func TestBullMQImportedFromRedis(t *testing.T) {
	needTools(t)
	source := startRedis(t)
	w := newWorkload(t, bullMQ, source)

	// A worker leaves completed and failed jobs behind. The jobs after those are left waiting or delayed.
	w.startWorker(t, source)
	for range 5 {
		must(t, w.enqueue(plain))
		must(t, w.enqueue(failed))
	}
	w.awaitJobs(t)
	w.worker.stop()
	failedOnRedis := w.ledger.acked(func(j job) bool { return j.kind == failed })
	for range 5 {
		for _, k := range w.kinds() {
			must(t, w.enqueue(k))
		}
	}

	c := startCluster(t)
	must(t, c.operate(c.Nodes[0], "import", "--from", "redis://"+source, "--from-password-file", c.passwordFile))
	onRedis := w.client
	w.client = bullMQ.startClient(t, c.Addrs()[1:2])
	states := map[string]int{}
	for _, j := range w.ledger.acked(anyJob) {
		want, err := onRedis.call("state", j.id)
		must(t, err)
		got, err := w.client.call("state", j.id)
		must(t, err)
		if got != want {
			t.Errorf("%s is %q on Redis, and %q after the import", j.id, want, got)
		}
		states[got]++
	}
	for _, state := range []string{"waiting", "delayed", "failed", "prioritized", "waiting-children"} {
		if states[state] == 0 {
			t.Errorf("no imported job is in the state %q: %v", state, states)
		}
	}

	w.startWorker(t, c.Nodes[2].Addr)
	w.awaitJobs(t)
	w.checkUndisturbed(t)
	for _, j := range failedOnRedis {
		_, err := w.client.call("mend", j.id)
		must(t, err)
	}
	await(t, "the jobs that failed on Redis have run", func() error {
		mended := w.ledger.acked(func(j job) bool { return j.kind == failed && j.runs > 0 })
		if len(mended) != len(failedOnRedis) {
			return fmt.Errorf("only these have: %v", mended)
		}
		return nil
	})
	w.awaitJobs(t)
	c.verify()
}

// BullMQ's drain is one script, however many jobs wait.
func TestBullMQDrainsALongQueue(t *testing.T) {
	needTools(t)
	c := startCluster(t)
	other := connect(t, c.Nodes[1].Addr)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var longest time.Duration
	otherErr := make(chan error, 1)
	go func() {
		var err error
		for err == nil && rig.Sleep(ctx, minPause) {
			start := time.Now()
			err = other.Incr(t.Context(), "other").Err()
			longest = max(longest, time.Since(start))
		}
		otherErr <- err
	}()

	bullMQ.run(t, 3*timeout, c.Addrs()[:1], "drain", strconv.Itoa(*drainJobs))
	stop()
	if err := <-otherErr; err != nil {
		t.Errorf("another client got an error: %v", err)
	}
	t.Logf("another client waited %v at most", longest.Round(time.Millisecond))
}
