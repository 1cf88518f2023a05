package frameworks

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A kind tells a program how to enqueue a job, and how to run it. The README in testdata describes each.
type kind string

const (
	plain   kind = "plain"
	low     kind = "low"
	high    kind = "high"
	delayed kind = "delayed"
	retried kind = "retried"
	failed  kind = "failed"
	flow    kind = "flow"
)

const (
	// attempts is how often the programs let a job throw.
	attempts = 3
	// minDelay is the least that a delayed job waits. The programs ask for 2 s, and some frameworks count whole seconds.
	minDelay = time.Second
)

// A job is all that is known of one job.
type job struct {
	id   string
	kind kind
	// sent is a time before the enqueue, and started a time after the start of the first attempt.
	sent, started time.Time
	acked         bool
	throws, runs  int
	// children names the children of a flow that have run, and early is set if the parent ran before them.
	children []string
	early    bool
}

func (j job) String() string {
	return fmt.Sprintf("%s (sent at %s, threw %d times, ran %d times, children %v)",
		j.id, j.sent.Format("15:04:05.000"), j.throws, j.runs, j.children)
}

// executed reports whether a worker has done with the job what its kind calls for.
func (j job) executed() bool { return j.runs > 0 || j.kind == failed && j.throws > 0 }

// exactlyOnce reports whether no attempt was repeated or left out.
func (j job) exactlyOnce() bool {
	switch j.kind {
	case retried:
		return j.throws == 1 && j.runs == 1
	case failed:
		return j.throws == attempts && j.runs == 0
	case flow:
		return len(j.children) == 2 && j.runs == 1
	default:
		return j.throws == 0 && j.runs == 1
	}
}

// A ledger records the jobs that were sent to one framework, and what its worker did with them.
type ledger struct {
	mu   sync.Mutex
	jobs []job
	// index gives a job's place in jobs by its ID.
	index map[string]int
	// first is the kind of the first job that a worker took.
	first kind
	// strays holds the worker's lines that are about no known job.
	strays []string
}

// add records a job that is about to be sent, and returns its ID.
func (l *ledger) add(k kind) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := fmt.Sprint(k, "-", len(l.jobs))
	l.index[id] = len(l.jobs)
	l.jobs = append(l.jobs, job{id: id, kind: k, sent: time.Now()})
	return id
}

func (l *ledger) ack(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs[l.index[id]].acked = true
}

// record takes a line of the worker's output.
func (l *ledger) record(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	event, name, _ := strings.Cut(line, " ")
	id, child, isChild := strings.Cut(name, "_")
	index, known := l.index[id]
	if !known || event != "ran" && event != "threw" {
		l.strays = append(l.strays, line)
		return
	}
	j := &l.jobs[index]
	if l.first == "" {
		l.first = j.kind
	}
	if j.started.IsZero() {
		j.started = time.Now()
	}
	switch {
	case isChild:
		j.children = append(j.children, child)
	case event == "threw":
		j.throws++
	default:
		j.runs++
		if j.kind == flow && (!slices.Contains(j.children, "a") || !slices.Contains(j.children, "b")) {
			j.early = true
		}
	}
}

// acked returns a copy of each acknowledged job that meets a condition.
func (l *ledger) acked(meets func(job) bool) (jobs []job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range l.jobs {
		if j.acked && meets(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (l *ledger) summary() (first kind, strays []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first, l.strays
}

func anyJob(job) bool { return true }
