package check

import (
	"fmt"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// A jobHistory holds the calls on a key of any type but Stream, in the order in which they ended.
type jobHistory struct {
	*history.History
	key history.Key
	ops []*history.Op
	// producers has the call that added each job.
	producers map[string]*history.Op
	// inFlight is filled in by the checks.
	inFlight InFlight
}

func jobHistories(h *history.History) (all []*jobHistory) {
	byKey := map[history.Key]*jobHistory{}
	for _, op := range h.Ops {
		if op.Key.Type == history.Stream {
			continue
		}
		j := byKey[op.Key]
		if j == nil {
			j = &jobHistory{History: h, key: op.Key, producers: map[string]*history.Op{}}
			byKey[op.Key] = j
			all = append(all, j)
		}
		j.ops = append(j.ops, op)
		if addsJob(op) {
			j.producers[op.Job] = op
		}
	}
	for _, j := range all {
		slices.SortStableFunc(j.ops, func(a, b *history.Op) int { return int(a.End - b.End) })
	}
	return all
}

// addsJob reports whether a call adds its Job, as against only naming one.
func addsJob(op *history.Op) bool {
	switch op.Kind {
	case history.RemoveMoved, history.Remove, history.Echo, history.Ack, history.GiveBack, history.Reject:
		return false
	default:
		return op.Job != ""
	}
}

func (j *jobHistory) check() {
	switch j.key.Type {
	case history.List:
		j.checkList()
	case history.Counter:
		j.checkCounter()
	case history.Channel:
		j.checkChannel()
	case history.Queue:
		j.checkQueue()
	case history.Schedule:
		j.checkSchedule()
	case history.ScriptedQueue:
		j.checkScriptedQueue()
	default:
		panic(fmt.Sprint("no checker for keys of type ", j.key.Type))
	}
}

// final returns the read of this kind that was made at the end of the run. If there is none, that is an anomaly.
func (j *jobHistory) final(kind history.Kind) *history.Op {
	for _, op := range slices.Backward(j.ops) {
		if op.Kind == kind && op.Final && op.Outcome == history.OK {
			return op
		}
	}
	j.Report("unchecked", "%s has no final read", j.key.Name)
	return nil
}

// checkedProducers returns the calls that added the jobs that op saw. It reports and leaves out each job that nobody
// had added, whose add had failed, or that op saw twice.
func (j *jobHistory) checkedProducers(op *history.Op) (producers []*history.Op) {
	seen := map[string]bool{}
	for _, job := range op.Jobs {
		producer := j.producers[job]
		switch {
		case producer == nil || producer.Start > op.End:
			j.Report("phantom", "%s saw %q, which nobody had sent", op, job)
		case producer.Outcome == history.Failed || producer.Aborted:
			j.Report("failed but applied", "%s saw the job of %s", op, producer)
		case seen[job]:
			j.Report("duplicate", "%s saw %s twice", op, job)
		default:
			seen[job] = true
			producers = append(producers, producer)
		}
	}
	return producers
}

// checkSequence checks that the jobs that op saw are in an order in which they can have been added.
func (j *jobHistory) checkSequence(op *history.Op, producers []*history.Op) {
	var latest *history.Op
	for i, producer := range producers {
		if i > 0 && (precedes(producer, latest) || precedes(producer, producers[i-1])) {
			j.Report("reordered", "%s has the job of %s too late", op, producer)
		}
		if i == 0 || producer.Start >= latest.Start {
			latest = producer
		}
	}
}

// checkedEmptySince checks that a call which found no job waited for as long as it was asked to. It returns the time
// before which no job can have come, if that job stayed until the call ended.
func (j *jobHistory) checkedEmptySince(op *history.Op) time.Duration {
	if op.End-op.Start < op.Block {
		j.Report("woke early", "%s gave up before its %s", op, op.Block)
	}
	if op.Block > maxWakeDelay && len(faultsNear(j.History, op)) == 0 {
		return op.Start + op.Block - maxWakeDelay
	}
	return op.Start
}
