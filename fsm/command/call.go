package command

import (
	"iter"

	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// A Host is what the state machine does for a command that runs in the log.
type Host interface {
	// Expire deletes a key that the command does not name, if its time is up.
	Expire(c *Call, name []byte)
	// DiskShort reports whether the log entry says that some voter's disk is nearly full.
	DiskShort() bool
	// Deadline adds a duration to a time. Periods when the cluster may have been down do not count.
	Deadline(sinceMillis, forMillis int64) int64
	// Step runs a part of a command that the operator can skip by itself if it crashes, and
	// reports whether it ran. what describes it.
	Step(what [][]byte, run func()) bool
	// Waiting yields the commands that wait for a key, in no fixed order.
	Waiting(Key) iter.Seq[[][]byte]
	// RunForScript runs one of a script's commands, and writes all of its reply, which may be an error. If it
	// returns an error itself, the script must end at once and return that, and all that it did is undone.
	RunForScript(script *Call, part ScriptPart) error
}

// A ScriptPart is a command that a script runs.
type ScriptPart struct {
	Spec *Spec
	Args [][]byte
	DB   int
	// MayOnlyAdd is set for a script that has declared that a short disk is not to refuse it.
	MayOnlyAdd bool
	// Reply is the script's own, and is never discarded: every replica must see the same answer.
	Reply *Reply
}

// A Call is one run of a command, with all that it may depend on.
type Call struct {
	Args [][]byte
	DB   int
	Tx   *store.Tx
	// NowMicros is the cluster's Unix time. It can step back.
	NowMicros int64
	Out       *resp.Writer
	// Reply is set for a command that runs in the log. Its Out is then held in memory, so a handler
	// must defer what does not fit the reply's allowance.
	Reply *Reply
	Host  Host
	// MayUse, unless nil, says which keys a TouchesUnnamedKeys command may change.
	MayUse func(name []byte) bool
	// Rights, unless nil, are those of the user who runs a script, as package rights encodes them.
	Rights []byte
	// WorkRoom is how many items the command may handle in this log entry. One that needs more yields.
	WorkRoom int64
	// FreedBefore is the FreeingWork of Tx when the command, or its transaction, began.
	FreedBefore int64
	// Behaviour is the behaviour version whose rules hold.
	Behaviour uint64
	// Ordinal counts the commands that came before this one in its transaction, script or run of reads.
	// Those share a time, so this is what makes their random picks differ.
	Ordinal int
	// InTransaction is set for a command in a transaction or a script, which can neither wait nor yield.
	InTransaction bool
	// Woken is set for a blocked command that is being run again.
	Woken bool
	// Gate, unless nil, says what the command may take if it is one that blocks.
	Gate Gate
	Effects
}

// Effects is what a handler tells the state machine, besides its reply.
type Effects struct {
	// Wait is set by a command that wrote no reply, and is to be run again.
	Wait *Wait
	// Signalled lists keys whose waiters may now have something to read.
	Signalled []Key
	// Emptied lists databases that lost all their keys.
	Emptied []int
	// Published lists messages for subscribers.
	Published []Message
	// Work counts the items, such as stream entries, that the command has handled. These are not the
	// meter's units.
	Work int64
	// LapsesOffers asks the machine to end the offers that have had no answer in time.
	LapsesOffers bool
	// Held is set for a command that did not run, because an offer to a blocked client must end first.
	Held bool
	// Yielded is set by a command that did nothing, and is to be sent again.
	Yielded bool
}

// A Key names a key in a database.
type Key struct {
	DB   int
	Name string
}

// A Message is what PUBLISH or SPUBLISH sends. It may point into the log entry.
type Message struct {
	Channel, Payload []byte
	// Shard is set if Channel is a shard channel. Those have names of their own, which no pattern matches.
	Shard bool
}

// A Wait says what a blocked command waits for.
type Wait struct {
	Keys []Key
	// Lane groups waiters that compete for the same items of a key: when the
	// oldest in a lane finds nothing, so would the others.
	Lane string
	// TimeoutMillis is zero for no limit.
	TimeoutMillis int64
	// DueMillis, unless zero, is when time alone may bring something to take.
	DueMillis int64
	// Args is the command to run again, with positions such as $ resolved.
	Args [][]byte
}

// NowMillis returns the cluster's Unix time.
func (c *Call) NowMillis() int64 { return c.NowMicros / 1000 }

// YieldIfOver marks the call as yielded if the log entry has no room for so many items, and reports
// whether it did. If so, the handler returns nil at once, having changed and written nothing.
func (c *Call) YieldIfOver(work int64) bool {
	c.Yielded = work > c.WorkRoom
	return c.Yielded
}

// TryReserveWork counts so many items for the command, and reports whether it may go on. If not, the
// handler returns the error, which is nil if it has yielded. advice ends the error.
func (c *Call) TryReserveWork(work int64, advice string) (bool, error) {
	if work > WorkBudget {
		return false, Limitf("ERR this command would handle more than the limit of %d items; %s", WorkBudget, advice)
	}
	if c.YieldIfOver(work) {
		return false, nil
	}
	c.Work += work
	return true, nil
}

// Spend counts the work of a read, and reports whether it may go on. It always may, except within a
// transaction in a log entry that has no meter. There, a read that stops undoes the transaction.
func (c *Call) Spend(work int64) bool {
	c.Work += work
	if !c.InTransaction || c.Behaviour >= SafeDelivery {
		return true
	}
	yielded := c.YieldIfOver(c.Work)
	return !yielded
}

// FreeingWork returns the work that the deletes in a Tx count for, in items.
func FreeingWork(tx *store.Tx) int64 {
	return int64(tx.RangeDeletes)*RangeDeleteWork + int64(tx.Discards)*DiscardWork
}

// Freed returns the FreeingWork of the command so far, or of its transaction.
func (c *Call) Freed() int64 { return FreeingWork(c.Tx) - c.FreedBefore }

// Needs refuses a command or an option that came with a later behaviour version than the call's.
func (c *Call) Needs(behaviour uint64) error {
	if c.Behaviour < behaviour {
		return ErrNotUpgraded
	}
	return nil
}

// Key returns the named key in the call's database.
func (c *Call) Key(name []byte) Key { return Key{c.DB, string(name)} }

// Signal wakes those who wait for the named key.
func (c *Call) Signal(name []byte) {
	if n := len(c.Signalled); n == 0 || c.Signalled[n-1].DB != c.DB || c.Signalled[n-1].Name != string(name) {
		c.Signalled = append(c.Signalled, c.Key(name))
	}
}
