package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/store"
)

// A node that is upgraded replays the tail of the log that its old build wrote, and in a mixed cluster
// it applies new log entries beside that build. It must do exactly what the old build does: if a command
// yielded there and ran here, it would run twice. This file holds all that package fsm keeps for that
// purpose. The data types check command.Call.Behaviour for their own differences.
//
// The first release wrote log entries of two behaviour versions:
//
//   - command.FirstRelease, its own.
//   - Version 1, in a new cluster, until every founder had said which versions it supports. Those log
//     entries can hold clients' commands. Only plain stream commands run in them; any whose Spec.Since
//     is later is refused with command.ErrNotUpgraded.
//
// No released build wrote version 2. The logs in testdata were written by the first release.

// rules is the behaviour version of a log entry. Each method names one rule that older ones lack.
type rules uint64

// Log entries of command.FirstRelease lack these rules, as do those of version 1.

// isMetered reports whether work is counted by the meter, rather than by estimates.
func (r rules) isMetered() bool { return r >= command.SafeDelivery }

// makesOffers reports whether blocking commands get a gate. Without one, a waiter takes an item in
// the log entry that brings it, so there is never an offer, and no command is held.
func (r rules) makesOffers() bool { return r >= command.SafeDelivery }

// prefetches reports whether the keys of a large command are looked up all at once.
func (r rules) prefetches() bool { return r >= command.SafeDelivery }

// sweepsUntilClean reports whether a read that lists keys in a transaction waits until none of them
// has expired, rather than for one sweep.
func (r rules) sweepsUntilClean() bool { return r >= command.SafeDelivery }

// knowsWorkers reports whether a short disk allows the workerWrites.
func (r rules) knowsWorkers() bool { return r >= command.SafeDelivery }

// usesBlobFiles reports whether every member can take a snapshot that has blob files.
func (r rules) usesBlobFiles() bool { return r >= command.SafeDelivery }

// runsScripts reports whether EVAL exists.
func (r rules) runsScripts() bool { return r >= command.SafeDelivery }

// Only log entries of version 1 lack these rules.

// recordsOutages reports whether a new leader's first log entry notes the gap before it.
func (r rules) recordsOutages() bool { return r >= command.FirstRelease }

// reportsEntryFull reports whether a request that finds no room at all is EntryFull, rather than Done.
func (r rules) reportsEntryFull() bool { return r >= command.FirstRelease }

// limitsWaiters reports whether a waiter yields in a full log entry, and counts for each of its keys.
func (r rules) limitsWaiters() bool { return r >= command.FirstRelease }

// limitsFreeing reports whether records that are freed one by one count as work, and whether much
// freeing makes every command yield.
func (r rules) limitsFreeing() bool { return r >= command.FirstRelease }

// callsOnUnblock reports whether command.Spec.OnUnblock runs when a wait ends with nothing taken.
func (r rules) callsOnUnblock() bool { return r >= command.FirstRelease }

// estimates is how the first release counted a log entry's work. It had no meter, and each handler
// reported the items that it handled, in command.Call.Work. Its methods stand in for those of the
// allowance with the same names. Under later rules the counts are kept, but nothing reads them.
type estimates struct {
	tx    *store.Tx
	rules rules
	// items sums the Work of the commands that have ended.
	items int64
	// commands counts those that were begun, in transactions too.
	commands int64
}

// addWaiterKeys counts the retry of a waiter on so many keys.
func (e *estimates) addWaiterKeys(count int) {
	if e.rules.limitsWaiters() {
		e.items += int64(count - 1)
	}
}

func (e *estimates) work() int64 {
	if !e.rules.limitsFreeing() {
		return e.items + int64(e.tx.RangeDeletes)*command.RangeDeleteWork
	}
	return e.items + command.FreeingWork(e.tx)
}

func (e *estimates) room() int64 {
	work := e.work()
	switch {
	case work < command.LogEntryWork:
		return command.WorkBudget
	case work < command.MaxLogEntryWork:
		return command.SmallWork
	default:
		return 0
	}
}

// admit stops a log entry that has freed very much, as almost any command may have something more
// to free.
func (e *estimates) admit(spec *command.Spec, c *command.Call) bool {
	mayYield := e.rules.limitsFreeing() && !c.InTransaction && !c.Woken && !spec.Is(command.Internal)
	if !mayYield || c.FreedBefore < command.MaxLogEntryWork {
		return true
	}
	yielded := c.YieldIfOver(1)
	return !yielded
}

func (e *estimates) costOfAbort(exec *command.Call, waiterCount int) int64 {
	const commandWork, reloadWork = 8, 4
	return e.work() + exec.Work + commandWork*e.commands + reloadWork*int64(waiterCount)
}

// checkEstimatedTransaction returns an error if a transaction has gone too far with its command c.
func checkEstimatedTransaction(c *command.Call) error {
	if c.Yielded || c.Freed() > command.DiscardWork*command.WorkBudget+command.LogEntryWork {
		return command.Limitf(
			"ERR its commands would together handle more than the limit of %d items; split it", command.WorkBudget)
	}
	return nil
}
