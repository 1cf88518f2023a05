// Package history is the record of a run: every call, every fault, and every anomaly.
package history

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"
)

// An ID is a stream entry's.
type ID struct{ Ms, Seq uint64 }

func (id ID) String() string { return fmt.Sprint(id.Ms, "-", id.Seq) }

// Compare orders IDs.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

// An Entry is one item of a reply.
type Entry struct {
	ID ID
	// Job is the entry's value, unique in a run. A Pending reply has the others instead.
	Job, Owner string
	Deliveries int
	Idle       time.Duration
	// Reason is a dead letter's, which also has Deliveries.
	Reason string
}

// Kind says what a call asks, and which fields of Op it uses.
type Kind string

// The kinds. Those that return entries return at most Count.
const (
	Append    Kind = "append"     // adds Job; then, if Count is set, keeps that many
	Oldest    Kind = "oldest"     // reads the entries after From
	Newest    Kind = "newest"     // reads from the end
	Length    Kind = "length"     // counts the entries
	KeepCount Kind = "keep-count" // trims to Count
	KeepFrom  Kind = "keep-from"  // trims below From
	Deliver   Kind = "deliver"    // gives Consumer new entries
	Redeliver Kind = "redeliver"  // gives Consumer its pending entries
	Ack       Kind = "ack"        // acknowledges IDs
	Claim     Kind = "claim"      // gives Consumer those of IDs that are pending
	ClaimAny  Kind = "claim-any"  // gives Consumer the first pending entries
	ClaimOld  Kind = "claim-old"  // the same, of those that have been idle for a day
	Pending   Kind = "pending"    // lists the pending entries
	Create    Kind = "create"     // makes the group, at the stream's start, if need be
	Echo      Kind = "echo"       // returns Job
	Attempt   Kind = "attempt"    // sends an Append with IDMP, perhaps again
)

// The kinds for a List. Those that take or read give Jobs.
const (
	Push     Kind = "push"     // adds Job
	Pop      Kind = "pop"      // takes the first job; with a Count of 1, by BLMPOP
	Move     Kind = "move"     // moves the first job to a second list
	Settle   Kind = "settle"   // removes Job from the second list
	Peek     Kind = "peek"     // reads the first job
	Contents Kind = "contents" // reads the list, as for a Counter too
	Moved    Kind = "moved"    // reads the second list
)

// The kinds for a Counter. They give its Number and, but for Watch, its list's Length.
const (
	Increment Kind = "increment" // adds one, and adds Job to the list
	Watch     Kind = "watch"     // watches and reads the counter
	Swap      Kind = "swap"      // sets it to Count and adds Job, unless Aborted
	Audit     Kind = "audit"     // reads both
)

// The kinds for a Channel.
const (
	Publish Kind = "publish" // sends Job
	Listen  Kind = "listen"  // subscribes for Block, and gives the Jobs that it heard
)

// The kinds that a Queue has beside a stream's. Its Moved reads the dead letters, its
// Length counts the unfinished jobs, and its Ack names one Job.
const (
	GiveBack Kind = "give-back" // returns Job to the group
	Reject   Kind = "reject"    // makes a dead letter of Job
)

// The policy of a Queue.
const (
	AckTimeout    = 200 * time.Millisecond
	MaxDeliveries = 3
)

// A Use is what a Key is.
type Use uint8

// The uses. A Counter counts the jobs in a list, and changes with it in transactions.
const (
	Stream Use = iota
	List
	Counter
	Channel
	Queue
)

// Changes reports whether a call of this kind can change what a later one returns.
func (k Kind) Changes() bool {
	switch k {
	case Oldest, Newest, Length, Pending, Echo, Create, ClaimOld:
		return false
	default:
		return true
	}
}

// An Outcome is what the caller learnt.
type Outcome string

// Failed calls certainly had no effect. Unknown ones may have, at any later time.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// HungUp is the Cause of an Unknown call whose client closed the connection by choice.
// The call's End is after the close.
const HungUp = "hung up"

// A Death is why a Queue's worker answered for none of the jobs in a reply.
type Death string

// The deaths. A worker that lives has none.
const (
	Crashed  Death = "crashed"  // at random, whatever the jobs
	Poisoned Death = "poisoned" // of a poison job among them
)

