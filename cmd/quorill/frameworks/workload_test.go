package frameworks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/internal/rig"
)

// The pause between two enqueues of one framework grows with the time that the last one took. On a slow machine, the
// quick frameworks thus leave room for the others.
const (
	minPause    = 30 * time.Millisecond
	maxPause    = 500 * time.Millisecond
	pauseFactor = 10
)

// A workload is one framework's client and worker, with the ledger of their jobs.
type workload struct {
	framework
	ledger *ledger
	client client
	worker *program

	// stopProducing returns once the last enqueue has ended. Until then the producer owns enqueueErrs.
	stopProducing func()
	enqueueErrs   []error
}

func newWorkload(t *testing.T, f framework, addrs ...string) *workload {
	return &workload{framework: f, ledger: &ledger{index: map[string]int{}}, client: f.startClient(t, addrs)}
}

func (w *workload) startWorker(t *testing.T, addrs ...string) {
	w.worker = w.start(t, addrs, w.ledger.record, "worker")
}

func (w *workload) kinds() []kind {
	kinds := []kind{plain, delayed, retried, failed, low, high}
	if w.flows {
		kinds = append(kinds, flow)
	}
	return kinds
}

func (w *workload) enqueue(k kind) error {
	id := w.ledger.add(k)
	_, err := w.client.call("enqueue", id)
	if err == nil {
		w.ledger.ack(id)
	}
	return err
}

// startProducing enqueues jobs of all kinds in turn, as long as the worker keeps up.
func (w *workload) startProducing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	w.stopProducing = func() {
		cancel()
		<-done
	}
	// A dropped job never starts, so the backlog has room for those of two losses.
	maxBacklog := 3 + 2*w.drops
	waiting := func(j job) bool { return j.kind != delayed && j.started.IsZero() }
	go func() {
		defer close(done)
		kinds := w.kinds()
		pause := minPause
		for sent := 0; rig.Sleep(ctx, pause); {
			if len(w.ledger.acked(waiting)) >= maxBacklog {
				continue
			}
			start := time.Now()
			err := w.enqueue(kinds[sent%len(kinds)])
			pause = min(max(pauseFactor*time.Since(start), minPause), maxPause)
			sent++
			if err != nil {
				w.enqueueErrs = append(w.enqueueErrs, err)
			}
			if errors.Is(err, errNoReply) {
				return
			}
		}
	}()
}

// awaitProgress waits until every workload has executed a new job of each kind. It leaves out the priorities, since a
// busy worker is meant to keep some of those waiting.
func awaitProgress(t *testing.T, workloads []*workload) {
	t.Helper()
	since := time.Now()
	await(t, "every framework goes on", func() error {
		var errs []error
		for _, w := range workloads {
			for _, p := range []*program{w.client.program, w.worker} {
				select {
				case <-p.exited:
					t.Fatalf("%s has exited: %v", p.name, p.exitErr)
				default:
				}
			}
			for _, k := range slices.DeleteFunc(w.kinds(), func(k kind) bool { return k == low || k == high }) {
				if w.ledger.acked(func(j job) bool { return j.kind == k && j.sent.After(since) && j.executed() }) == nil {
					errs = append(errs, fmt.Errorf("%s has executed no new %s job", w.name, k))
				}
			}
		}
		return errors.Join(errs...)
	})
}

// finished reports whether a job has been executed, and has the state and the result that its kind calls for. If not,
// it also returns the job's state.
func (w *workload) finished(j job) (ok bool, state string, err error) {
	mustFail := j.kind == failed && j.runs == 0
	if j.executed() && !mustFail && !w.results {
		return true, "", nil
	}
	want := "completed " + strings.ToUpper(j.id)
	if mustFail {
		want = "failed"
	}
	state, err = w.client.call("state", j.id)
	return j.executed() && state == want, state, err
}

// awaitJobs waits until every acknowledged job has finished, but for those that the framework may have dropped. losses
// holds a time just after each death of the framework's own node.
func (w *workload) awaitJobs(t *testing.T, losses ...time.Time) {
	t.Helper()
	finished := map[string]bool{}
	var dropped []job
	await(t, "every acknowledged job has finished", func() error {
		dropped = nil
		for _, j := range w.ledger.acked(func(j job) bool { return !finished[j.id] }) {
			ok, state, err := w.finished(j)
			switch {
			case errors.Is(err, errNoReply) || err != nil && losses == nil:
				t.Fatal(err)
			case err != nil:
				return err
			case ok:
				finished[j.id] = true
			case w.drops > 0 && state == w.droppedState:
				dropped = append(dropped, j)
			default:
				return fmt.Errorf("%v is in the state %q", j, state)
			}
		}
		return w.explain(dropped, losses)
	})
	t.Logf("%s finished %d jobs, and dropped %d in flight: %v", w.name, len(finished), len(dropped), dropped)

	for _, j := range w.ledger.acked(job.executed) {
		if wait := j.started.Sub(j.sent); j.kind == delayed && wait < minDelay {
			t.Errorf("%v ran after only %v", j, wait)
		}
		if j.early {
			t.Errorf("%v ran before its children", j)
		}
	}
	if _, strays := w.ledger.summary(); strays != nil {
		t.Errorf("the worker printed lines about no known job: %q", strays)
	}
}

// explain returns an error unless each dropped job can have been in flight at one of the losses.
func (w *workload) explain(dropped []job, losses []time.Time) error {
	unexplained := slices.Clone(dropped)
	for _, loss := range losses {
		for range w.drops {
			if len(unexplained) > 0 && unexplained[0].sent.Before(loss) {
				unexplained = unexplained[1:]
			}
		}
	}
	if len(unexplained) > 0 {
		return fmt.Errorf("%d losses of its node cannot explain that these are %s: %v", len(losses), w.droppedState, dropped)
	}
	return nil
}

// checkUndisturbed checks what holds for a framework whose own node has lived: no error, and no repeated job.
func (w *workload) checkUndisturbed(t *testing.T) {
	t.Helper()
	for _, err := range w.enqueueErrs {
		t.Error(err)
	}
	for _, p := range []*program{w.client.program, w.worker} {
		if p.logged() != "" {
			t.Errorf("%s logged errors", p.name)
		}
	}
	for _, j := range w.ledger.acked(anyJob) {
		if !j.exactlyOnce() {
			t.Errorf("%v was not executed exactly once", j)
		}
	}
}
