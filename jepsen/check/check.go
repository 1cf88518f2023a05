// Package check judges a history, and adds the anomalies that it finds to it. It talks to no node, and shares no code
// with the product.
//
// Some checks apply to the whole run: that each error has a fault to explain it (errors.go), that a healthy majority
// serves and health checks tell the truth (service.go), and that silent clients are disconnected (cutoff.go).
//
// The others apply to one key at a time:
//
//   - A streamHistory holds the calls on a stream. Checks that take one pass apply to every stream (stream_checks.go
//     and group.go). For a short-lived one, Porcupine also searches for an order of the calls that a model of a stream
//     accepts (linearize.go and model.go).
//   - A jobHistory holds the calls on a list, a counter, a channel, a queue, a schedule or a script's keys. Each has a
//     file of that name. A short-lived schedule is searched too (schedule_model.go).
//
// A job may go missing with a reply that was on its way when a connection broke. That is no anomaly, but each such loss
// must be matched to a reply of its own (inflight.go).
package check

import (
	"fmt"
	"time"

	"quorill/jepsen/history"
)

// maxViews keeps the report of a thoroughly broken run small.
const maxViews = 3

// A View is Porcupine's page for a key that has no linearization.
type View struct {
	Key  string
	HTML []byte
}

// A Result says what was checked. The anomalies are added to the history.
type Result struct {
	// Keys counts all that were checked, and Linearizable those for which a linearization was searched for and found.
	Keys, Linearizable int
	Views              []View
	InFlight           InFlight
	// BoundedFaults counts the faults under which the bounds on service were checked.
	BoundedFaults int
	// Disconnected counts the clients that were cut off, and whose node then closed their connection.
	Disconnected int
}

// InFlight counts the losses that are explained by a reply that was on its way to a client. They are no anomalies.
type InFlight struct {
	// LostJobs were popped, and are gone.
	LostJobs int
	// Deliveries are of jobs that stayed in a second list or a pending list, or were delivered again.
	Deliveries int
}

func (f InFlight) String() string {
	return fmt.Sprintf("%d popped jobs, %d other deliveries", f.LostJobs, f.Deliveries)
}

// History runs all checks on a history. It is an anomaly if the search for one key's linearization takes longer than
// searchTimeout.
func History(h *history.History, searchTimeout time.Duration) (r Result) {
	checkErrors(h)
	checkHealth(h)
	r.BoundedFaults = checkService(h)
	r.Disconnected = checkCutOffs(h)
	for _, j := range jobHistories(h) {
		r.Keys++
		j.check()
		r.InFlight.LostJobs += j.inFlight.LostJobs
		r.InFlight.Deliveries += j.inFlight.Deliveries
		if j.key.Type == history.Schedule && !j.key.Long && len(r.Views) < maxViews {
			j.scheduleSearch().run(h, &r, searchTimeout)
		}
	}
	for _, sh := range streamHistories(h) {
		r.Keys++
		if sh.final == nil {
			// Without a final read, nobody knows which unanswered appends took effect.
			h.Report("unchecked", "%s has no final read", sh.key.Name)
			continue
		}
		sh.checkInvariants()
		r.InFlight.Deliveries += sh.deliveriesInFlight
		if sh.key.Long || len(r.Views) == maxViews {
			continue
		}
		sh.linearizationSearch().run(h, &r, searchTimeout)
	}
	return r
}