// A Key is a stream, or something else, under test.
type Key struct {
	Name string
	Use  Use
	// Long keys are beyond the search for a linearization: they last the whole run, or have
	// many calls at once.
	Long bool
	// Dense keys have the IDs 1-0, 1-1 and so on, and are trimmed.
	Dense bool
	// Grouped keys have a group, which is drained at the end.
	Grouped bool
}

// An Op is one call.
type Op struct {
	Key           Key
	Kind          Kind
	Job, Consumer string
	Count         int
	From          ID
	IDs           []ID
	// Block is how long it may wait for entries.
	Block time.Duration
	// Delay is how long an Append to a Queue stays unseen.
	Delay time.Duration
	// Poison marks an Append of a job that no worker will ack.
	Poison bool

	Client, Node int
	// Previous is the call before it in its pipeline.
	Previous *Op
	// Final marks the read of all that a key holds at the end.
	Final bool

	Start, End time.Duration
	Outcome    Outcome
	// Cause is the error's code, for a call that is not OK.
	Cause string
	// Entries holds the new entry for an Append.
	Entries []Entry
	Number  int
	// Death is set for a Queue's read whose worker died with the reply.
	Death Death

	Jobs    []string
	Length  int
	Aborted bool
	// Watched is the Watch before a Swap.
	Watched *Op
	// Subscribed is when a Listen was confirmed, and Left when it asked to stop, if it
	// was not dropped.
	Subscribed, Left time.Duration
	// CutOff is when a blocked call's client fell silent, if it did, and SeenBlocked the
	// last time after that at which its node still had it blocked.
	CutOff, SeenBlocked time.Duration
	// GivenUp is set if the node was then seen to close the connection.
	GivenUp bool
}

// Describe gives the call and its result.
func (op *Op) Describe() string {
	call := strings.Join(strings.Fields(fmt.Sprint(op.Kind, " ", op.Job, " ", op.Consumer)), " ")
	if op.From != (ID{}) {
		call += " " + op.From.String()
	}
	if op.IDs != nil {
		call += fmt.Sprint(" ", op.IDs)
	}
	if op.Count > 0 {
		call += fmt.Sprint(" count ", op.Count)
	}
	if op.Block > 0 {
		call += fmt.Sprint(" block ", op.Block)
	}
	if op.Death != "" {
		call += fmt.Sprintf(" (then %s)", op.Death)
	}
	switch n := len(op.Entries); {
	case op.Outcome != OK:
		return fmt.Sprintf("%s → %s (%s)", call, op.Outcome, op.Cause)
	case op.Aborted:
		return call + " → aborted"
	case len(op.Jobs) > 0:
		return fmt.Sprintf("%s → %d jobs, from %s", call, len(op.Jobs), op.Jobs[0])
	case n > 1:
		return fmt.Sprintf("%s → %d entries, %s to %s", call, n, op.Entries[0].ID, op.Entries[n-1].ID)
	case n == 1:
		return fmt.Sprint(call, " → ", op.Entries[0].ID)
	default:
		return fmt.Sprint(call, " → ", op.Number)
	}
}

func (op *Op) String() string {
	return fmt.Sprintf("[%.3f–%.3f s, n%d, %s: %s]", op.Start.Seconds(), op.End.Seconds(), op.Node+1, op.Key.Name, op.Describe())
}

// A Fault is one that was applied and then healed.
type Fault struct {
	Name, Detail string
	Start, End   time.Duration
	// Missed is set if it could not find its moment.
	Missed bool
	// Bounded is set if it came alone to a whole cluster, and is of a kind under which the
	// nodes that it does not reach must serve within MaxPause.
	Bounded bool
	Reach
}

// Reach says where a fault may rightly cause errors.
type Reach struct {
	// Nodes has a bit for each node that was stopped, cut off or harmed.
	Nodes uint
	// Lingers marks harm that may show at any later time.
	Lingers bool
	// FillsDisk lets any node refuse new data.
	FillsDisk bool
}

// A Downtime is a time in which a node certainly ran no code: it was frozen or dead.
type Downtime struct {
	Node       int
	Start, End time.Duration
}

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
	// OldRulesUntil is when an upgrade brought the cluster to RulesVersion, or zero if it began there.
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
