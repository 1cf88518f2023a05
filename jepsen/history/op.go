package history

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// An ID is the ID of a stream entry.
type ID struct{ Ms, Seq uint64 }

func (id ID) String() string { return fmt.Sprint(id.Ms, "-", id.Seq) }

// Compare orders IDs.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

// An Entry is one item of a reply.
type Entry struct {
	ID ID
	// Job is the entry's value, which is unique in a run.
	Job string
	// A reply to Pending has these three instead of Job.
	Owner      string
	Deliveries int
	Idle       time.Duration
	// Reason says why a job became a dead letter. A dead letter also has Deliveries.
	Reason string
}

// An Outcome is what a client knows about the effect of its call.
type Outcome string

// An OK call took effect, and a Failed one certainly did not. An Unknown one may have, at any time after its start.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// HungUp is the Cause of an Unknown call whose client closed the connection by choice.
// The call's End is after the close.
const HungUp = "hung up"

// A Death says why a Queue's worker, having received some jobs, neither acknowledged nor returned any of them.
type Death string

// The deaths. A worker that lives has none.
const (
	Crashed  Death = "crashed"  // at random, whatever the jobs
	Poisoned Death = "poisoned" // of a poison job among them
)

// An Op is one call by a client. Its fields give, in this order, what was asked, who asked, and what came of it. Which
// of them are used depends on the Kind.
type Op struct {
	Key           Key
	Kind          Kind
	Job, Consumer string
	Count         int
	From          ID
	IDs           []ID
	Score         int64
	// Block is how long it may wait for entries.
	Block time.Duration
	// Delay is how long the job of an Append to a Queue is held back from consumers.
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
	// Entries holds the entries that were returned. For an Append, it holds the new entry.
	Entries []Entry
	Number  int
	// Death is set for a Queue's read whose worker died with the reply.
	Death Death

	Jobs    []string
	Scores  []int64
	Runs    []ScriptRun
	State   *QueueState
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
	// Disconnected is set if the node was then seen to close the connection.
	Disconnected bool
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
	if op.Score != 0 {
		call += fmt.Sprint(" score ", op.Score)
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
	n := len(op.Entries)
	switch {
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
	return fmt.Sprintf("[%.3f–%.3f s, n%d, %s: %s]",
		op.Start.Seconds(), op.End.Seconds(), op.Node+1, op.Key.Name, op.Describe())
}
