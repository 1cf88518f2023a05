package check

import (
	"time"

	"quorill/jepsen/history"
)

// reservationPatience is how long a job may stay reserved for a client that has left, with
// no fault about. A node needs about 1.5 s to end the reservation of one that is silent.
const reservationPatience = 1500*time.Millisecond + wakePatience

// blockedTakes returns the calls for which jobs can be reserved.
func blockedTakes(ops []*history.Op) (takes []*history.Op) {
	for _, op := range ops {
		if op.Block > 0 && (op.Kind == history.Pop || op.Kind == history.Move || op.Kind == history.Deliver) {
			takes = append(takes, op)
		}
	}
	return takes
}

// reservable returns the most jobs that op can have found reserved for other calls, at
// some time from since until its end.
func reservable(h *history.History, blocked []*history.Op, op *history.Op, since time.Duration) (jobs int) {
	// A waiter that had no answer stays in line until its node, or a timeout, removes it.
	lingers := reservationPatience
	if len(faultsNear(h, op)) > 0 {
		lingers = never
	}
	for _, other := range blocked {
		if other == op || other.Start > ended(op) {
			continue
		}
		if other.End >= since || other.Outcome != history.OK && since-other.End <= lingers {
			jobs += max(1, other.Count)
		}
	}
	return jobs
}
