package check

import (
	"math"
	"slices"
	"time"

	"quorill/jepsen/history"
)

const never = time.Duration(math.MaxInt64)

// A journal is the calls on a key that is not a stream, in the order of ending.
type journal struct {
	*history.History
	key history.Key
	ops []*history.Op
	// makers has the call that made each job.
	makers map[string]*history.Op
	// inFlight is filled in by the checks.
	inFlight InFlight
}

func journals(h *history.History) (all []*journal) {
	byKey := map[history.Key]*journal{}
	for _, op := range h.Ops {
		if op.Key.Use == history.Stream {
			continue
		}
		j := byKey[op.Key]
		if j == nil {
			j = &journal{History: h, key: op.Key, makers: map[string]*history.Op{}}
			byKey[op.Key], all = j, append(all, j)
		}
		if j.ops = append(j.ops, op); op.Job != "" && !slices.Contains([]history.Kind{history.Settle, history.Echo, history.Ack, history.GiveBack, history.Reject}, op.Kind) {
			j.makers[op.Job] = op
		}
	}
	for _, j := range all {
		slices.SortStableFunc(j.ops, func(a, b *history.Op) int { return int(a.End - b.End) })
	}
	return all
}

func (j *journal) check() {
	map[history.Use]func(){history.List: j.checkList, history.Counter: j.checkCounter, history.Channel: j.checkChannel, history.Queue: j.checkQueue}[j.key.Use]()
}

// final returns the last read of a kind, or reports that there is none.
func (j *journal) final(kind history.Kind) *history.Op {
	for _, op := range slices.Backward(j.ops) {
		if op.Kind == kind && op.Final && op.Outcome == history.OK {
			return op
		}
	}
	j.Report("unchecked", "%s has no final read", j.key.Name)
	return nil
}

// ended returns when a call must have taken effect, if it did.
func ended(op *history.Op) time.Duration {
	if op.Outcome == history.Unknown {
		return never
	}
	return op.End
}

// precedes reports whether a must have taken effect before b.
func precedes(a, b *history.Op) bool {
	for earlier := b.Previous; earlier != nil; earlier = earlier.Previous {
		if earlier == a {
			return true
		}
	}
	return ended(a) < b.Start
}

// genuine returns the makers of the jobs that op saw, and reports any that cannot be.
func (j *journal) genuine(op *history.Op) (makers []*history.Op) {
	seen := map[string]bool{}
	for _, job := range op.Jobs {
		switch maker := j.makers[job]; {
		case maker == nil || maker.Start > op.End:
			j.Report("phantom", "%s saw %q, which nobody had sent", op, job)
		case maker.Outcome == history.Failed || maker.Aborted:
			j.Report("failed but applied", "%s saw the job of %s", op, maker)
		case seen[job]:
			j.Report("duplicate", "%s saw %s twice", op, job)
		default:
			seen[job], makers = true, append(makers, maker)
		}
	}
	return makers
}

// checkSequence checks that the jobs that op saw are in an order in which they can have been made.
func (j *journal) checkSequence(op *history.Op, makers []*history.Op) {
	var latest *history.Op
	for i, maker := range makers {
		if i > 0 && (precedes(maker, latest) || precedes(maker, makers[i-1])) {
			j.Report("reordered", "%s has the job of %s too late", op, maker)
		}
		if i == 0 || maker.Start >= latest.Start {
			latest = maker
		}
	}
}
