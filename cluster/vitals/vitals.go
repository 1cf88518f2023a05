// Package vitals notices the failures that Raft does not: a disk that hangs or is slow, a
// process starved of CPU, slow links, and a log that has stopped committing. Each node
// measures itself and polls the others. From that it decides whether to give up the
// leadership, whether to stand for election, and what health checks say.
//
// Safety never depends on it. The most that it does is to start or delay an election.
// The decisions, in judge.go and stall.go, are pure functions of the readings.
package vitals

import (
	"fmt"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
)

// Probe shares the channel of the leader's probe, whose request is empty. So a build
// that knows nothing of vitals answers it too, with a Reading that has none.
const Probe peer.RPC[Request, Reading] = "probe"

// A Request says what a Reading must have besides the node's report.
type Request struct {
	Vitals bool `json:"vitals,omitempty"`
	// TestSync delays the answer until the node has synced its log.
	TestSync bool `json:"test_sync,omitempty"`
}

// A Reading is one node's account of itself.
type Reading struct {
	member.Report
	Vitals Vitals `json:"vitals,omitzero"`
}

// A Cause is what makes a node slow. It is empty for a node that is not.
type Cause string

// The causes of slowness.
const (
	SlowDisk  Cause = "slow disk"
	Starved   Cause = "starved of CPU"
	SlowLinks Cause = "slow links"
)

// Vitals are a node's measurements of itself.
type Vitals struct {
	// Measured is false for a build that takes no measurements.
	Measured bool `json:"measured"`
	// Sync is the median time of the log's latest syncs.
	Sync time.Duration `json:"sync_nanos"`
	// PendingSync is the age of a sync that has not returned, or zero.
	PendingSync time.Duration `json:"pending_sync_nanos"`
	// WakeDelay is the median time by which its latest timers were late.
	WakeDelay time.Duration `json:"wake_delay_nanos"`
	// RoundTrip is the time that it needs to hear from a majority, or zero if it cannot.
	RoundTrip time.Duration `json:"round_trip_nanos"`
	// CPUBusy and LinksBusy are set while its own work may be what delays it. That work
	// would move with the leadership.
	CPUBusy   bool `json:"cpu_busy"`
	LinksBusy bool `json:"links_busy"`
	// LongWork rises while the node advances through a long log entry, as one with a large script.
	LongWork uint64 `json:"long_work,omitempty"`
	// Slow is set once it has been much slower than another voter for some seconds.
	Slow Cause `json:"slow,omitempty"`
}

// Hung reports whether a sync has been pending for far longer than a working disk takes.
func (v Vitals) Hung() bool { return v.PendingSync >= hungAfter }

// Healthy reports whether the node is neither hung nor slow.
func (v Vitals) Healthy() bool { return v.Problem() == "" }

// Problem says why the node should not lead or be offered to clients. It is empty if it may.
func (v Vitals) Problem() string {
	switch {
	case v.Hung():
		return fmt.Sprintf("a sync of its log has not returned for %v", v.PendingSync.Round(100*time.Millisecond))
	case v.Slow == SlowDisk:
		return fmt.Sprintf("%s: a sync takes %v", v.Slow, v.Sync.Round(time.Millisecond))
	case v.Slow == Starved:
		return fmt.Sprintf("%s: it runs %v late", v.Slow, v.WakeDelay.Round(time.Millisecond))
	case v.Slow == SlowLinks:
		return fmt.Sprintf("%s: a round trip takes %v", v.Slow, v.RoundTrip.Round(time.Millisecond))
	}
	return ""
}
