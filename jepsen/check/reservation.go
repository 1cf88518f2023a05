package check

import (
	"time"

	"quorill/jepsen/history"
)

// maxReservationTime is how long a job may stay reserved for a client that has left, when there is no fault. A node
// needs about 1.5 s to end the reservation of a silent client.
const maxReservationTime = 1500*time.Millisecond + maxWakeDelay

// blockedTakes returns the calls for which a group's entries can be reserved.
func blockedTakes(ops []*history.Op) (takes []*history.Op) {
	for _, op := range ops {
		if op.Block > 0 && op.Kind == history.Deliver {
			takes = append(takes, op)
		}
	}
	return takes
}

// reservable returns the most jobs that op can have found reserved for other calls, at some time from since until its
// end. Only a blocking call waits behind reservations, and they are no reason for it to return nothing.
func reservable(h *history.History, blocked []*history.Op, op *history.Op, since time.Duration) (jobs int) {
	if op.Block == 0 || op.Outcome == history.OK && len(op.Entries) == 0 {
		return 0
	}
	// A waiter that had no answer stays in line until its node, or a timeout, removes it.
	staysInLine := maxReservationTime
	if len(faultsNear(h, op)) > 0 {
		staysInLine = never
	}
	for _, other := range blocked {
		if other == op || other.Start > latestEffect(op) {
			continue
		}
		if other.End >= since || other.Outcome != history.OK && since-other.End <= staysInLine {
			jobs += max(1, other.Count)
		}
	}
	return jobs
}
