// Package history is the record of a run: every call that a client made, every fault, and every anomaly.
//
// The workloads, the monitor and the nemesis add to it, and the checkers and the report read it. It holds only data,
// and imports nothing else of the project. Unless a name says otherwise, a time.Duration in it that marks a moment
// counts from the start of the run.
package history

import (
	"fmt"
	"sync"
	"time"
)

// An Anomaly is a broken promise.
type Anomaly struct{ Kind, Detail string }

// A History may be added to from any goroutine, and read once they have all ended.
type History struct {
	Began time.Time
	// Nodes is the cluster's size.
	Nodes     int
	Ops       []*Op
	Faults    []Fault
	Downtimes []Downtime
	Probes    []Probe
	Health    []HealthSample
	Anomalies []Anomaly
	// OldRulesUntil is when an upgrade brought the cluster to RulesVersion, or zero if it began there. Calls that
	// began earlier are not held to the promises of that version.
	OldRulesUntil time.Duration

	mu       sync.Mutex
	outcomes map[Outcome]int
}

// New starts a history's clock.
func New(nodes int) *History {
	return &History{Began: time.Now(), Nodes: nodes, outcomes: map[Outcome]int{}}
}

// Now returns the time since the start, on the monotonic clock.
func (h *History) Now() time.Duration { return time.Since(h.Began) }

// RulesVersion is the first behaviour version that hands no job to a client that is gone,
// redelivers each job alone, and limits history reads.
const RulesVersion = 4

// UnderOldRules reports whether a call began before the cluster had RulesVersion.
func (h *History) UnderOldRules(op *Op) bool { return op.Start < h.OldRulesUntil }

// Add records calls that have ended.
func (h *History) Add(ops ...*Op) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Ops = append(h.Ops, ops...)
	for _, op := range ops {
		h.outcomes[op.Outcome]++
	}
}

// AddFault records a fault that has ended.
func (h *History) AddFault(f Fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Faults = append(h.Faults, f)
}

// Report records an anomaly.
func (h *History) Report(kind, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Anomalies = append(h.Anomalies, Anomaly{kind, fmt.Sprintf(format, args...)})
}

// Summary counts the calls so far.
func (h *History) Summary() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return fmt.Sprintf("%d ok, %d failed, %d unknown", h.outcomes[OK], h.outcomes[Failed], h.outcomes[Unknown])
}
