package history

// Kind says what a call asks, and which fields of Op it uses.
type Kind string

// The kinds of call on a Stream. Those that return entries return at most Count.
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

// The kinds of call on a List. Those that take or read jobs return them in Jobs.
const (
	Push        Kind = "push"     // adds Job
	Pop         Kind = "pop"      // takes the first job; with a Count of 1, by BLMPOP
	Move        Kind = "move"     // moves the first job to a second list
	RemoveMoved Kind = "settle"   // removes Job from the second list
	Peek        Kind = "peek"     // reads the first job
	Contents    Kind = "contents" // reads the list, as for a Counter too
	Moved       Kind = "moved"    // reads the second list
)

// The kinds of call on a Counter. They return its value in Number and, except for Watch, its list's size in Length.
const (
	Increment Kind = "increment" // adds one, and adds Job to the list
	Watch     Kind = "watch"     // watches and reads the counter
	Swap      Kind = "swap"      // sets it to Count and adds Job, unless Aborted
	Audit     Kind = "audit"     // reads both
)

// The kinds of call on a Channel.
const (
	Publish Kind = "publish" // sends Job
	Listen  Kind = "listen"  // subscribes for Block, and gives the Jobs that it received
)

// A Queue has these kinds of call as well as those of a Stream. On a Queue, Moved reads the dead letters, Length counts
// the unfinished jobs, and Ack names one Job.
const (
	GiveBack Kind = "give-back" // returns Job to the group
	Reject   Kind = "reject"    // makes a dead letter of Job
	Pause    Kind = "pause"     // pauses the group, and marks that pause with Count
	Resume   Kind = "resume"    // ends any pause
	Inspect  Kind = "inspect"   // returns in Number the mark of the present pause, or zero
)

// A Schedule has these kinds of call, and also Push, Pop and Contents. A Push has a Score, and a Pop with a Count of 1
// is by BZMPOP. The calls that return Jobs also return their Scores.
const (
	Due    Kind = "due"    // reads the first Count jobs with at most Score
	Remove Kind = "remove" // takes Job, and returns in Number whether it was there
)

// Advance is the call that runs a ScriptedQueue's script. Its Job names the call itself, and it returns one of Runs.
//
// A ScriptedQueue also has Push; Audit, which reads the State in a transaction or, with a Count of 1, in a script; and
// Contents, which reads the journal into Runs. All but Push return the number of runs so far in Number.
const Advance Kind = "advance"

// Changes reports whether a call of this kind, on a Stream, can change what a later one returns.
func (k Kind) Changes() bool {
	switch k {
	case Oldest, Newest, Length, Pending, Echo, Create, ClaimOld:
		return false
	default:
		return true
	}
}
