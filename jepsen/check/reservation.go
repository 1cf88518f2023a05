package check

import (
	"time"

	"quorill/jepsen/history"
)

// reservationPatience is how long a job may stay reserved for a client that has left, with
// no fault about. A node needs about 1.5 s to end the reservation of one that is silent.
const reservationPatience = 1500*time.Millisecond + wakePatience

// blockedTakes returns the calls for which a group's entries can be reserved.
func blockedTakes(ops []*history.Op) (takes []*history.Op) {
	for _, op := range ops {
		if op.Block > 0 && op.Kind == history.Deliver {
			takes = append(takes, op)
		}
	}
	return takes
}

// reservable returns the most jobs that op can have found reserved for other calls, at
// some time from since until its end. Only a call that blocks stands in line behind them,
// and it may not come back empty for that.
func reservable(h *history.History, blocked []*history.Op, op *history.Op, since time.Duration) (jobs int) {
	if op.Block == 0 || op.Outcome == history.OK && len(op.Entries) == 0 {
		return 0
	}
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
