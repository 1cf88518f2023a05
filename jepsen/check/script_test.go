package check_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

// A scriptedQueue builds the history of a ScriptedQueue, and keeps its journal.
type scriptedQueue struct {
	*script
	journal []history.ScriptRun
}

func (q *scriptedQueue) advance(job string, to history.Stage) *history.Op {
	run := history.ScriptRun{Call: fmt.Sprint("call", q.now), Number: len(q.journal) + 1, Job: job, To: to}
	q.journal = append(q.journal, run)
	return q.call(history.Op{Kind: history.Advance, Job: run.Call, Number: run.Number, Runs: []history.ScriptRun{run}})
}

// audit sees these jobs, which are single letters, after so many runs.
func (q *scriptedQueue) audit(runs int, waiting, active, done string) *history.Op {
	jobs := map[history.Stage][]string{
		history.Waiting: strings.Split(waiting, ""),
		history.Active:  strings.Split(active, ""),
		history.Done:    strings.Split(done, ""),
	}
	state := &history.QueueState{Begun: runs, Ended: runs, Jobs: jobs, ActiveSet: jobs[history.Active]}
	return q.call(history.Op{Kind: history.Audit, Number: runs, State: state})
}

func (q *scriptedQueue) finish(waiting, active, done string) {
	q.audit(len(q.journal), waiting, active, done).Final = true
	q.call(history.Op{Kind: history.Contents, Final: true, Runs: q.journal})
}

func TestEachAnomalyOfAScriptIsFound(t *testing.T) {
	const active, done = history.Active, history.Done
	// Each case begins when the jobs a and b have been pushed, and a has been made active by the call first.
	for _, c := range []struct {
		name, want string
		play       func(q *scriptedQueue, first *history.Op)
	}{
		{"jobs pass through the stages", "", func(q *scriptedQueue, _ *history.Op) {
			q.audit(1, "b", "a", "")
			q.advance("b", active)
			q.advance("b", done)
			q.advance("a", done)
			q.advance("", "")
			q.finish("", "", "ab")
		}},
		{"a doubtful call ran", "", func(q *scriptedQueue, first *history.Op) {
			q.doubt(first, history.Unknown)
			q.finish("b", "a", "")
		}},
		{"a doubtful call did not run", "", func(q *scriptedQueue, first *history.Op) {
			q.doubt(first, history.Unknown)
			q.journal = nil
			q.finish("ab", "", "")
		}},
		{"a script is forgotten in a failover", "lost script", func(q *scriptedQueue, first *history.Op) {
			q.doubt(first, history.Failed).Cause = "NOSCRIPT"
			q.journal = nil
			q.finish("ab", "", "")
		}},
		{"an acknowledged run is undone", "lost, stale read", func(q *scriptedQueue, _ *history.Op) {
			q.journal = nil
			q.finish("ab", "", "")
		}},
		{"a refused call ran", "failed but applied", func(q *scriptedQueue, first *history.Op) {
			q.doubt(first, history.Failed)
			q.finish("b", "a", "")
		}},
		{"a call runs twice", "duplicate", func(q *scriptedQueue, first *history.Op) {
			q.doubt(first, history.Unknown)
			q.journal = append(q.journal, history.ScriptRun{Call: first.Job, Number: 2, Job: "b", To: active})
			q.finish("", "ab", "")
		}},
		{"a job is started twice", "duplicate", func(q *scriptedQueue, _ *history.Op) {
			q.advance("a", active)
			q.finish("b", "a", "")
		}},
		{"replicas pick different jobs", "diverged", func(q *scriptedQueue, _ *history.Op) {
			q.advance("b", active)
			q.advance("a", done).Runs[0].Job = "b"
			q.finish("", "b", "a")
		}},
		{"replicas read different times", "diverged", func(q *scriptedQueue, first *history.Op) {
			first.Runs[0].Micros = "1"
			q.finish("b", "a", "")
		}},
		{"a run stops after its first write", "not atomic", func(q *scriptedQueue, _ *history.Op) {
			q.doubt(q.advance("b", active), history.Unknown)
			q.journal[1].Number++
			q.finish("", "ab", "")
		}},
		{"a read falls inside a run", "not atomic", func(q *scriptedQueue, _ *history.Op) {
			q.audit(1, "b", "a", "").State.Begun++
			q.finish("b", "a", "")
		}},
		{"the set and the sorted set differ", "not atomic", func(q *scriptedQueue, _ *history.Op) {
			q.audit(1, "b", "a", "").State.ActiveSet = nil
			q.finish("b", "a", "")
		}},
		{"a job moves without a run", "not atomic", func(q *scriptedQueue, _ *history.Op) { q.finish("b", "", "a") }},
		{"a job is in two places", "duplicate", func(q *scriptedQueue, _ *history.Op) { q.finish("ab", "a", "") }},
		{"a waiting job vanishes", "lost", func(q *scriptedQueue, _ *history.Op) { q.finish("", "a", "") }},
		{"an active job is nowhere for a moment", "lost", func(q *scriptedQueue, _ *history.Op) {
			q.audit(1, "b", "", "")
			q.finish("b", "a", "")
		}},
		{"a run finds no active job", "lost", func(q *scriptedQueue, _ *history.Op) {
			q.advance("b", active)
			q.advance("", "")
			q.finish("", "ab", "")
		}},
		{"a run takes the wrong branch", "reordered", func(q *scriptedQueue, _ *history.Op) {
			q.advance("a", done)
			q.finish("b", "", "a")
		}},
		{"jobs start out of order", "reordered", func(q *scriptedQueue, _ *history.Op) {
			q.push("c")
			q.advance("c", active)
			q.advance("b", active)
			q.finish("", "abc", "")
		}},
		{"a read is stale", "stale read", func(q *scriptedQueue, _ *history.Op) {
			q.audit(0, "ab", "", "")
			q.finish("b", "a", "")
		}},
		{"a job comes from nowhere", "phantom", func(q *scriptedQueue, _ *history.Op) { q.finish("bz", "a", "") }},
		{"there is no final read", "unchecked", func(*scriptedQueue, *history.Op) {}},
	} {
		q := &scriptedQueue{script: &script{History: history.New(3), key: history.Key{Name: "k", Type: history.ScriptedQueue}}}
		q.push("a", "b")
		c.play(q, q.advance("a", active))
		if check.History(q.History, time.Minute); kinds(q.History) != c.want {
			t.Errorf("%s: got %v, want %q", c.name, q.Anomalies, c.want)
		}
	}
}
